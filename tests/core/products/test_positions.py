"""Positions and areas, against PROJ's own answers."""

import json

import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC

from tests.core.ground import SCARS, UTM, assert_finds, draw, outlines, run, save

GEOD = pyproj.Geod(ellps="WGS84")
GRIDS = {
    "utm": ("EPSG:32648", UTM["transform"]),
    "degrees": ("EPSG:4326", Affine(1e-5, 0, 10, 0, -1e-5, 60)),
    "feet": ("EPSG:2229", Affine(3, 0, 6_500_000, 0, -3, 1_900_000)),
    "cgcs2000": ("EPSG:4544", Affine(1, 0, 520_000, 0, -1, 3_020_000)),
    "cgcs2000 degrees": ("EPSG:4490", Affine(1e-5, 0, 105, 0, -1e-5, 27)),
    "web mercator": ("EPSG:3857", Affine(1.2, 0, 11_700_000, 0, -1.2, 3_500_000)),
    "rotated": ("EPSG:32648", UTM["transform"] @ Affine.rotation(33)),
    "south-up": ("EPSG:32748", Affine(1, 0, 520_000, 0, 1, 7_000_000)),
    "oblong": ("EPSG:32648", UTM["transform"] @ Affine.scale(1, 2.5)),
    "east of 180": ("EPSG:4326", Affine(1e-5, 0, 250, 0, -1e-5, 40)),
}


def features(tmp_path):
    return json.loads((tmp_path / "out" / "detections.geojson").read_text())["features"]


@pytest.mark.parametrize(("crs", "grid"), GRIDS.values(), ids=GRIDS)
def test_grids(tmp_path, crs, grid):
    result = run(save(tmp_path / "a", draw(), crs=crs, transform=grid))
    assert_finds(result, within=5)
    assert (result.image.crs, result.image.position) == (crs, "exact")
    to_lonlat = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform
    with rasterio.open(tmp_path / "out" / "heatmap.tif") as heatmap:
        assert heatmap.transform == grid
        heat = heatmap.read(1)
    for found, outline, feature in zip(
        result.detections, outlines(result), features(tmp_path), strict=True
    ):
        shape = shapely.geometry.shape(feature["geometry"])
        expected = to_lonlat(*grid @ outline.centroid.coords[0])
        assert GEOD.inv(*expected, *shape.centroid.coords[0])[2] < 0.05
        assert GEOD.inv(*expected, *found.centroid)[2] < 0.05
        assert shapely.box(*result.image.bbox).contains(shape)
        # Positive, so the ring is anticlockwise.
        assert GEOD.geometry_area_perimeter(shape)[0] == pytest.approx(found.area_m2, rel=1e-4)
        assert heat[int(outline.centroid.y), int(outline.centroid.x)] > 85


def test_length_and_width_are_on_the_ground(tmp_path):
    crs, grid = GRIDS["oblong"]
    result = run(save(tmp_path / "a", draw(SCARS[:1]), crs=crs, transform=grid))
    (found,) = result.detections
    assert (found.length_m, found.width_m) == pytest.approx((150, 100), abs=4)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:32760", "EPSG:3857"])
def test_antimeridian(tmp_path, crs):
    x, y = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(180, -17)
    size = 1e-5 if crs == "EPSG:4326" else 1
    path = save(
        tmp_path / "a", draw(), crs=crs, transform=Affine(size, 0, x - 110 * size, 0, -size, y)
    )
    both_sides = shapely.box(179, -18, 180, -16) | shapely.box(-180, -18, -179, -16)
    result = run(path, aoi=shapely.to_geojson(both_sides))
    assert_finds(result)
    assert result.image.bbox[0] > 179.99 and result.image.bbox[2] < -179.99
    shapes = [shapely.geometry.shape(each["geometry"]) for each in features(tmp_path)]
    assert sorted(shapely.get_num_geometries(shapes)) == [1, 2]
    for shape, found in zip(shapes, result.detections, strict=True):
        assert GEOD.geometry_area_perimeter(shape)[0] == pytest.approx(found.area_m2, rel=1e-3)


def control_points():
    corners = [(0, 0), (500, 0), (0, 380), (500, 380)]
    points = [GroundControlPoint(y, x, 105 + x * 1e-5, 27 - y * 1e-5) for x, y in corners]
    return {"gcps": points, "crs": "EPSG:4326"}


def rpcs():
    one, longitude, latitude, height = np.eye(20)[:4]
    return {
        "rpcs": RPC(
            **{"height_off": 1500, "height_scale": 500, "lat_off": 27, "lat_scale": 0.01},
            **{"long_off": 105, "long_scale": 0.01, "line_off": -0.5, "line_scale": 1000},
            **{"samp_off": -0.5, "samp_scale": 1000},
            line_num_coeff=(-latitude).tolist(),
            line_den_coeff=one.tolist(),
            samp_num_coeff=(longitude + 0.1 * height).tolist(),
            samp_den_coeff=one.tolist(),
        )
    }


@pytest.mark.parametrize("placed", [control_points, rpcs])
def test_approximate_positions(tmp_path, placed):
    path = save(tmp_path / "a", draw(), **placed())
    result = run(path, aoi=shapely.to_geojson(shapely.box(105.002, 26, 106, 28)))
    assert_finds(result, SCARS[1:])
    assert result.detections[0].centroid == pytest.approx((105.0032, 26.9974), abs=1e-5)
    assert result.image.position == features(tmp_path)[0]["properties"]["position"] == "approximate"
    with rasterio.open(tmp_path / "out" / "heatmap.tif") as heatmap:
        assert heatmap.rpcs or heatmap.gcps[0]


def test_the_files_pixel_size_outranks_the_option(tmp_path):
    result = run(save(tmp_path / "a", draw(), **UTM), pixel_size=10)
    assert result.image.pixel_size_m == pytest.approx(1, abs=0.001)
    assert "pixel_size 10 was not used" in result.warnings[0]


@pytest.mark.parametrize(
    ("crs", "position"), [("EPSG:2380", "approximate"), ("EPSG:27700", "exact")]
)
def test_a_datum_with_no_known_shift_is_approximate(tmp_path, crs, position):
    grid = Affine(1, 0, 500_000, 0, -1, 3_000_000 if crs == "EPSG:2380" else 200_000)
    assert run(save(tmp_path / "a", draw(), crs=crs, transform=grid)).image.position == position


def test_a_site_grid_gives_areas_but_no_place(tmp_path):
    site = {"crs": 'LOCAL_CS["site",UNIT["metre",1]]', "transform": Affine.scale(0.5, -0.5)}
    result = run(save(tmp_path / "a", draw(), **site))
    assert (result.image.crs, result.image.pixel_size_m) == (None, 0.5)
