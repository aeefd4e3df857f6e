"""What well-known programs run, and what they print, as far as their arguments tell."""

import posixpath
import re
from binascii import a2b_base64
from collections.abc import Iterator
from typing import NamedTuple

from loopd.policy.shell.syntax import unescape

SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "source", "."}
_FILTERS = r"e?grep|rg|sort|uniq|head|tail|tee|sed|awk|cut|tr|cat|where-object"
_FIND_TEST = r"-(?:i?name|i?path|i?regex|[acm](?:time|min)|newer\w*|size|empty|user|perm|xtype)"


class Wrapper(NamedTuple):
    """How to find the command that a program runs. The first five fields are regular expressions."""

    valued: str = ""
    """Options that take the next word."""
    script: str = ""
    """Options whose value is a script."""
    inert: str = ""
    """Options with which no command follows."""
    command: str = ""
    """Options that the command's words follow."""
    verbs: str = ""
    operands: int = 0
    """Words before the command, such as a host."""
    joined: bool = False
    """The words go to a shell as one script."""


_CONTAINER_VALUED = (
    r"-\w*[cefHlmnpuvw]"
    r"|--(?!rm$|detach$|interactive|tty|stdin|privileged|init|read-only|no-|build$|quiet)[\w-]+"
)
_RUNNER_VALUED = r"-[CFenpw]|--(?:package|filter|dir|with|from|python|project|group|extra|name|env-file|app)"
_TABLE = {
    "nohup time exec builtin setsid busybox unbuffer caffeinate chronic cross-env": Wrapper("-[afo]"),
    "corepack wsl systemd-run systemd-inhibit proxychains fakeroot": Wrapper("-[dfpuE]|--unit|--uid"),
    "command": Wrapper(inert="-[vV]"),
    "sudo doas": Wrapper(r"-\w*[CDghpRTUu]|--(?:user|group|chdir)", inert="-l"),
    "env": Wrapper("-[uC]|--unset|--chdir", script="-S|--split-string"),
    "nice ionice stdbuf strace xvfb-run dotenv": Wrapper("-[cefinops]"),
    "timeout gtimeout chroot taskset": Wrapper("-[ks]|--signal|--kill-after", operands=1),
    "flock su runuser script": Wrapper("-[suw]", script=r"-\w*c|--command", operands=1),
    "nix-shell": Wrapper(script="--run|--command", operands=99),
    "nix": Wrapper(verbs="develop|shell", operands=99, command="-c|--command"),
    "mise rtx": Wrapper(script="-c|--command", verbs="exec|x", operands=99, command="--"),
    "tmux": Wrapper("-[cLnsStxy]", verbs="new(?:-.*)?|split-window|send(?:-keys)?", joined=True),
    "screen": Wrapper(r"-\w*[Sct]"),
    "eval": Wrapper(joined=True),
    "watch": Wrapper("-n|--interval", joined=True),
    "ssh": Wrapper(r"-\w*[bcDEeFIiJLlmOopRSWw]", operands=1, joined=True),
    "sshpass": Wrapper("-[pf]"),
    "gcloud fly flyctl vagrant": Wrapper(script="-[cC]|--command", verbs="(?:compute )?ssh", operands=99),
    "xargs parallel": Wrapper("-[adEIjLnPs]|--(?:max-args|max-procs|delimiter|jobs)"),
    "docker podman nerdctl docker-compose kubectl oc": Wrapper(
        _CONTAINER_VALUED, verbs="(?:compose |container )?(?:exec|run)", operands=1
    ),
    "npx pnpx bunx uvx": Wrapper(_RUNNER_VALUED, script="-c"),
    "npm pnpm yarn bun bundle": Wrapper(_RUNNER_VALUED, verbs="exec|dlx|x"),
    "op doppler infisical railway": Wrapper("-[cp]|--(?:config|project|env)", verbs="run"),
    "asdf pyenv rbenv": Wrapper(verbs="exec"),
    "aws-vault direnv": Wrapper(verbs="exec", operands=1),
    "uv poetry pipenv pipx pdm hatch conda pixi heroku": Wrapper(_RUNNER_VALUED, verbs="(?:tool )?run"),
    "python node ruby php": Wrapper("-[WX]", inert=r"-\w*[cepr]|--eval|--print|-"),
    "git": Wrapper("-[Cc]", script="--exec", verbs="submodule foreach|bisect run", joined=True),
    " ".join(SHELLS): Wrapper(r"[-+]\w*[oO]|--rcfile", script=r"-[a-z]*c[a-z]*", inert="-n"),
}
WRAPPERS = {name: wrapper for names, wrapper in _TABLE.items() for name in names.split()}
_ELSEWHERE = "docker podman nerdctl docker-compose kubectl oc gcloud fly flyctl vagrant heroku chroot"
RUN_ELSEWHERE = frozenset(_ELSEWHERE.split())
"""Wrappers whose command sees other files under the same paths."""


def program(word: str) -> str:
    """One name for /usr/bin/git and git.exe, for prisma@5 and prisma, and for every Python."""
    name = word.rpartition("/")[2].lower()
    name = re.sub(r"\.exe$|(?<=.)@.*", "", name)
    return "python" if re.fullmatch(r"python[\d.]*", name) else name


def locate(cwd: str, path: str) -> str:
    """A path from `cwd`. It stays unresolved, and may start with ~, $PWD or an unknown variable."""
    return path if re.match(r"[/~$]|[A-Za-z]:", path) else f"{cwd}/{path}"


def operands(args: list[str], valued: str = "") -> list[str]:
    end = args.index("--") if "--" in args else len(args)
    pairs = zip(["-", *args], args[:end], strict=False)
    found = [arg for before, arg in pairs if not arg.startswith("-") and not re.fullmatch(valued, before)]
    return [arg for arg in found + args[end + 1 :] if arg]


def unwrap(wrapper: Wrapper, args: list[str]) -> tuple[str | None, list[str]] | None:
    """The script that a wrapper runs and its arguments, or None and the command that it runs."""
    verbs: list[str] = []
    skip, words = wrapper.operands, iter(args)
    for arg in words:
        option, equals, value = arg.partition("=")
        if arg in ("--help", "--version") or (arg and re.fullmatch(wrapper.inert, arg)):
            return None
        if option and re.fullmatch(wrapper.script, option):
            return value if equals else next((word for word in words if word[:1] != "-"), ""), list(words)
        if arg and re.fullmatch(wrapper.command, arg):
            return None, list(words)
        if arg and re.fullmatch(wrapper.valued, arg):
            next(words, None)
        elif arg.startswith("-") or (equals and option.isidentifier() and not wrapper.joined):
            continue
        elif not re.fullmatch(wrapper.verbs, " ".join(verbs)):
            verbs = [*verbs[:3], arg]
        elif skip:
            skip -= 1
        else:
            return (" ".join([arg, *words]), []) if wrapper.joined else (None, [arg, *words])
    return None, []


def directory(name: str, options: list[str], cwd: str) -> str:
    """Where a wrapper runs its command."""
    found = re.search(r"(?:^| )(?:-[CD] |--chdir[ =])(\S+)", " ".join(options))
    if found and name in ("env", "sudo"):
        return locate(cwd, found[1])
    return "~remote" if name == "ssh" else cwd


def mapped(args: list[str], argv: list[str], stdin: str | None) -> tuple[list[str], str, list[str]]:
    """The command that xargs or parallel runs, its placeholder, and the items."""
    if ":::" in argv:
        argv, stdin = argv[: argv.index(":::")], " ".join(argv[argv.index(":::") + 1 :])
    mark = re.search(r"(?:^| )(?:-\w*?I ?|--replace=)(\S+)", " ".join(args[: -len(argv)]))
    argv = ["sh", "-c", *argv] if len(argv) == 1 and " " in argv[0] else argv
    return argv, mark[1] if mark else "{}", (stdin or "$(...)").split()


def windows_script(args: list[str], stdin: str | None) -> str:
    """What PowerShell or cmd is asked to run, respelled so that it reads as shell."""
    script = stdin or ""
    for index, arg in enumerate(args[:-1], 1):
        if re.fullmatch(r"(?i)-e(?:c|nc\w*)?", arg):
            script = a2b_base64(args[index]).decode("utf-16-le")
        elif re.fullmatch(r"(?i)-c(?:om\w*)?|/+[ck]", arg):
            script = " ".join(args[index:])
            break
    else:
        script = script or " ".join(operands(args, "(?i)-ex.*|-f.*"))
    script = re.sub(r"(?i)\$env:(\w+)|%(\w+)%", lambda found: f"${(found[1] or found[2]).upper()}", script)
    return re.sub(r"(?<=\s)[{}](?=\s|$)", ";", script.replace("\\", "/").replace("`", ""))


def found_by(args: list[str]) -> list[str]:
    """Stand-ins for the paths that `find` yields: ROOT/* for everything, or ROOT/FILE for a selection."""
    args = [arg for arg in args if arg not in ("-H", "-L", "-P")]
    end = next((index for index, arg in enumerate(args) if arg.startswith(("-", "(", "!"))), len(args))
    name = "FILE" if any(re.fullmatch(_FIND_TEST, arg) for arg in args) else "*"
    if ".git" in args[end:] and not {"-prune", "-not", "!"} & {*args}:
        name = ".git"
    return [posixpath.join(root, name) for root in args[:end] or ["."]]


def find_actions(args: list[str]) -> Iterator[list[str]]:
    words = iter(args)
    for arg in words:
        if arg in ("-exec", "-execdir", "-ok", "-okdir"):
            yield list(iter(lambda: ";" if (word := next(words, ";")) == "+" else word, ";"))


def printed(name: str, args: list[str], stdin: str | None, cwd: str) -> str | None:
    """What a command prints, with stand-ins for the names of files. None if that is unknown."""
    plain = operands(args)
    match name:
        case "echo":
            text = re.sub(r"^(?:-[neE]+ )+", "", " ".join(args))
            return (unescape(text) if args[:1] == ["-e"] else text) + "\n"
        case "printf" if args:
            *gaps, end = re.split("%[sbqd]", unescape(args[0]).replace("\0", "\n"))
            gaps = [
                end * (at > 0 and at % len(gaps) == 0) + gaps[at % len(gaps)] for at in range(100) if gaps
            ]
            return "".join(gap + value for gap, value in zip(gaps, args[1:], strict=False)) + end
        case ":" | "true" | "cd":
            return ""
        case "base64" if stdin and {"-d", "--decode"} & {*args}:
            return a2b_base64(stdin + "==").decode(errors="replace")
        case "dirname" if plain:
            return f"{plain[0]}/.."
        case "which" | "basename" if plain:
            return posixpath.basename(plain[0])
    return _listed(name, args, stdin, cwd)


def _listed(name: str, args: list[str], stdin: str | None, cwd: str) -> str | None:
    plain = operands(args)
    match name:
        case "pwd":
            paths = [cwd]
        case "locate":
            paths = ["/FILE"]
        case "mktemp":
            paths = ["/tmp/FILE"]
        case "realpath" | "readlink":
            paths = [locate(cwd, path) for path in plain]
        case "find":
            paths = found_by(args)
        case "git" if {"--show-toplevel", "ls-files", "--name-only"} & {*args}:
            paths = ["$PWD" if "--show-toplevel" in args else "FILE"]
        case _ if re.fullmatch(_FILTERS, name) and stdin is not None:
            return stdin
        case "ls" | "get-childitem" | "gci" | "dir" | "du" | "grep" | "rg" | "fd":
            roots = plain[1:] if name in ("grep", "rg", "fd") else plain
            paths = [posixpath.join(root, "FILE") for root in roots or ["."]]
        case _:
            return None
    return "\n".join(paths)
