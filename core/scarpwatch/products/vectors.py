"""The inventory for a GIS: GeoJSON, GeoPackage, zipped Shapefile and CSV."""

import csv
import json
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from pyogrio.raw import write
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry

from scarpwatch.detection.outlines import polygons_of
from scarpwatch.imagery.georeference import Georeference
from scarpwatch.products.result import Detection

# Names fit a Shapefile's ten characters, so that every format has the same columns.
COLUMNS = {
    "id": np.int32,
    "score": np.float64,
    "area_m2": np.float64,
    "length_m": np.float64,
    "width_m": np.float64,
    "longitude": np.float64,
    "latitude": np.float64,
    "outline": object,
    "truncated": np.bool_,
    "position": object,
}
WORLD = shapely.box(-180, -90, 180, 90)


def write_vectors(
    folder: Path,
    detections: list[Detection],
    outlines_px: list[BaseGeometry],
    footprint_px: BaseGeometry,
    georeference: Georeference,
) -> None:
    placement = georeference.placement
    rows = [_row(detection, georeference.position) for detection in detections]
    outlines = np.array(outlines_px, object)
    _write_csv(folder / "detections.csv", rows)
    _write_geojson(folder / "detections.geojson", rows, in_lonlat(outlines, georeference))

    columns: dict[str, NDArray[Any]] = {
        name: np.array([row[name] for row in rows], dtype) for name, dtype in COLUMNS.items()
    }
    projected = shapely.transform(outlines, placement.to_crs)
    footprint = shapely.transform(np.array([footprint_px.segmentize(256)]), placement.to_crs)
    crs = placement.crs.to_wkt()
    # Version 1.2 opens without a warning in the older GDAL that many desktops have.
    package = {"driver": "GPKG", "crs": crs, "dataset_options": {"VERSION": "1.2"}}
    _write_layer(folder / "detections.gpkg", projected, columns, layer="detections", **package)
    _write_layer(folder / "detections.gpkg", footprint, {}, layer="footprint", **package)
    with (
        tempfile.TemporaryDirectory() as scratch,
        zipfile.ZipFile(folder / "detections.shp.zip", "w", zipfile.ZIP_DEFLATED) as zipped,
    ):
        _write_layer(Path(scratch) / "detections.shp", projected, columns, crs=crs)
        for part in sorted(Path(scratch).iterdir()):
            zipped.writestr(zipfile.ZipInfo(part.name), part.read_bytes(), zipfile.ZIP_DEFLATED, 1)


def in_lonlat(outlines_px: NDArray[Any], georeference: Georeference) -> NDArray[Any]:
    """As RFC 7946 asks: cut at the antimeridian, with outer rings anticlockwise."""
    outlines = shapely.transform(outlines_px, lambda xy: georeference.to_lonlat(xy).round(9))
    outlines = shapely.make_valid(outlines, method="structure", keep_collapsed=False)
    beyond = ~shapely.covers(WORLD, outlines)
    outlines[beyond] = [
        polygons_of(shapely.union_all([translate(each, turn) & WORLD for turn in (-360, 0, 360)]))
        for each in outlines[beyond]
    ]
    return np.asarray(shapely.orient_polygons(outlines))


def _row(detection: Detection, position: str) -> dict[str, Any]:
    longitude, latitude = detection.centroid or (None, None)
    derived = {
        "longitude": longitude,
        "latitude": latitude,
        "outline": detection.outline_kind,
        "position": position,
    }
    return {
        name: derived[name] if name in derived else getattr(detection, name) for name in COLUMNS
    }


def _write_csv(path: Path, rows: list[dict[str, Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(COLUMNS))
        writer.writeheader()
        writer.writerows(rows)


def _write_geojson(path: Path, rows: list[dict[str, Any]], outlines: NDArray[Any]) -> None:
    features = ",\n".join(
        f'{{"type":"Feature","id":{row["id"]},"properties":{json.dumps(row)},"geometry":{shape}}}'
        for row, shape in zip(rows, shapely.to_geojson(outlines), strict=True)
    )
    path.write_text(f'{{"type":"FeatureCollection","features":[\n{features}\n]}}\n', "utf-8")


def _write_layer(
    path: Path, shapes: NDArray[Any], columns: dict[str, NDArray[Any]], **how: Any
) -> None:
    write(
        str(path),
        shapely.to_wkb(shapes),
        list(columns.values()),
        list(columns),
        geometry_type="MultiPolygon",
        promote_to_multi=True,
        **how,
    )
