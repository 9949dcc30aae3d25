"""The database and storage that the settings name, and all that is built on them."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import sqlalchemy as sa

from scarpwatch.errors import InvalidOptionError
from scarpwatch.jobs.catalogue import Catalogue
from scarpwatch.jobs.database import Database
from scarpwatch.jobs.intake import Intake
from scarpwatch.jobs.leases import Leases
from scarpwatch.jobs.loose import LooseFolders
from scarpwatch.jobs.records import JobRecords
from scarpwatch.jobs.roster import Roster
from scarpwatch.jobs.uploads import Uploads
from scarpwatch.models.store import ModelStore
from scarpwatch.outage import OutageError
from scarpwatch.settings import Settings
from scarpwatch.storage.base import Storage
from scarpwatch.storage.folder import FolderStorage


class Backend:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(
            settings.database_url.get_secret_value()
            if settings.database_url
            else sa.URL.create("sqlite", database=str(settings.data_dir / "jobs.sqlite3"))
        )
        self.storage = _open_storage(settings)
        lifetime = timedelta(hours=settings.upload_expiry_hours)
        self.loose = LooseFolders(self.database, self.storage, lifetime)
        self.intake = Intake(self.database, self.loose, settings)
        self.records = JobRecords(self.database, self.loose)
        self.leases = Leases(self.database, self.loose, settings)
        self.uploads = Uploads(self.database, self.loose, settings.max_queued_jobs)
        self.roster = Roster(self.database)
        self.catalogue = Catalogue(ModelStore(settings.model_store), self.storage)

    def prepare(self) -> None:
        """Bring the schema up to date and make the bucket. Many processes may do so at once."""
        with naming_the_setting(self.settings):
            self.prepare_storage()
            self.database.migrate()

    def prepare_storage(self) -> None:
        self.storage.prepare()
        self.check_storage()

    def check_storage(self) -> None:
        """By writing, since a full disk still reads."""
        self.storage.put("probe", io.BytesIO(b"."), 1)


@contextmanager
def naming_the_setting(settings: Settings) -> Iterator[None]:
    """Tell the operator the cause of an outage, and which setting leads to the part."""
    try:
        yield
    except OutageError as outage:
        setting = {
            "database": "DATABASE_URL" if settings.database_url else "DATA_DIR",
            "storage": "S3_ENDPOINT, with its keys and bucket"
            if settings.s3_endpoint
            else "DATA_DIR",
            "queue": "BROKER_URL",
        }[outage.part]
        raise InvalidOptionError(
            f"The {outage.part} cannot be used. Check SCARPWATCH_{setting}: {outage.detail}"
        ) from outage


def _open_storage(settings: Settings) -> Storage:
    if not (settings.s3_endpoint and settings.s3_access_key and settings.s3_secret_key):
        return FolderStorage(settings.data_dir / "files")
    from scarpwatch.storage.s3 import S3Storage

    return S3Storage(
        settings.s3_endpoint,
        settings.s3_access_key,
        settings.s3_secret_key.get_secret_value(),
        settings.s3_bucket,
        settings.s3_region,
    )
