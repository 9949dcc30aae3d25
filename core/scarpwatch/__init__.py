"""Landslide detection for satellite and aerial imagery."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scarpwatch.client import Client

__all__ = ["Client"]


def __getattr__(name: str) -> object:
    # Lazy, so that detection and training load no HTTP library.
    if name == "Client":
        from scarpwatch.client import Client

        return Client
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
