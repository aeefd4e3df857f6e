import pytest

from loopd.git.remote import Remote


@pytest.fixture
def remote(tmp_path, shop):
    return Remote.at("shop", tmp_path, tmp_path / "mirrors")
