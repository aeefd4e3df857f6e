"""The host never trusts a workspace. Each test is a way in which one could mislead it."""

import os
import subprocess

import pytest

from loopd.git import diff, proposal
from tests.support.repo import Repo


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_the_agents_git_shares_no_file_with_the_mirror(worked, remote):
    space, _, found = worked('git log --oneline | grep Change; test -z "$(git status --porcelain)"')
    theirs = {path.stat().st_ino for path in files(space.tree / ".git")}
    assert theirs.isdisjoint(path.stat().st_ino for path in files(remote.mirror))
    assert not (space.tree / ".git/objects/info/alternates").exists()
    assert not found


def test_nothing_in_the_agents_git_is_run_or_believed(worked, tmp_path):
    script = f"""
        echo hidden > a.txt; echo a.txt > .git/info/exclude; echo more >> README.md
        git update-index --assume-unchanged README.md
        git config core.fsmonitor 'touch {tmp_path}/ran'; git config filter.f.clean 'touch {tmp_path}/ran'
        echo '* filter=f' > .git/info/attributes"""
    assert set(worked(script)[2]) == {"a.txt", "README.md"}
    assert not (tmp_path / "ran").exists()


def test_a_symlink_is_proposed_as_a_link_and_never_followed(worked, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "catalog.py").write_text("private")
    space, _, found = worked(f"rm -rf shop .git; ln -s {outside} shop; ln -s {outside} .git")
    assert (found["shop"].opaque, found["shop"].new, found["shop/catalog.py"].new) == (
        "symlink",
        str(outside),
        None,
    )
    space.checkout(space.base)
    assert [(path.name, path.read_text()) for path in files(outside)] == [("catalog.py", "private")]
    assert (space.tree / "shop/catalog.py").read_text() == "ITEMS = ['tea']\n"


def test_submodules_and_tracked_but_ignored_files_survive(worked, shop):
    shop.commit({".gitignore": "*.log\n", "kept.log": "x"})
    shop.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor/lib")
    shop.git("commit", "-qm", "Add a submodule")
    assert set(worked("echo x > a.txt; echo y > noise.log")[2]) == {"a.txt"}
    assert worked("rmdir vendor/lib")[2]["vendor/lib"].opaque == "submodule"
    with pytest.raises(proposal.Unproposable, match="submodule"):
        worked("echo x > vendor/lib/a.txt")


def test_the_bases_ignore_rules_decide(worked, shop):
    shop.commit({".gitignore": "build/\n", "shop/.gitignore": "*.tmp\n"})
    script = "echo sly.py > .gitignore; touch sly.py shop/a.tmp b.tmp; git init -q build/x; touch build/out"
    assert set(worked(script)[2]) == {".gitignore", "sly.py", "b.tmp"}


def test_what_the_base_ignores_is_named_unless_a_tool_made_it(worked, shop):
    rules = "lib/ build/ dist/ data/ node_modules/ *.log .env provided tool-state/"
    shop.commit({".gitignore": "\n".join(rules.split()), "src/app.py": "", "web/package.json": "{}"})
    written = "src/lib/util.py src/build/plan.py data/a/1.csv data/b/2.csv .env src/new.py"
    made = "build/app web/dist/app.js web/node_modules/a/lib/a.js src/lib/__pycache__/util.pyc test.log"
    made += " provided tool-state/CACHEDIR.TAG tool-state/a"
    space, _, found = worked(f"for path in {written} {made}; do mkdir -p $(dirname $path); touch $path; done")
    space.provided = {"provided"}
    assert set(found) == {"src/new.py"}
    assert proposal.build(space, "Change").left_out == [
        ".env",
        "data/",
        "src/build/plan.py",
        "src/lib/util.py",
    ]


def test_a_tools_own_cache_is_left_out_but_a_tracked_folder_cannot_pose_as_one(worked):
    script = "mkdir .cache __pycache__; touch .cache/CACHEDIR.TAG .cache/a __pycache__/a.pyc"
    found = worked(f"{script} shop/CACHEDIR.TAG shop/new.py")[2]
    assert set(found) == {"shop/CACHEDIR.TAG", "shop/new.py"}


@pytest.mark.parametrize("script", ["git init -q vendor", "git init -q shop", "echo 'gitdir: /' > shop/.git"])
def test_a_nested_repository_is_an_objection(worked, script):
    with pytest.raises(proposal.Unproposable, match="nested repository"):
        worked(script)


def test_attributes_change_no_byte_but_line_endings(worked, shop):
    shop.commit({"id.txt": "$Id$\n", "tests/a.py": "x\n"})
    shop.commit({".gitattributes": "* text eol=crlf ident\ntests export-ignore\n"})
    space, _, found = worked(r"printf '$Id: payload $\r\n' > new.txt")
    assert found["new.txt"].new == "$Id: payload $\n"
    assert (space.tree / "id.txt").read_bytes() == b"$Id$\r\n"
    assert (space.tree / "tests/a.py").exists()


def test_a_rename_shows_its_old_path(worked):
    found = worked("git mv shop/catalog.py plain.py")[2]
    assert (found["shop/catalog.py"].removed, found["plain.py"].added) == ([1], [1])


def test_no_attribute_hides_lines_and_what_cannot_be_read_is_opaque(worked, shop):
    shop.commit({".gitattributes": "*.py -diff\n*.psd filter=crypt\n"})
    script = (
        r"echo x >> shop/catalog.py; printf 'a\0b' > nul.py; echo x > a.psd; yes | head -c 3000000 > big.txt"
    )
    found = worked(script)[2]
    assert found["shop/catalog.py"].added == [2]
    assert [found[path].opaque for path in ("nul.py", "a.psd", "big.txt")] == [
        "binary",
        "filtered",
        "oversized",
    ]


def test_checks_see_the_proposal_and_not_what_was_left_lying_around(worked, shop):
    shop.commit({".gitignore": "conftest.py\n"})
    script = (
        "echo cheat > conftest.py; mkfifo pipe; mkdir -p empty/dir; echo new > a.txt; chmod 400 README.md"
    )
    space, commit, _ = worked(script)
    space.checkout(commit)
    assert {path.name for path in space.tree.iterdir()} == {
        ".git",
        ".gitignore",
        "README.md",
        "a.txt",
        "shop",
    }
    assert (space.tree / "README.md").stat().st_mode & 0o200


def test_an_edit_that_keeps_size_and_time_is_still_seen(worked):
    found = worked("cp -p README.md ../was; echo 'A ship.' > README.md; touch -r ../was README.md")[2]
    assert found["README.md"].new == "A ship.\n"


def test_any_name_can_be_proposed(worked, shop):
    shop.commit({".gitignore": "*.log\n"})
    script = r"""mkdir -- ':(top)x' "$(printf 'a\nb')"
        touch -- -rf '*' ':(top)x/y' 'é 名' "$(printf 'a\nb/c')" "$(printf '\377')" """
    assert set(worked(script)[2]) == {"-rf", "*", ":(top)x/y", "é 名", "a\nb/c", os.fsdecode(b"\xff")}


def test_files_and_folders_may_swap_places_and_modes_count(worked):
    found = worked(
        "rm -r shop README.md; echo x > shop; mkdir README.md; echo y > README.md/a; chmod +x shop"
    )[2]
    assert {path: each.new for path, each in found.items()} == {
        "README.md": None,
        "README.md/a": "y\n",
        "shop": "x\n",
        "shop/catalog.py": None,
    }
    assert "new file mode 100755" in found["shop"].patch


def test_a_mountain_of_generated_files_is_an_objection(worked):
    with pytest.raises(proposal.Unproposable, match="10,001 new files"):
        worked("mkdir out; cd out; seq 10001 | xargs touch")


@pytest.mark.parametrize(("limit", "value"), [("MAX_COMPARED_BYTES", 1000), ("MAX_COMPARED_LINES", 1)])
def test_bulk_is_opaque_and_hides_no_path_no_new_line_and_no_small_edit(
    worked, shop, monkeypatch, limit, value
):
    monkeypatch.setattr(diff, "_BATCH_BYTES", 100)
    monkeypatch.setattr(diff, limit, value)
    shop.commit({"gone": "line\n" * 500, "edited": "line\n" * 500})
    found = worked("rm gone; echo secret >>edited; seq 500 >added; echo x >>README.md")[2]
    assert (found["README.md"].opaque, found["README.md"].added) == (None, [2])
    assert {found[path].opaque for path in ("gone", "edited", "added")} == {"not compared"}
    assert (found["gone"].old, found["gone"].new) == ("", None)
    assert found["edited"].new.split("\n")[found["edited"].added[-1] - 1] == "secret"
    assert list(found["added"].added) == list(range(1, 501))


def test_the_machines_git_variables_and_settings_are_not_used(worked, monkeypatch, tmp_path):
    (tmp_path / ".gitconfig").write_text("[core]\nautocrlf = true\n[commit]\ngpgsign = true\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "index"))
    assert worked(r"printf 'a\r\n' > a.txt")[2]["a.txt"].new == "a\r\n"
    assert not (tmp_path / "index").exists()


@pytest.mark.parametrize("kind", ["shallow", "sha256"])
def test_unusual_repositories_take_a_proposal(worked, shop, remote, tmp_path, kind):
    shop.commit({"second.txt": ""})
    source = shop.path.rename(tmp_path / "source")
    if kind == "shallow":
        subprocess.run(["git", "clone", "-q", "--depth=1", f"file://{source}", shop.path], check=True)
    else:
        subprocess.run(["git", "init", "-q", "-b", "main", "--object-format=sha256", shop.path], check=True)
        Repo(shop.path)
    space, commit, _ = worked("git log; echo x > a.txt")
    assert proposal.bundle(space, commit)
    assert remote.push(space.git, commit, "loopd/a")
    assert shop.branches() == {"loopd/a": commit}
