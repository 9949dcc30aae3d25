"""One mapping for a whole scene, from a sensor's values to the 8-bit look of the training data.

Units are unknown, so every rule is a ratio. Each acts only as far as the scene differs from
that look, so a picture that was merely saved in more bits changes in brightness alone.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

MEDIAN_LEVEL = 88
DARK_TO_MEDIAN = (0.05, 0.62)  # above: haze, or an untagged offset such as Sentinel-2's
MAX_BRIGHT_TO_MEDIAN = 2.5  # above: linear reflectance, which needs a gamma
COLOUR_TO_GREEN = ([0.72, 1.0, 0.62], [1.15, 1.0, 1.08])  # outside: unequal gains of bands


@dataclass(frozen=True)
class Stretch:
    """level = 255 * ((value - black) / (white - black)) ** gamma, with one pair for each band."""

    black: NDArray[np.float64]
    white: NDArray[np.float64]
    gamma: float = 1.0

    @classmethod
    def linear(cls, white: float) -> "Stretch":
        return cls(np.zeros(3), np.full(3, float(white)))

    def apply(self, bands: NDArray[Any]) -> NDArray[np.uint8]:
        """From (3, H, W) values to (3, H, W) levels."""
        if bands.dtype in (np.uint8, np.uint16):
            return np.stack([self._tables[i].take(band) for i, band in enumerate(bands)])
        return np.stack([self._levels(band, i) for i, band in enumerate(bands)])

    @cached_property
    def _tables(self) -> list[NDArray[np.uint8]]:
        return [self._levels(np.arange(1 << 16), band) for band in range(3)]

    def _levels(self, values: NDArray[Any], band: int) -> NDArray[np.uint8]:
        black, white = float(self.black[band]), float(self.white[band])
        with np.errstate(over="ignore", invalid="ignore"):
            share = np.nan_to_num((values.astype(np.float32) - black) / (white - black))
        return np.asarray(share.clip(0, 1) ** self.gamma * 255 + 0.5, np.uint8)


def fit_stretch(patches: NDArray[np.float64], zero: NDArray[np.float64]) -> Stretch:
    """Fit to valid (N, 3, side, side) patches. `zero` is each band's value for no light."""
    patches = patches - zero[:, None, None]
    pixels = _land(patches).transpose(1, 0, 2, 3).reshape(3, -1)
    dark, median = np.percentile(pixels, [1, 50], axis=1)
    span = median - dark
    if (span <= 0).any():
        return Stretch(zero, zero + np.maximum(median, 1e-6) * 255 / MEDIAN_LEVEL)
    least, most = (span / (1 - ratio) for ratio in DARK_TO_MEDIAN)
    middle = median.clip(least, most)
    black = median - middle

    bright = np.percentile(((pixels - black[:, None]) / middle[:, None]).mean(axis=0), 99)
    gamma = max(np.log(MAX_BRIGHT_TO_MEDIAN) / np.log(max(bright, MAX_BRIGHT_TO_MEDIAN)), 0.45)
    colour = ((middle / middle[1]) ** gamma).clip(*COLOUR_TO_GREEN)
    level = colour / colour.mean() * MEDIAN_LEVEL / 255
    return Stretch(zero + black, zero + black + middle / level ** (1 / gamma), float(gamma))


def _land(patches: NDArray[np.float64]) -> NDArray[np.float64]:
    """Leave out sea and cloud: both are smooth for their brightness, and cloud is far brighter."""
    grey = patches.mean(axis=1)
    brightness = np.maximum(np.median(grey, axis=(1, 2)), 1e-9)
    # A median of steps is blind to a shore or a cloud's edge that crosses the patch.
    texture = np.median(np.abs(grey[:, :, 3:] - grey[:, :, :-3]), axis=(1, 2))
    contrast = texture / brightness
    rough = contrast >= 0.25 * np.percentile(contrast, 93)
    rough &= texture >= 0.2 * np.percentile(texture[rough], 93)
    return np.asarray(patches[rough & (brightness <= 3 * np.percentile(brightness[rough], 25))])
