import pytest

from tests.catalogue.support import Bench


@pytest.fixture
def bench(shop, tmp_path):
    return Bench(shop, tmp_path / "folder")
