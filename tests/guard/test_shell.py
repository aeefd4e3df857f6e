import json
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopd.policy.shell import commands
from loopd.policy.shell.trace import Trace
from tests.support.properties import examples


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("yarn lint && git commit -m 'a; b'", ["yarn lint", "git commit -m a; b"]),
        ("echo $(a) `b`; c", ["a", "b", "echo $(...) $(...)", "c"]),
        ("A=1 sudo -u x nice b", ["sudo -u x nice b", "nice b", "b"]),
        ("bash -lc 'a | b'", ["bash -lc a | b", "a", "b"]),
        ("a >log --flag 2>&1", ["a --flag"]),
        ("for t in a b; do yarn $t; done", ["yarn a", "yarn b"]),
        ("unused() { a; }; used() { b $1; }; used x", ["used x", "b x"]),
        ("cat <<'E'; b\n$(a)\nE\nc", ["cat", "b", "c"]),
        ("cat <<E\n`a`\nE", ["a", "cat"]),
        ("a \\\r\n  b\r\nc\r\n", ["a b", "c"]),
        ("case $x in a|b) c;; (*) d;; esac # e", ["c", "d"]),
        ("case $x in a|\\\nb\\)) c;; esac", ["c"]),
        ("git cherry-pick -x abc", ["git cherry-pick -x abc"]),
        ("command -v yarn", ["command -v yarn"]),
        ("a\nb 'never closed", ["a", "b never closed"]),
    ],
)
def test_commands_come_in_the_order_that_they_run(script, expected):
    assert [" ".join(argv) for argv in commands(script)] == expected


TOKENS = [*"()[]{}<>|&;'\"`\\$#\n =*!-", "<<", "$(", "${", "$((", "[[", "a", "x=", "{a,b}", "f()", "é", "\0"]
TOKENS += [f" {word} " for word in ["for", "in", "do", "done", "case", "esac", "if", "fi", "function", "''"]]
TOKENS += [
    f" {word} " for word in ["bash", "-c", "xargs", "find", "-exec", "printf", "pwsh", "-e", "cd", ":::"]
]


@examples(2000)
@given(st.lists(st.sampled_from(TOKENS), max_size=25).map("".join))
def test_any_text_is_read_without_an_error(script):
    assert all(argv for argv in commands(script))


PIECES = [
    "a",
    "-f",
    "'b  c'",
    '"d $v"',
    "${v}",
    '"$v"',
    "${u:-e}",
    r"\ ",
    r"\"",
    r'"\$\x"',
    r"$'\t\x41'",
    "''",
    "${e}",
]
PIECES += ["$(echo g h)", '"$(echo "i)")"', "`echo j`", "x#", "\\\n"]
WORDS = st.lists(st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join), max_size=4)


@examples(150)
@given(WORDS.map(" ".join))
def test_words_are_split_and_unquoted_as_bash_does(words):
    script = f"v='k l'; e=; show first {words}"
    show = """show() { printf '%s\\0' "$@"; }; """
    done = subprocess.run([shutil.which("bash"), "-c", show + script], capture_output=True, text=True, env={})
    assert commands(script)[-1][1:] == done.stdout.split("\0")[:-1], json.dumps(script)


@pytest.mark.parametrize(
    "script",
    [
        "$(" * 5000,
        "a;" * 400_000,
        "echo " + "{a,b}" * 40,
        "x=aaaa; " + "x=$x$x; " * 60,
        "echo a > a; " + "cat a a > a; " * 60,
        "for a in 1 2 3 4 5 6 7 8 9; do " * 9 + "b" + "; done" * 9,
    ],
    ids=["deep", "long", "braces", "variables", "files", "loops"],
)
def test_a_script_past_the_limits_is_noted_and_not_followed(script):
    assert Trace(script).flaws
