"""What a training run is asked to do."""

from pathlib import Path

from pydantic import BaseModel, Field


class TrainingSet(BaseModel, frozen=True):
    path: Path
    pixel_size_m: float = Field(gt=0, allow_inf_nan=False)
    weight: float = Field(default=1.0, gt=0, allow_inf_nan=False)


class TrainingConfig(BaseModel, frozen=True):
    sets: tuple[TrainingSet, ...] = Field(min_length=1)
    network: str = "scarpnet"
    init: str | None = None
    pretrained: bool = True
    minutes: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    epochs: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    batch_size: int = Field(default=16, ge=2)
    crop: int = Field(default=256, ge=64, multiple_of=32)
    learning_rate: float = Field(default=0.002, gt=0, allow_inf_nan=False)
    weight_decay: float = Field(default=0.05, ge=0)
    seed: int = Field(default=0, ge=0)
