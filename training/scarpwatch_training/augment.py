"""Random views of a chip: other places, scales, sensors and light."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from scarpwatch_training.chips import Chip
from scarpwatch_training.config import AugmentationName

Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class Augmentation:
    """Each number is the share of crops that get that treatment."""

    recolour: Callable[[Pixels, Generator], Pixels]
    mosaic: float
    whole: float  # of the crops that are not mosaics
    turned: float  # by any angle, not only by right angles
    far_zoom: float = 0.0
    cloud: float = 0.0
    epoch_of_images: bool = False  # one crop for each image, as the papers count


def draw_view(
    chip: Chip, enlarged: float, width: int, height: int, style: Augmentation, rng: Generator
) -> NDArray[np.float64]:
    """An affine map from the chip to a crop that holds a landslide, or part of one, anywhere."""
    wide = rng.random() < style.far_zoom
    zoom = chip.zoom * enlarged * np.exp(rng.uniform(-1.0, 1.1) if wide else rng.normal(0, 0.25))
    zoom = min(zoom, 4.0)
    # A turned box no longer fits its landslide.
    turned = rng.random() < style.turned and chip.outlined
    angle = rng.uniform(0, 2 * np.pi) if turned else rng.integers(4) * np.pi / 2
    stretch = np.exp(rng.normal(0, 0.08))
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = zoom * rotation @ np.diag([stretch * rng.choice([-1, 1]), 1 / stretch])

    size = np.array([width, height])
    chip_size = np.array(chip.mask.shape[::-1])
    if len(chip.subjects) and rng.random() < 0.9:
        box = chip.subjects[rng.integers(len(chip.subjects))]
        focus = box[:2] + (box[2:] - box[:2]) * rng.uniform(0.3, 0.7, 2)
        target = size * rng.uniform(0.15, 0.85, 2)
    else:
        margin = np.minimum(size / zoom, chip_size) * 0.4
        focus = margin + (chip_size - 2 * margin) * rng.random(2)
        target = size / 2
    return np.column_stack([linear, target - linear @ focus])


def draw_whole_view(chip: Chip, side: int, rng: Generator) -> NDArray[np.float64]:
    """The whole chip fitted to a square crop, as serving also looks at a small image."""
    chip_size = np.array(chip.mask.shape[::-1])
    turn = np.eye(2)[rng.permutation(2)] * rng.choice([-1, 1], 2)
    linear = turn @ np.diag(side / chip_size * rng.uniform(0.95, 1.2, 2))
    target = side * rng.uniform(0.43, 0.57, 2)
    return np.column_stack([linear, target - linear @ chip_size / 2])


def add_cloud(pixels: Pixels, mask: NDArray[np.int32], rng: Generator) -> None:
    """Lay cloud, snow or white fill over a crop, in place. What it hides is no longer labelled."""
    size = mask.shape[::-1]
    field = np.zeros(mask.shape, np.float32)
    for cells, weight in (3, 1.0), (7, 0.5), (17, 0.25), (45, 0.12):
        noise = rng.standard_normal((cells, cells), np.float32)
        field += weight * cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC)
    sharpness = np.exp(rng.uniform(0.3, 2.5))
    cover = ((field - np.quantile(field, rng.uniform(0.6, 0.92))) * sharpness).clip(0, 1)
    shade = rng.uniform(225, 275) - rng.uniform(0, 12) * np.roll(field, 5, axis=0)
    cloud = (shade[..., None] * [rng.uniform(0.94, 1), 0.99, 1]).clip(0, 255)
    pixels[:] = pixels + cover[..., None] * (cloud - pixels)
    mask[cover > 0.7] = 0


def warp(layer: Pixels, view: NDArray[np.float64], width: int, height: int) -> Pixels:
    """Render a view. Ground beyond the chip is its mirror image, labels included."""
    zoom = np.sqrt(abs(np.linalg.det(view[:, :2])))
    if zoom < 0.75:
        # Serving averages when it shrinks; a plain warp would alias.
        layer = np.asarray(cv2.GaussianBlur(layer, (0, 0), 0.3 / zoom))
    return np.asarray(cv2.warpAffine(layer, view, (width, height), borderMode=cv2.BORDER_REFLECT))


def warp_labels(
    chip: Chip, view: NDArray[np.float64], width: int, height: int
) -> NDArray[np.int32]:
    """0 for background. Landslides that touch or overlap set different bits."""
    if chip.layers is None:
        return (warp(chip.mask, view, width, height) > 127).astype(np.int32)
    edges = cv2.BORDER_REFLECT
    layers = cv2.warpAffine(chip.layers, view, (width, height), None, cv2.INTER_NEAREST, edges)
    return layers.astype(np.int32)


def recolour(pixels: Pixels, rng: Generator) -> Pixels:
    """Imitate another sensor, stretch, haze and soil colour."""
    if rng.random() < 0.2:
        return pixels
    strength = 2.0 if rng.random() < 0.3 else 1.0
    image: NDArray[np.floating] = pixels.astype(np.float32) / 255
    if rng.random() < 0.2:
        image = _bleach_soil(image, rng.uniform(0.5, 1.0))
    saturation = np.exp(rng.normal(0, 0.22 * strength))
    mix = saturation * np.eye(3) + (1 - saturation) / 3 + rng.normal(0, 0.02 * strength, (3, 3))
    image = np.asarray(cv2.transform(image, mix / mix.sum(axis=1, keepdims=True) ** 0.5))

    mean = float(image.mean())
    if rng.random() < 0.2:
        low, high = np.percentile(image[::4, ::4], [1, 99.5])
        gain = min(rng.uniform(0.7, 1.15) / max(high - low, 1e-3), 3.0)
        image = (image - float(low)) * float(gain) + rng.uniform(0, 0.1)
    else:
        contrast, brightness = np.exp(rng.normal(0, [0.16 * strength, 0.13 * strength]))
        image = ((image - mean) * float(contrast) + mean) * float(brightness)
    if rng.random() < 0.15:
        image = np.asarray(cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.3)))
    if rng.random() < 0.1:
        image += rng.standard_normal(image.shape, np.float32) * rng.uniform(0.005, 0.03)
    curve = np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.12 * strength)) * 255
    levels = (image.clip(0, 1) * 255 + 0.5).astype(np.uint8)
    return np.asarray(cv2.LUT(levels, curve.round().astype(np.uint8)))


def relight(pixels: Pixels, rng: Generator) -> Pixels:
    """A mild change of brightness, contrast and saturation."""
    saturation, contrast, brightness = np.exp(rng.normal(0, [0.12, 0.1, 0.1]))
    mix = saturation * np.eye(3) + (1 - saturation) / 3 + rng.normal(0, 0.008, (3, 3))
    lift = np.full(3, (1 - contrast) * np.mean(cv2.mean(pixels)[:3]))
    return np.asarray(cv2.transform(pixels, brightness * np.column_stack([contrast * mix, lift])))


def degrade(pixels: Pixels, rng: Generator) -> Pixels:
    """The MPES-YOLO paper's changes: brightness, contrast, blur and noise."""
    pixels = relight(pixels, rng)
    if rng.random() < 0.25:
        pixels = np.asarray(cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.5, 2.0)))
    if rng.random() < 0.25:
        noise = rng.standard_normal(pixels.shape, np.float32) * rng.uniform(2, 12)
        pixels = (pixels + noise).clip(0, 255).astype(np.uint8)
    return pixels


def _bleach_soil(image: NDArray[np.floating], amount: float) -> NDArray[np.float32]:
    """Turn brown ground into pale rock. It goes by colour, so it cannot leak the labels."""
    red, green = image[..., :1], image[..., 1:2]
    soil = ((red - green) * 20 + 0.3).clip(0, 1) * amount
    return np.asarray(image + soil * (red * 1.25 - image), np.float32)


AUGMENTATIONS: dict[AugmentationName, Augmentation] = {
    "wide": Augmentation(recolour, mosaic=0.62, whole=0.65, turned=0.5, far_zoom=0.15, cloud=0.04),
    "light": Augmentation(relight, mosaic=0.2, whole=0.55, turned=0.5, far_zoom=0.1),
    "mosaic": Augmentation(relight, mosaic=0.9, whole=1.0, turned=0.0, epoch_of_images=True),
    "photometric": Augmentation(degrade, mosaic=0.0, whole=0.5, turned=1.0, epoch_of_images=True),
}
