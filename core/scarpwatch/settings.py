"""Settings, read from SCARPWATCH_* environment variables."""

from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from scarpwatch.errors import InvalidOptionError

PREFIX = "SCARPWATCH_"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    model_store: Path = Field(
        default_factory=lambda: Path("~/.local/share/scarpwatch/models").expanduser()
    )
    device: Literal["auto", "cpu", "cuda"] = "auto"


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = (f"{PREFIX}{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
        raise InvalidOptionError("; ".join(faults)) from None
