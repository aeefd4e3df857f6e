from contextlib import contextmanager

import pytest

from loopd.errors import Refused
from loopd.git import named_urls, proposal
from loopd.git.checkouts import workspace_on
from loopd.git.remote import Remote
from loopd.store.tables import StepLog
from tests.support.repo import Repo

pytestmark = pytest.mark.long

HTTPS = "https://git.example.com/team/shop.git"
SSH = "git@git.example.com:team/shop.git"
UPDATE = "git -c protocol.file.allow=always submodule update --init --recursive"
BOTH = "grep tea vendor/lib/a.txt && grep leaf vendor/lib/inner/b.txt"


@pytest.fixture
def library(tmp_path, shop):
    inner = Repo(tmp_path / "inner", {"b.txt": "leaf\n"})
    library = Repo(tmp_path / "library", {"a.txt": "tea\n", ".gitignore": "made\n"})
    library.add_submodule("inner", "../inner", inner)
    shop.add_submodule("vendor/lib", str(library.path), library)
    library.commit({"a.txt": "later\n"})
    return library


@pytest.fixture
def hosted(shop, library):
    """A clone of a hosted repository, whose paths the host does not follow."""
    shop.git("remote", "add", "origin", HTTPS)


@pytest.mark.parametrize("who", ["host", "both", "setup"])
def test_workers_and_checks_see_submodules(team, shop, library, request, who):
    if who == "setup":
        request.getfixturevalue("hosted")
    check = f"{BOTH} && git status"
    setup = []
    if who != "host":
        setup = [UPDATE, "touch vendor/lib/built"]
        check += " && test -f vendor/lib/built"
    team.loop(worker=f"{check} && touch a", checks=[check], sandbox={"setup": setup})
    run = team.tick()
    assert run.state == "applied", run.detail
    assert shop.git("diff", "--name-only", "main", run.result) == "a"


def test_a_slow_fetch_of_one_may_give_up_its_lane(shop, library, tmp_path):
    remote = Remote.at(str(shop.path), tmp_path, tmp_path / "mirrors")
    fetched = []

    @contextmanager
    def waiting():
        yield
        fetched.append(len(list(remote.mirror.parent.iterdir())))

    _, base = remote.fetch(None)
    with workspace_on(tmp_path / "work", remote, base, waiting) as space:
        space.checkout(base)
    assert fetched == [2, 3]


def test_one_that_nobody_fetches_stops_the_run_before_its_worker(team, hosted):
    team.loop(worker="touch a")
    assert "The submodule vendor/lib is empty. loopd does not fetch" in team.tick().detail
    assert not team.rows(StepLog)


def test_an_edit_in_one_that_setup_fetched_is_an_objection(team, hosted):
    team.loop(worker="echo x >>vendor/lib/a.txt; touch a", sandbox={"setup": [UPDATE]}, max_attempts=1)
    assert "vendor/lib/a.txt is in a nested repository or a submodule" in team.tick().detail


@pytest.mark.parametrize("script", ["echo x >>a.txt", "touch new", "rm inner/b.txt"])
def test_an_edit_in_one_is_an_objection(worked, library, script):
    with pytest.raises(proposal.Unproposable, match=f"vendor/lib/{script.split()[-1].lstrip('>')} is in"):
        worked(f"cd vendor/lib; {script}")


def test_nothing_that_a_worker_leaves_in_one_is_run_followed_or_kept(worked, library, tmp_path):
    script = f"""
        git config -f .gitmodules submodule.vendor/lib.url {tmp_path}/inner
        cd vendor/lib; touch made a.o a.txt; git config core.fsmonitor 'touch {tmp_path}/ran'"""
    space, commit, found = worked(script)
    assert set(found) == {".gitmodules"}
    (space.tree / "vendor").rename(tmp_path / "outside")
    (space.tree / "vendor").symlink_to(tmp_path / "outside")
    space.checkout(commit)
    assert (space.tree / "vendor/lib/a.txt").read_text() == "tea\n"
    assert not (space.tree / "vendor/lib/made").exists()
    assert (tmp_path / "outside/lib/made").exists()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("by", "named", "url"),
    [
        (HTTPS, "../lib.git", "https://git.example.com/team/lib.git"),
        (HTTPS, "../../../../other.test/lib", "https://git.example.com/other.test/lib"),
        (HTTPS, "git@git.example.com:team/lib", "https://git.example.com/team/lib"),
        (SSH, "../lib.git", "git@git.example.com:team/lib.git"),
        (SSH, "ssh://root@git.example.com:23/team/lib", "git@git.example.com:team/lib"),
        (SSH, "git@other.test:team/lib", "https://other.test/team/lib"),
        (HTTPS, "http://me:word@other.test:8080/lib", "https://other.test/lib"),
        ("/srv/shop.git", "../lib.git", "/srv/lib.git"),
    ],
)
def test_where_a_named_url_leads(by, named, url):
    assert named_urls.resolve(named, by) == url


@pytest.mark.parametrize(
    "named",
    ["", "/srv/lib", "file:///srv/lib", "lib", "ext::lib", "ftp://other.test/lib", "-x:lib", "localhost:lib"],
)
def test_a_hosted_repository_names_nothing_on_this_machine(named):
    with pytest.raises(Refused):
        named_urls.resolve(named, HTTPS)


def test_a_forges_token_is_not_given_to_another_host(team, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", "0123456789")
    team.settings(forges={"git.example.com": {"kind": "gitea"}})
    team.work()
    remote = team.engine.remote(HTTPS)
    assert remote.named("../lib").credentials().items() > remote.credentials().items() > set()
    assert list(remote.named("https://other.test/team/lib").credentials()) == ["GIT_ALLOW_PROTOCOL"]
