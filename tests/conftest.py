from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real imagery is not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def scarpnet():
    from scarpwatch.models.runtime import Model
    from scarpwatch.models.store import ModelStore

    return Model(ModelStore().get("scarpnet"), "cpu")
