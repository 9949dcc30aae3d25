"""Roads, villages and the like: GeoJSON in, named shapes in longitude and latitude out."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from scarpwatch.errors import InvalidOptionError
from scarpwatch.limits import MAX_ASSETS_BYTES

NAME_PROPERTIES = ("name", "name:en", "name_en", "title", "label", "ref", "名称", "id")
NAME_LENGTH = 200
# Edges are cut this short, so that they keep their course in another projection.
EDGE_DEGREES, EDGE_UNITS = 0.01, 1000.0
MOST_ADDED_POINTS = 1_000_000


@dataclass(frozen=True)
class Assets:
    parts: NDArray[Any]  # single points, lines and polygons, in the file's order
    names: list[str]  # one for each part


def check_assets(data: bytes) -> None:
    parse_assets(data)


def read_assets(path: Path) -> Assets:
    try:
        with path.open("rb") as file:
            return parse_assets(file.read(MAX_ASSETS_BYTES + 1))
    except OSError as error:
        raise _refusal(f"the file cannot be opened: {error.strerror}") from error


def parse_assets(data: bytes) -> Assets:
    if len(data) > MAX_ASSETS_BYTES:
        raise _refusal(f"it is larger than {MAX_ASSETS_BYTES:,} bytes; cut it to the scene's area")
    if not data.strip():
        raise _refusal("the file is empty")
    try:
        document = json.loads(data)
    except UnicodeDecodeError as error:
        raise _refusal("it is not text in UTF-8; export it as GeoJSON in UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise _refusal(f"it is not valid GeoJSON ({str(error)[:100]})") from error
    where, shapes, names = "", [], []
    try:
        features = document["features"] if document["type"] == "FeatureCollection" else [document]
        for number, feature in enumerate(features, 1):
            where = f"feature {number}: "
            found = list(_shapes(feature))
            shapes += found
            names += [_name(feature, number)] * len(found)
    except KeyError as error:
        raise _refusal(f"it is not valid GeoJSON ({where}{error} is missing)") from error
    except (
        ValueError,
        TypeError,
        AttributeError,
        LookupError,
        OverflowError,
        RecursionError,
        shapely.errors.ShapelyError,
    ) as error:
        cause = _printable(str(error)[:100])
        raise _refusal(f"it is not valid GeoJSON ({where}{cause})") from error
    parts, owners = shapely.get_parts(np.array(shapes, object), return_index=True)
    filled = ~shapely.is_empty(parts)
    if not filled.any():
        raise _refusal("it holds no point, line or polygon")
    return Assets(_in_lonlat(parts[filled], _crs(document)), [names[i] for i in owners[filled]])


def _refusal(cause: str) -> InvalidOptionError:
    return InvalidOptionError(f"assets: {cause}.")


def _shapes(node: Any) -> Iterator[shapely.Geometry]:
    if node is None:
        return
    if node["type"] == "Feature":
        yield from _shapes(node.get("geometry"))
    elif node["type"] == "GeometryCollection":
        for member in node["geometries"]:
            yield from _shapes(member)
    elif node["coordinates"]:
        flat = {"type": node["type"], "coordinates": _flat(node["coordinates"])}
        with np.errstate(invalid="ignore"):
            shape = shapely.geometry.shape(flat)
        yield shape


def _flat(coordinates: Any) -> Any:
    """Without heights and measures."""
    if coordinates and not isinstance(coordinates[0], list):
        return coordinates[:2]
    return [_flat(each) for each in coordinates]


def _name(feature: dict[str, Any], number: int) -> str:
    properties = {key.casefold(): value for key, value in (feature.get("properties") or {}).items()}
    for value in (*map(properties.get, NAME_PROPERTIES), feature.get("id")):
        if isinstance(value, str | int | float) and (name := _printable(str(value)[:NAME_LENGTH])):
            return name
    return f"asset {number}"


def _printable(text: str) -> str:
    return " ".join(re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", text).split())


def _crs(document: dict[str, Any]) -> pyproj.CRS:
    """Older GeoJSON names its CRS. Only a code is taken from it, never a link or a file."""
    stated = json.dumps(document.get("crs"))
    if stated == "null" or re.search("CRS:?8[34]", stated):
        return pyproj.CRS.from_epsg(4326)
    code = (
        re.search(r"EPSG.*?(?<![\d.])(\d{4,6})\b", stated, re.IGNORECASE)
        if len(stated) < 500
        else None
    )
    try:
        crs = pyproj.CRS.from_epsg(code[1]) if code else None
    except pyproj.exceptions.CRSError:
        crs = None
    if crs is None or not (crs.is_geographic or crs.is_projected):
        raise _refusal("its `crs` is not a known EPSG code; export it in EPSG:4326")
    return crs


def _in_lonlat(parts: NDArray[Any], crs: pyproj.CRS) -> NDArray[Any]:
    points, owners = shapely.get_coordinates(parts, return_index=True)
    if not (np.abs(points) <= ((360, 90) if crs.is_geographic else 1e9)).all():
        raise _refusal(
            "its coordinates are not longitude then latitude in degrees; export it in EPSG:4326"
        )
    if crs.is_geographic:
        parts = _joined_over_antimeridian(parts, points, owners)
    edge = EDGE_DEGREES if crs.is_geographic else EDGE_UNITS
    lengths = shapely.length(parts)
    # Cutting a polygon's edges also mends it, so one that crosses itself is mended first.
    crossed = ~shapely.is_valid(parts)
    parts[crossed] = shapely.make_valid(parts[crossed], method="structure")
    parts[lengths > 0] = shapely.segmentize(
        parts[lengths > 0], max(edge, lengths.sum() / MOST_ADDED_POINTS)
    )
    points, owners = shapely.get_coordinates(parts, return_index=True)
    to_lonlat = pyproj.Transformer.from_crs(crs, 4326, always_xy=True, force_over=True)
    points = np.column_stack(to_lonlat.transform(*points.T.tolist()))
    if not np.isfinite(points).all():
        raise _refusal(f"its coordinates lie outside its CRS ({crs.name})")
    return np.asarray(shapely.set_coordinates(parts, points))


def _joined_over_antimeridian(
    parts: NDArray[Any], points: NDArray[np.float64], owners: NDArray[np.intp]
) -> NDArray[Any]:
    """A step from 179 to -179 is meant as two degrees, not as a trip round the world."""
    steps = np.abs(np.diff(points[:, 0]))
    jumps = (steps > 180) & (steps < 360) & (np.diff(owners) == 0)
    points[np.isin(owners, owners[1:][jumps]) & (points[:, 0] < 0), 0] += 360
    return np.asarray(shapely.set_coordinates(parts, points))
