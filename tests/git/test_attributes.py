"""Line endings, LFS files and moved files."""

import base64
import shutil
import subprocess

import pytest

from loopd.errors import Refused
from loopd.git import proposal
from loopd.git.committer import Committer
from tests.support import servers
from tests.support.needs import need
from tests.support.repo import Repo, write

LFS = "*.bin filter=lfs diff=lfs merge=lfs -text\n"


def test_an_edit_of_one_line_is_stored_as_one(worked, shop):
    shop.commit({"old.bat": b"a\r\nb\r\n"})  # Stored with CRLF, before there was a rule.
    write(shop.path, {".gitattributes": "*.bat text eol=crlf\n", "run.bat": b"a\r\nb\r\n"})
    shop.git("add", ".gitattributes", "run.bat")
    shop.git("commit", "-qm", "Add a rule")
    script = r"""
        test $(wc -c <run.bat) = 6; touch *.bat; test -z "$(git diff)"
        for name in old run new; do printf 'a\r\nc\r\n' >$name.bat; done"""
    space, commit, found = worked(script)
    assert (found["run.bat"].added, found["old.bat"].added) == ([2], [2])
    assert found["new.bat"].new == found["run.bat"].new == "a\nc\n"
    space.checkout(commit)
    assert (space.tree / "new.bat").read_bytes() == b"a\r\nc\r\n"


def test_line_endings_are_those_of_a_clone(worked, shop, tmp_path):
    names = ["a.txt", "a.raw", "a.cmd", "top.ini", "two words", "shop/a.txt", "shop/top.ini"]
    names += ["shop/deep/a.txt", "shop/deep/b.ini", "o[d] d/a.txt", "o[d] d/in/b", "o[d] d/b"]
    shop.commit(dict.fromkeys(names, "a\n"))
    top = "[attr]dos text eol=crlf\n*.raw binary\n*.raw eol=crlf\n"
    top += '*.cmd dos\n/top.ini eol=crlf\n"two words" dos\n'
    rules = {
        ".gitattributes": top + "# *.txt dos\n[z-a dos\n",
        "shop/.gitattributes": "*.txt eol=crlf\ndeep/*.ini dos\n",
        "shop/deep/.gitattributes": "*.txt eol=lf\n",
        "o[d] d/.gitattributes": "*.txt dos\n/b dos\n",
    }
    shop.commit(rules)
    shop.git("clone", "-q", ".", str(tmp_path / "clone"))
    space, _, found = worked("true")
    ours = {name: (space.tree / name).read_bytes() for name in names}
    assert ours == {name: (tmp_path / "clone" / name).read_bytes() for name in names}
    assert list(ours.values()).count(b"a\r\n") == 7
    assert not found


def test_a_workers_own_rules_change_no_byte(worked, shop):
    shop.commit({".gitattributes": "*.py text\n"})
    script = (
        r"printf '[attr]text eol=crlf\n* text eol=crlf\n' >.gitattributes; printf 'a\r\n' >a; echo b >b.py"
    )
    space, commit, found = worked(script)
    assert found["a"].new == "a\r\n"
    space.checkout(commit)
    assert (space.tree / "b.py").read_bytes() == b"b\n"


def test_git_itself_reads_the_globs(worked, shop):
    rules = '[z-a] filter=x\n[[:x filter=x\na\\ filter=x\n[attr]m filter=x\n"a b" m\n'
    shop.commit({".gitattributes": rules})
    found = worked("echo x >'a b'; echo x >c")[2]
    assert (found["a b"].opaque, found["c"].opaque) == ("filtered", None)


def use_lfs(repo):
    need(shutil.which("git-lfs"), "git-lfs")
    repo.git("lfs", "install", "--local")
    repo.commit({".gitattributes": LFS, "art/logo.bin": b"\0large"})


def test_lfs_files_are_there_and_stay_pointers(worked, shop):
    use_lfs(shop)
    script = 'grep -q large art/logo.bin; test -z "$(git status --porcelain)"; echo x >a'
    assert set(worked(script)[2]) == {"a"}
    space, commit, found = worked("mv art/logo.bin logo.bin")
    assert found["logo.bin"].new == found["art/logo.bin"].old
    space.checkout(commit)
    assert (space.tree / "logo.bin").read_bytes() == b"\0large"
    with pytest.raises(proposal.Unproposable, match=r"art/logo\.bin belongs in Git LFS"):
        worked(r"printf '\0LARGE' >art/logo.bin")


@pytest.mark.parametrize("script", ["echo x >new.bin", "echo '*.md filter=lfs' >>.gitattributes"])
def test_no_raw_blob_lands_on_an_lfs_path(worked, shop, script):
    shop.commit({".gitattributes": LFS})
    with pytest.raises(proposal.Unproposable, match="Git LFS"):
        worked(script)


def test_a_hosted_repository_cannot_name_a_folder_for_its_lfs_files(worked, shop):
    use_lfs(shop)
    shop.git("remote", "add", "origin", "https://git.example.com/team/shop.git")
    shop.commit({".lfsconfig": f"[lfs]\nurl = file://{shop.path}\n"})
    with pytest.raises(Refused, match="does not fetch file:"):
        worked("true")


def test_a_replay_puts_no_raw_blob_on_an_lfs_path(worked, shop):
    before, commit, _ = worked("echo x >new.bin")
    shop.commit({".gitattributes": LFS})
    space = worked("true")[0]
    proposal.restore(space, proposal.bundle(before, commit))
    with pytest.raises(proposal.Unproposable, match="Git LFS"):
        proposal.replay(space, commit, before.base, "Change", Committer())


def test_a_private_gitea_gives_submodules_and_lfs_files(team, tmp_path, monkeypatch):
    with servers.gitea() as gitea:
        library = Repo(tmp_path / "library")
        use_lfs(library)
        top = Repo(tmp_path / "top")
        use_lfs(top)
        top.add_submodule("lib", "git@127.0.0.1:team/library.git", library)
        basic = base64.b64encode(f"team:{gitea.token}".encode()).decode()
        for repo in library, top:
            gitea.api("POST", "/user/repos", name=repo.path.name, private=True, default_branch="main")
            repo.git("config", "http.extraHeader", f"Authorization: Basic {basic}")
            repo.git("push", "-q", f"http://{gitea.host}/team/{repo.path.name}.git", "main")
        monkeypatch.setenv("GITEA_TOKEN", gitea.token)
        team.settings(forges={gitea.host: {"kind": "gitea"}})
        check = "grep large art/logo.bin && grep large lib/art/logo.bin"
        team.loop(repo=f"http://{gitea.host}/team/top.git", worker=f"{check} && touch a", checks=[check])
        run = team.tick()
        assert run.state == "applied", run.detail


@pytest.mark.parametrize(
    ("script", "lines"),
    [
        ("mv shop/old.py shop/new.py", []),
        ("mv shop/old.py shop/new.py; echo 'print(2)' >>shop/new.py", [12]),
        ("cp shop/old.py shop/new.py", [1]),
        ("mv tools/old.py shop/new.py", [1]),
    ],
)
def test_a_moved_file_answers_only_for_what_is_new(team, shop, script, lines):
    text = "print(1)\n" + "".join(f"value_{number} = 1\n" for number in range(10))
    shop.commit({"shop/old.py": text, "tools/old.py": text})
    team.policy(catalogue={"quiet": {"message": "Log it.", "forbid": r"print\(", "paths": ["shop/**"]}})
    subprocess.run(["sh", "-ec", script], cwd=shop.path, check=True)
    found = team.json("check", "--repo", shop.path)["violations"]
    assert [each["line"] for each in found] == lines
