"""`result.json`."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from scarpwatch.options import JobOptions


class ModelUsed(BaseModel):
    name: str
    version: str
    sha256: str
    provider: str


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


class Detection(BaseModel):
    id: int
    score: float
    bbox_px: tuple[int, int, int, int]
    outline_px: dict[str, Any]
    outline_kind: Literal["mask", "box"]
    area_m2: float | None
    length_m: float | None
    width_m: float | None
    centroid_px: tuple[float, float]
    centroid: tuple[float, float] | None = Field(description="Longitude, latitude in WGS 84.")
    truncated: bool


class Result(BaseModel):
    schema_version: Literal[1] = 1
    model: ModelUsed
    image: ImageFacts
    options: JobOptions
    analysed_fraction: float
    warnings: list[str]
    detections: list[Detection]
