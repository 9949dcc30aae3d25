"""Jobs as their owner handles them. Every call names the owner, so none reaches another's job."""

import hashlib
import json
import logging
import re
import uuid
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from scarpwatch.jobs.database import Database, now, owner_lock
from scarpwatch.jobs.ending import end_job
from scarpwatch.jobs.errors import ConflictError, NotFoundError, QueueFullError, ReusedKeyError
from scarpwatch.jobs.loose import LooseFolders
from scarpwatch.jobs.passes import IS_AWAITED_BASELINE, IS_LATEST_PASS, place_of
from scarpwatch.jobs.search import Search
from scarpwatch.jobs.tables import jobs
from scarpwatch.jobs.views import UNFINISHED, Lane, Status
from scarpwatch.keys import Caller
from scarpwatch.options import JobOptions
from scarpwatch.reviews.tables import IS_REVIEWED
from scarpwatch.settings import Settings
from scarpwatch.storage.parts import PartedFile

log = logging.getLogger(__name__)
Record = sa.Row[Any]
SCENE = "file"
CLOUD_MASK = "cloud_mask"
DEM = "dem"
ASSETS = "assets"
# An area of interest or a list of parts can be large, and polling needs neither.
_SUMMARY = [column for column in jobs.c if column.name not in ("inputs", "options")]
# Built once, since polling runs it hundreds of times a second.
_GET = sa.select(*_SUMMARY).filter_by(id=sa.bindparam("job"), owner=sa.bindparam("owner"))
_ID = re.compile(r"[0-9a-f-]{36}")


@dataclass(frozen=True)
class Submission:
    inputs: dict[str, PartedFile]
    filename: str | None
    options: JobOptions
    model: str
    idempotency_key: str | None

    def fingerprint(self) -> str:
        contents = {name: [file.size, file.crc32] for name, file in self.inputs.items()}
        request = [contents, self.options.model_dump(mode="json", exclude_defaults=True)]
        return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()


class JobRecords:
    def __init__(self, database: Database, loose: LooseFolders, settings: Settings) -> None:
        self._database = database
        self._loose = loose
        self._settings = settings

    def check_room(self, caller: Caller, idempotency_key: str | None) -> None:
        """Refuse before an upload starts what `create` would refuse after it."""
        with self._database.read() as connection:
            if not _earlier(connection, caller, idempotency_key):
                self._check_room(connection, caller)

    def create(self, caller: Caller, submission: Submission) -> tuple[Record, bool]:
        """The job, and whether it is new rather than the answer to a repeated request."""
        fingerprint = submission.fingerprint()
        small = submission.inputs[SCENE].size <= self._settings.small_job_bytes
        with self._database.write(lock=owner_lock(caller.owner)) as connection:
            if earlier := _earlier(connection, caller, submission.idempotency_key):
                if earlier.fingerprint != fingerprint:
                    raise ReusedKeyError(
                        "This Idempotency-Key came with another file or other options before. "
                        "Use a new key for each job."
                    )
                return earlier, False
            self._check_room(connection, caller)
            for file in submission.inputs.values():
                self._loose.adopt(connection, file.folder)
            moment = now(connection)
            row = {
                **place_of(connection, caller.owner, submission.options, moment),
                "id": str(uuid.uuid4()),
                "owner": caller.owner,
                "holder": caller.holder,
                "status": Status.ACCEPTED,
                "lane": Lane.SMALL if small else Lane.LARGE,
                "filename": submission.filename,
                "model": submission.model,
                "idempotency_key": submission.idempotency_key,
                "fingerprint": fingerprint,
                "created_at": moment,
                "inputs": {name: file.model_dump() for name, file in submission.inputs.items()},
                "options": submission.options.model_dump(mode="json", exclude_unset=True),
            }
            return connection.execute(jobs.insert().returning(*_SUMMARY), row).one(), True

    def get(self, owner: str, job_id: str) -> Record:
        with self._database.read() as connection:
            job = connection.execute(_GET, {"job": _checked(job_id), "owner": owner}).first()
        if job is None:
            raise no_such_job()
        return job

    def successful(self, owner: str, job_id: str) -> Record:
        job = self.get(owner, job_id)
        if job.status != Status.SUCCESSFUL:
            raise ConflictError(
                f"The job has no results: it is {job.status}. {job.error or ''}".strip()
            )
        return job

    def find(self, owner: str, search: Search, limit: int) -> list[Record]:
        """Newest first."""
        query = (
            sa.select(*_SUMMARY)
            .where(jobs.c.owner == owner, *search.conditions())
            .order_by(jobs.c.created_at.desc(), jobs.c.id.desc())
            .limit(limit)
        )
        with self._database.read() as connection:
            return list(connection.execute(query))

    def cancel(self, owner: str, job_id: str) -> Record:
        with self._database.write() as connection:
            _dismiss(connection, owner, job_id)
        job = self.get(owner, job_id)
        if job.status != Status.DISMISSED:
            raise ConflictError(f"The job has already ended as {job.status}.")
        return job

    def delete(self, owner: str, job_id: str) -> None:
        with self._database.write() as connection:
            _dismiss(connection, owner, job_id)
        if not self._delete(_owned(owner, job_id)):
            raise no_such_job()

    def delete_older(self, age: timedelta) -> None:
        """Erase a batch of the jobs, of any owner, that ended more than `age` ago.

        It spares what can't be had again: people's reviews, and what a next job is compared with.
        """
        with self._database.read() as connection:
            cutoff = now(connection) - age
        spared = IS_REVIEWED | IS_LATEST_PASS | IS_AWAITED_BASELINE
        old = sa.select(jobs.c.id).where(jobs.c.finished_at < cutoff, ~spared).limit(200)
        self._delete(jobs.c.id.in_(old))

    def _delete(self, which: sa.ColumnElement[bool]) -> bool:
        removal = (
            jobs.delete().where(which).returning(jobs.c.id, jobs.c.inputs, jobs.c.products_folder)
        )
        with self._database.write() as connection:
            deleted = connection.execute(removal).all()
            folders = [file["folder"] for job in deleted for file in job.inputs.values()]
            folders += [job.products_folder for job in deleted if job.products_folder]
            for folder in folders:
                self._loose.disown(connection, folder)
        for job in deleted:
            log.info("Job erased", extra={"job_id": job.id})
        if folders:
            self._loose.discard(folders)
        return bool(deleted)

    def _check_room(self, connection: sa.Connection, caller: Caller) -> None:
        queued = sa.select(sa.func.count()).where(
            jobs.c.owner == caller.owner,
            jobs.c.holder == caller.holder,
            jobs.c.status.in_(UNFINISHED),
        )
        limit = self._settings.max_queued_jobs
        if connection.execute(queued).scalar_one() >= limit:
            raise QueueFullError(f"This key has reached its limit of {limit} unfinished jobs.")


def _earlier(connection: sa.Connection, caller: Caller, key: str | None) -> Record | None:
    if key is None:
        return None
    same_key = (jobs.c.owner == caller.owner) & (jobs.c.idempotency_key == key)
    return connection.execute(sa.select(*_SUMMARY).where(same_key)).first()


def _dismiss(connection: sa.Connection, owner: str, job_id: str) -> None:
    end_job(connection, _owned(owner, job_id) & jobs.c.status.in_(UNFINISHED), Status.DISMISSED)


def _owned(owner: str, job_id: str) -> sa.ColumnElement[bool]:
    return (jobs.c.id == _checked(job_id)) & (jobs.c.owner == owner)


def _checked(job_id: str) -> str:
    if not _ID.fullmatch(job_id):
        raise no_such_job()
    return job_id


def no_such_job() -> NotFoundError:
    return NotFoundError("There is no such job.")
