"""Job options as flags, and output folders, for every command that runs jobs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from scarpwatch.limits import MAX_AOI_BYTES
from scarpwatch.options import JobOptions


def _option(field: str) -> Any:
    return typer.Option(help=JobOptions.model_fields[field].description, show_default=False)


Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Images or scenes.")]
Out = Annotated[Path, typer.Option(help="Each file's products go to a folder in here.")]
ModelName = Annotated[str, _option("model")]
Confidence = Annotated[float | None, _option("confidence")]
Bands = Annotated[str | None, _option("bands")]
PixelSize = Annotated[float | None, _option("pixel_size")]
Aoi = Annotated[str | None, typer.Option(help="GeoJSON polygons to analyse: a file, or the text.")]
TileSize = Annotated[int | None, _option("tile_size")]
TileOverlap = Annotated[float | None, _option("tile_overlap")]
Heatmap = Annotated[bool, _option("heatmap")]
AcquiredAt = Annotated[str | None, _option("acquired_at")]
CloudMask = Annotated[
    Path | None, typer.Option(help="One-band image; pixels other than 0 are not analysed.")
]
Site = Annotated[str | None, _option("site")]
Dem = Annotated[
    Path | None, typer.Option(help="Elevation GeoTIFF; adds slope, aspect and elevation drop.")
]
Assets = Annotated[
    Path | None, typer.Option(help="GeoJSON of roads, villages and so on; adds the nearest one.")
]


def read_aoi(flag: str | None) -> str | bytes | None:
    if flag is None or flag.lstrip().startswith("{"):
        return flag
    with Path(flag).open("rb") as file:
        return file.read(MAX_AOI_BYTES + 1)  # enough to be refused


def output_folders(files: Sequence[Path], out: Path) -> list[Path]:
    """OUT/STEM for each file. A repeated stem gets -2, -3 and so on, so no result is lost."""
    stems = [file.stem if file.stem.strip(".") else "image" for file in files]
    reserved = {stem.casefold() for stem in stems}
    taken: set[str] = set()
    folders = []
    for stem in stems:
        name, copy = stem, 1
        while name.casefold() in taken or (copy > 1 and name.casefold() in reserved):
            copy += 1
            name = f"{stem}-{copy}"
        taken.add(name.casefold())
        folders.append(out / name)
    return folders
