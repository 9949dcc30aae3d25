"""Choosing a model's default confidence on validation data."""

import numpy as np

from scarpwatch.errors import DatasetError
from scarpwatch.evaluation.observe import Observation
from scarpwatch.evaluation.scores import background_alarm_rate, match_boxes

CANDIDATES = [percent / 100 for percent in range(5, 96)]
MAX_ALARM_RATE = 0.05
ENOUGH_BACKGROUND = 20
F1_TOLERANCE = 0.02


def choose_confidence(sets: list[list[Observation]]) -> float:
    """The lowest confidence whose F1 is near the best, within a budget of false alarms.

    A missed landslide costs more than a false one, so near-ties go to recall. Each set counts
    equally, however many landslides it has.
    """
    matches = [match_boxes(each) for each in sets if any(image.truths for image in each)]
    if not matches:
        raise DatasetError("No `val` mask marks a landslide. Give --confidence yourself.")
    background = [image for each in sets for image in each if not image.truths]
    allowed = [
        confidence
        for confidence in CANDIDATES
        if len(background) < ENOUGH_BACKGROUND
        or (background_alarm_rate(background, confidence) or 0) <= MAX_ALARM_RATE
    ] or CANDIDATES[-1:]
    f1 = np.array([np.mean([each.f1(level) or 0 for each in matches]) for level in allowed])
    return allowed[int(np.argmax(f1 >= f1.max() - F1_TOLERANCE))]
