"""A cloud mask that the user supplies, brought onto the scene's grid."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT
from rasterio.warp import transform_bounds

from scarpwatch.errors import InvalidOptionError, ScarpwatchError
from scarpwatch.imagery.georeference import Placement
from scarpwatch.imagery.raster import gdal_environment, open_raster, reporting_damage


@contextmanager
def open_cloud_mask(
    path: Path, scene: DatasetReader, placement: Placement | None
) -> Iterator[DatasetReader]:
    """A georeferenced mask may be on any grid. Any other must match the scene pixel for pixel."""
    with ExitStack() as stack:
        try:
            with gdal_environment(), reporting_damage():
                mask = stack.enter_context(open_raster(path))
                if mask.count != 1:
                    raise InvalidOptionError(f"It has {mask.count} bands, but must have one.")
                if mask.crs and placement and not placement.approximate:
                    mask = stack.enter_context(_warped(mask, scene, placement))
            if mask.shape != scene.shape:
                raise InvalidOptionError(
                    f"It is {mask.width} x {mask.height} px and the image is {scene.width} x "
                    f"{scene.height} px. Make them equal, or georeference both."
                )
        except ScarpwatchError as error:
            raise InvalidOptionError(f"cloud_mask: {error}") from error
        yield mask


def _warped(mask: DatasetReader, scene: DatasetReader, placement: Placement) -> WarpedVRT:
    x0, y0, x1, y1 = transform_bounds(mask.crs, placement.profile["crs"], *mask.bounds)
    xs, ys = sorted(scene.bounds[::2]), sorted(scene.bounds[1::2])
    if max(x0, x1) <= xs[0] or min(x0, x1) >= xs[1] or max(y0, y1) <= ys[0] or min(y0, y1) >= ys[1]:
        raise InvalidOptionError("It does not overlap the scene.")
    # With the mask's own nodata, ground that it does not cover would count as cloud.
    return WarpedVRT(
        mask, width=scene.width, height=scene.height, src_nodata=None, nodata=0, **placement.profile
    )
