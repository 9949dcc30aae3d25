"""`result.json`."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from scarpwatch.options import JobOptions

Change = Literal["new", "grown", "unchanged", "unknown"]


class ModelUsed(BaseModel):
    name: str
    version: str
    sha256: str
    provider: str
    precision: Literal["float32", "int8"] = "float32"


class ImageFacts(BaseModel):
    width: int
    height: int
    crs: str | None
    pixel_size_m: float | None = Field(description="Null where it is unknown.")
    assumed_pixel_size_m: float | None = Field(description="Set only where the size is unknown.")
    position: Literal["exact", "approximate"] | None
    bbox: tuple[float, float, float, float] | None = Field(
        description="West, south, east, north in WGS 84. West > east across the antimeridian."
    )
    bands: tuple[int, int, int] = Field(description="The bands read as red, green and blue.")
    sha256: str


class BaselineUsed(BaseModel):
    image_sha256: str
    acquired_at: datetime | None


class Detection(BaseModel):
    id: int
    score: float | None = Field(description="Null only for one that a person drew.")
    bbox_px: tuple[int, int, int, int]
    outline_px: dict[str, Any]
    outline_kind: Literal["mask", "box"]
    area_m2: float | None
    length_m: float | None
    width_m: float | None
    centroid_px: tuple[float, float]
    centroid: tuple[float, float] | None = Field(description="Longitude, latitude in WGS 84.")
    truncated: bool
    change: Change | None = Field(default=None, description="Null without a baseline.")
    area_change_m2: float | None = None
    baseline_id: int | None = Field(default=None, description="Its id in the baseline.")
    site_id: int | None = Field(default=None, description="Its id in every pass of the site.")
    slope_deg: float | None = None
    aspect_deg: float | None = Field(default=None, description="Downhill, clockwise from north.")
    elevation_drop_m: float | None = None
    nearest_asset: str | None = None
    asset_distance_m: float | None = None


class Result(BaseModel):
    schema_version: Literal[1] = 1
    model: ModelUsed
    image: ImageFacts
    options: JobOptions
    baseline: BaselineUsed | None = None
    analysed_fraction: float
    warnings: list[str]
    detections: list[Detection]
