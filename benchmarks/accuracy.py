"""python -m benchmarks.accuracy DATA [--model NAME] [--split val] [--float32]

The accuracy table of a model card, from the same code as `scarpwatch evaluate`.
"""

import argparse
from pathlib import Path

from scarpwatch.evaluation.observe import observe_split
from scarpwatch.evaluation.scores import background_alarm_rate, match_boxes, score
from scarpwatch.models.runtime import Model
from scarpwatch.models.store import ModelStore
from scarpwatch.options import DEFAULT_MODEL, JobOptions

SETS = [
    ("bijie", 0.8),
    ("bijie", None),
    ("bijie_scenes", 0.8),
    ("landslide4sense", 10.0),
    ("landslide4sense", None),
    ("jiuzhaigou", None),
]
COLUMNS = {
    "box AP50": "box_ap50",
    "box AP50-95": "box_ap50_95",
    "mask AP50": "mask_ap50",
    "mask AP50-95": "mask_ap50_95",
    "precision": "precision",
    "recall": "recall",
    "pixel F1": "pixel_f1",
    "background alarms": "background_alarm_rate",
}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--split", default="test")
    parser.add_argument("--float32", action="store_true", help="not the int8 graph")
    arguments = parser.parse_args()
    bundle = ModelStore().find(arguments.model)
    model = Model(bundle, int8=False) if arguments.float32 else Model(bundle)
    notes = []
    print("| set | pixel size |", " | ".join(COLUMNS), "|\n" + "| --- " * (len(COLUMNS) + 2) + "|")
    for name, size in SETS:
        split = f"{name}/{'val' if name == 'jiuzhaigou' else arguments.split}"
        seen = observe_split(arguments.data / split, model, JobOptions(pixel_size=size))
        scores = score(seen, model.manifest.default_confidence).model_dump()
        if name == "bijie_scenes":
            scores["background_alarm_rate"] = None  # it is a rate for chips
        cells = [
            "-" if scores[key] is None else f"{100 * scores[key]:.1f}" for key in COLUMNS.values()
        ]
        given = f"{size:g} m" if size else "not given"
        print(f"| `{split}` | {given} |", " | ".join(cells), "|", flush=True)
        if (name, size) == SETS[0]:
            matches = match_boxes(seen)
            enough = matches.scores[matches.hits.cumsum() >= 0.8 * matches.landslides]
            rate = f"{background_alarm_rate(seen, enough[0]):.1%}" if len(enough) else "not reached"
            notes.append(f"Background alarms on `{split}` at 80% recall: {rate}")
    print("", *notes, sep="\n")


main()
