"""Submitting jobs, following them and fetching their products."""

import json
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, Self
from urllib.parse import quote

from scarpwatch.client.connection import Connection, ServiceError
from scarpwatch.client.upload import ResumableUpload
from scarpwatch.jobs.views import Job, JobPage, ModelList, Product, ServedModel
from scarpwatch.options import parse_options
from scarpwatch.products.result import Result

_ONE_REQUEST_BYTES = 1 << 20
Progress = Callable[[float], None]


def _ignore(done: float) -> None:
    pass


class Client:
    """A broken link, a 429 or a 503 is retried for up to `patience` seconds without headway."""

    def __init__(self, url: str, key: str, *, patience: float = 600) -> None:
        self._connection = Connection(url, key, patience)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def submit(
        self,
        file: str | os.PathLike[str],
        *,
        cloud_mask: str | os.PathLike[str] | None = None,
        idempotency_key: str | None = None,
        progress: Progress = _ignore,
        **options: object,
    ) -> Job:
        """Upload a file and return its accepted job. An interrupted upload is resumed."""
        given = parse_options(**options).model_dump(mode="json", exclude_unset=True)
        fields = {k: v if isinstance(v, str) else json.dumps(v) for k, v in given.items()}
        images = {"cloud_mask": Path(cloud_mask)} if cloud_mask else {}
        path = Path(file)
        if path.stat().st_size <= _ONE_REQUEST_BYTES:
            return self._post(fields, {"file": path, **images}, idempotency_key or uuid.uuid4().hex)
        upload = ResumableUpload(self._connection, path)
        upload.send(progress)
        fields["upload"] = upload.id
        # A run that never heard the answer gets the same job again, unless its options differ.
        same_request = uuid.uuid5(uuid.NAMESPACE_OID, json.dumps([fields, str(cloud_mask)])).hex
        try:
            job = self._post(fields, images, idempotency_key or same_request)
        except ServiceError as refusal:
            # The upload is spent. After any other refusal, a mended request can still use it.
            if refusal.status == 409:
                upload.forget()
            raise
        upload.forget()
        return job

    def job(self, job_id: str) -> Job:
        return Job.model_validate_json(self._connection.request("GET", _address(job_id)).content)

    def wait(self, job_id: str, *, progress: Progress = _ignore) -> Job:
        """The job once it is successful, failed or dismissed."""
        while True:
            answer = self._connection.request("GET", _address(job_id), headers={"Prefer": "wait=1"})
            job = Job.model_validate_json(answer.content)
            progress(job.progress / 100)
            if job.ended:
                return job

    def jobs(
        self,
        *,
        status: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        bbox: tuple[float, float, float, float] | None = None,
    ) -> Iterator[Job]:
        """The owner's jobs, newest first, fetched a page at a time."""
        filters = {
            "status": status,
            "since": since and since.isoformat(),
            "until": until and until.isoformat(),
            "bbox": bbox and ",".join(map(str, bbox)),
        }
        address: str | None = "/v1/jobs"
        query = {name: value for name, value in filters.items() if value} or None
        while address:
            answer = self._connection.request("GET", address, params=query)
            page = JobPage.model_validate_json(answer.content)
            yield from page.jobs
            address, query = next((x.href for x in page.links if x.rel == "next"), None), None

    def result(self, job_id: str) -> Result:
        answer = self._connection.request("GET", f"{_address(job_id)}/results")
        return Result.model_validate_json(answer.content)

    def download(self, job_id: str, folder: str | os.PathLike[str]) -> list[Path]:
        """Save a successful job's products in `folder`. Each appears once it is complete."""
        products = self.job(job_id).products
        if not products:
            # Its refusal says why there are none.
            self.result(job_id)
            products = self.job(job_id).products
        Path(folder).mkdir(parents=True, exist_ok=True)
        for product in products:
            staged = Path(folder, f".{product.name}.part")
            with staged.open("wb") as file:
                self._connection.retrying(partial(self._fetch_rest, job_id, product, file))
            staged.replace(Path(folder, product.name))
        return [Path(folder, product.name) for product in products]

    def cancel(self, job_id: str) -> Job:
        answer = self._connection.request("POST", f"{_address(job_id)}/cancel")
        return Job.model_validate_json(answer.content)

    def delete(self, job_id: str) -> None:
        self._connection.request("DELETE", _address(job_id))

    def models(self) -> list[ServedModel]:
        answer = self._connection.request("GET", "/v1/models")
        return ModelList.model_validate_json(answer.content).models

    def _post(self, fields: dict[str, str], images: dict[str, Path], idempotency_key: str) -> Job:
        form: dict[str, Any] = {name: (None, text) for name, text in fields.items()}
        with ExitStack() as opened:
            for name, path in images.items():
                label = os.fsencode(path.name).decode(errors="replace")
                form[name] = label, opened.enter_context(path.open("rb"))
            answer = self._connection.request(
                "POST", "/v1/jobs", files=form, headers={"Idempotency-Key": idempotency_key}
            )
        return Job.model_validate_json(answer.content)

    def _fetch_rest(self, job_id: str, product: Product, file: BinaryIO) -> None:
        if file.tell() == product.size:
            return
        address = f"{_address(job_id)}/results/{product.name}"
        headers = {"Range": f"bytes={file.tell()}-", "Accept-Encoding": "identity"}
        with self._connection.stream("GET", address, headers=headers) as response:
            if response.status_code != 206:
                file.seek(0)
            for chunk in response.iter_bytes():
                file.write(chunk)
                self._connection.note_headway()


def _address(job_id: str) -> str:
    return f"/v1/jobs/{quote(job_id, safe='')}"
