"""Detection with a model whose output is a pair of maps."""

from functools import partial

import cv2
import numpy as np

from scarpwatch.detection.findings import Findings
from scarpwatch.detection.maps import ANALYSED, PROBABILITY, SCORE, STRIDE, build_maps
from scarpwatch.detection.regions import Evidence, trace_regions
from scarpwatch.imagery.canvas import Canvas
from scarpwatch.imagery.window import Window
from scarpwatch.imagery.working import WorkingImage
from scarpwatch.models.runtime import Model
from scarpwatch.options import JobOptions
from scarpwatch.progress import Progress

OUTLINE_LEVEL = 0.42


def find_dense(
    image: WorkingImage, model: Model, options: JobOptions, progress: Progress
) -> Findings:
    """Outlines do not depend on the confidence, so raising it only ever removes landslides."""
    maps = build_maps(image, model.run, model.batch_size, progress)
    landslides = trace_regions(maps.area, partial(_evidence, maps), STRIDE, options.confidence or 0)
    return Findings(landslides, "mask", maps, STRIDE)


def _evidence(maps: Canvas, window: Window) -> Evidence:
    around = window.grown(1)
    layers = maps.read_extended(around)
    inner = window.within(around).slices
    seen_all_round = cv2.erode(layers[..., ANALYSED], np.ones((3, 3), np.uint8))
    values = layers[inner].astype(np.float32) / 255
    return Evidence(
        values[..., PROBABILITY] - OUTLINE_LEVEL, values[..., SCORE], seen_all_round[inner] == 0
    )
