import pytest

from tests.evals.support import Folder


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "team")
