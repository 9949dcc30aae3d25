"""Jobs under faults."""

import hashlib
import io
import random
import signal
import time
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import numpy as np
import pyogrio
import redis
import sqlalchemy as sa

from benchmarks.service_bars.common import Verdicts, connect, png
from scarpwatch.jobs.tables import jobs as job_table
from scarpwatch.jobs.tables import loose_folders
from scarpwatch.sample import draw_sample, write_sample
from stack.deployed import Deployed
from stack.process import Process, wait_for


class Faults:
    def __init__(self, stack: Deployed, rng: random.Random, lease_seconds: float) -> None:
        self._stack = stack
        self._rng = rng
        self._lease_seconds = lease_seconds
        self.all = [
            self.kill_worker,
            self.kill_gateway,
            self.freeze_worker,
            self.empty_and_restart_redis,
            self.restart_postgres,
            self.kill_storage,
        ]

    def kill_worker(self) -> None:
        self._kill(busy_worker(self._stack))

    def kill_gateway(self) -> None:
        self._kill(self._rng.choice(self._stack.gateways))

    def freeze_worker(self) -> None:
        worker = busy_worker(self._stack)
        worker.signal_all(signal.SIGSTOP)
        time.sleep(self._lease_seconds + 4)
        worker.signal_all(signal.SIGCONT)

    def empty_and_restart_redis(self) -> None:
        redis.Redis.from_url(self._stack.service_environment["SCARPWATCH_BROKER_URL"]).flushall()
        self._kill(self._stack.servers["redis"])

    def restart_postgres(self) -> None:
        postgres = self._stack.servers["postgres"]
        # Its "immediate" mode: no checkpoint, so the next start is a crash recovery.
        postgres.family()[0].send_signal(signal.SIGQUIT)
        wait_for(lambda: not postgres.family())
        self._kill(postgres)

    def kill_storage(self) -> None:
        self._kill(self._stack.servers["storage"])

    def _kill(self, process: Process) -> None:
        process.kill()
        time.sleep(self._rng.uniform(0.5, 3))
        process.start()


def busy_worker(stack: Deployed) -> Process:
    """A worker that is in the middle of a job."""
    database = stack.backend().database
    running = sa.select(job_table.c.worker).where(job_table.c.status == "running")

    def find() -> Process | None:
        with database.read() as connection:
            names = connection.scalars(running).all()
        return next((w for w in stack.workers if any(name in w.output() for name in names)), None)

    return wait_for(find)


def survive_faults(
    seed: int, jobs: int = 500, rounds: int = 3, lease_seconds: int = 30
) -> Verdicts:
    rng = random.Random(seed)
    settings = {"SCARPWATCH_LEASE_SECONDS": str(lease_seconds), "SCARPWATCH_SMALL_JOB_BYTES": "1MB"}
    with Deployed(settings, ports=[0, 0], workers=2) as stack, ThreadPoolExecutor(4) as posters:
        pixels = draw_sample()[0]
        write_sample(stack.folder / "sample.tif")
        images = [(stack.folder / "sample.tif").read_bytes()]
        images += [png(pixels[y : y + 384, y : y + 384]) for y in range(0, 500, 100)]
        gateways = [connect(stack, number) for number in range(2)]
        quiet = [
            _products(gateways[0], _post(gateways, image, f"quiet {n}"))
            for n, image in enumerate(images)
        ]

        faults = Faults(stack, rng, lease_seconds)
        schedule = [f for _ in range(rounds) for f in rng.sample(faults.all, len(faults.all))]
        # The first of each batch is the scene, so that a fault finds a job running.
        batches = np.array_split(np.arange(jobs), len(schedule))
        kinds = [rng.randrange(len(images)) if n else 0 for b in batches for n in range(len(b))]
        posts = []
        for fault, batch in zip(schedule, batches, strict=True):
            print(f"       {fault.__name__}", flush=True)
            for n in batch:
                posts.append(posters.submit(_post, gateways, images[kinds[n]], f"job {n}", 0.5))
            posts[batch[0]].result()
            fault()
        ids = [post.result() for post in posts]
        equal = sum(_products(gateways[0], i) == quiet[k] for i, k in zip(ids, kinds, strict=True))

        backend = stack.backend()
        with backend.database.read() as connection:
            rows = connection.execute(sa.select(job_table)).all()
            awaiting_sweep = set(connection.scalars(sa.select(loose_folders.c.folder)))
        stored = {key.rpartition("/")[0] + "/" for key in backend.storage.keys("products/")}
        statuses = Counter(row.status for row in rows if row.id in ids)
        yield (
            statuses == {"successful": jobs} and equal == jobs and all(quiet),
            f"{jobs} jobs under {len(schedule)} faults: {dict(statuses)}, {equal} equal to the "
            f"quiet run's, {sum(row.attempts > 1 for row in rows)} run more than once",
        )
        yield (
            stored - awaiting_sweep == {row.products_folder for row in rows}
            and len(rows) == jobs + len(quiet),
            f"{len(rows)} jobs, with the quiet run's, own {len(stored - awaiting_sweep)} sets of "
            f"products; {len(stored & awaiting_sweep)} unpublished await the sweep",
        )


def take_over() -> Verdicts:
    with Deployed(workers=2) as stack, connect(stack) as http:
        job_id = _post([http], png(np.tile(draw_sample()[0], (3, 3, 1))), "scene")
        busy_worker(stack).kill()
        start = time.monotonic()
        wait_for(lambda: http.get(f"/v1/jobs/{job_id}").json()["attempts"] == 2, pause=0.2)
        seconds = time.monotonic() - start
        yield seconds < 60, f"a killed worker's job ran again after {seconds:.0f} s (bar 60)"


def _post(gateways: list[httpx.Client], image: bytes, key: str, rest: float = 0) -> str:
    """Post as a careful caller does: at each gateway in turn, under one key, until a 202."""

    def accepted() -> str | None:
        for http in random.sample(gateways, len(gateways)):
            with suppress(httpx.TransportError):
                answer = http.post(
                    "/v1/jobs", files={"file": image}, headers={"Idempotency-Key": key}
                )
                if answer.status_code != 503:
                    return str(answer.raise_for_status().json()["id"])
        return None

    job_id = wait_for(accepted, pause=0.3)
    time.sleep(rest)
    return job_id


def _products(http: httpx.Client, job_id: str) -> dict[str, str]:
    """A digest of each product, once the job has ended."""
    job = http.get(f"/v1/jobs/{job_id}", headers={"Prefer": "wait=300"}, timeout=310).json()
    if job["status"] != "successful":
        print(f"       {job}")

    def fetch(address: str) -> bytes | None:
        answer = http.get(address)
        return None if answer.status_code == 503 else answer.raise_for_status().content

    return {
        product["name"]: _digest(product["name"], wait_for(lambda p=product: fetch(p["href"])))
        for product in job["products"]
    }


def _digest(name: str, content: bytes) -> str:
    """GeoPackages and shapefiles hold the time of writing, so their features are compared."""
    if name.endswith(".gpkg"):
        _, _, geometries, fields = pyogrio.raw.read(content, layer=0)
        content = repr([geometries.tolist(), [field.tolist() for field in fields]]).encode()
    elif name.endswith(".zip"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            # A .dbf's first four bytes are its version and date.
            content = b"".join(archive.read(member)[4:] for member in sorted(archive.namelist()))
    return hashlib.sha256(content).hexdigest()
