"""Starting a driver, with this process's environment pointed at its forge."""

from contextlib import contextmanager
from datetime import timedelta

from tests.support.forges import gitea
from tests.support.forges.driver import bare_copy
from tests.support.forges.emulated import Emulated
from tests.support.forges.github import GitHub
from tests.support.forges.gitlab import GitLab
from tests.support.repo import Repo

STAND_INS = {"github": GitHub, "gitlab": GitLab}
FILES = {"README.md": "A shop.\n", "shop/catalog.py": "ITEMS = ['tea']\n"}


@contextmanager
def driving(kind, folder, monkeypatch, server=None):
    """`folder` becomes HOME. `server` is the session's Gitea or `emulate`."""
    work = Repo(folder / "people", FILES)
    if kind == "gitea":
        driver = gitea.Gitea(server, work)
    elif kind == "emulate":
        driver = Emulated(server)
    else:
        driver = STAND_INS[kind](work, bare_copy(work, folder / "forge.git"))
    (folder / ".gitconfig").write_text(driver.gitconfig)
    monkeypatch.setattr("loopd.forges.github.SPACING", 0)
    monkeypatch.setattr("loopd.forges.gitea.Gitea.overlap", timedelta(seconds=gitea.OVERLAP))
    for name, value in (driver.env | {"HOME": str(folder)}).items():
        monkeypatch.setenv(name, value)
    with driver:
        yield driver
