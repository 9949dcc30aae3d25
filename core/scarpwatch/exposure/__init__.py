"""What lies near each landslide."""

from scarpwatch.exposure.assets import check_assets

__all__ = ["check_assets"]
