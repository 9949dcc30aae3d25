import pytest

from scarpwatch.jobs.backend import Backend
from scarpwatch.jobs.intake import SCENE, Submission
from scarpwatch.keys import Keyring
from scarpwatch.options import JobOptions
from scarpwatch.settings import Settings
from scarpwatch.storage.parts import PartedFile


@pytest.fixture
def backend_with(tmp_path):
    """Backends over one data folder, each with its own settings."""

    def make(**settings):
        backend = Backend(Settings(data_dir=tmp_path, model_store=tmp_path / "models", **settings))
        backend.prepare()
        return backend

    return make


@pytest.fixture
def backend(backend_with):
    return backend_with()


@pytest.fixture
def caller():
    return Keyring("north:key").find("key")


@pytest.fixture
def store_input(backend):
    def store(through=backend):
        file = PartedFile()
        through.loose.add(file.folder)
        return file.extended(backend.storage, b"pixels")

    return store


@pytest.fixture
def accept(backend, caller, store_input):
    def accept(file=None):
        submission = Submission({SCENE: file or store_input()}, None, JobOptions(), "m:1", None)
        return backend.intake.create(caller, submission)[0]

    return accept
