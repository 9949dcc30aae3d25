"""A detector's architecture, and the name that records it: a baseline plus switches."""

from dataclasses import dataclass
from typing import Self

from scarpwatch.errors import TrainingError

BASELINES = ("yolov8n", "yolov8n-seg", "yolo11n", "yolo11n-seg")
SAFM_LEVELS = {"safm-p3": 0, "safm-p4": 1, "safm-p5": 2}
SWITCHES = (*SAFM_LEVELS, "pconv", "attention")


@dataclass(frozen=True)
class Design:
    eleven: bool  # YOLO11n, else YOLOv8n
    masks: bool
    safm_level: int | None  # the neck's output, finest first, that SAFM follows
    pconv: bool
    attention: bool

    @classmethod
    def parse(cls, name: str) -> Self:
        """From a name such as yolo11n-seg+safm-p3."""
        baseline, *switches = name.split("+")
        if baseline not in BASELINES or not set(switches) <= set(SWITCHES):
            raise TrainingError(
                f"Unknown network {name!r}. Choose from: scarpnet, {', '.join(BASELINES)}. "
                "Only the YOLO networks take --safm, --pconv and --attention."
            )
        return cls(
            eleven=baseline.startswith("yolo11"),
            masks=baseline.endswith("-seg"),
            safm_level=next((SAFM_LEVELS[each] for each in switches if each in SAFM_LEVELS), None),
            pconv="pconv" in switches,
            attention="attention" in switches,
        )
