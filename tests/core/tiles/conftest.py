import pytest

from tests.core.tiles.maps import Maps


@pytest.fixture
def maps(tmp_path):
    return Maps(tmp_path)
