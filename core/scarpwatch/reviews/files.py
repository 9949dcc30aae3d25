"""A job's products, as local files."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from scarpwatch.jobs.records import Record
from scarpwatch.products.stored import STORED_PRODUCTS, StoredJob
from scarpwatch.storage.base import Storage


def fetch_products(
    storage: Storage,
    job: Record,
    names: Iterable[str],
    folder: Path,
    on_chunk: Callable[[], None] = lambda: None,
) -> None:
    folder.mkdir(exist_ok=True)
    for name in names:
        with (folder / name).open("wb") as file:
            for chunk in storage.read(job.products_folder + name):
                file.write(chunk)
                on_chunk()


@contextmanager
def opened(storage: Storage, job: Record) -> Iterator[StoredJob]:
    with TemporaryDirectory() as scratch:
        fetch_products(storage, job, job.product_sizes.keys() & STORED_PRODUCTS, Path(scratch))
        yield StoredJob(Path(scratch))
