"""A detector's accuracy on Bijie, with 95% intervals from a bootstrap over the images."""

import argparse
from pathlib import Path

from benchmarks.detectors.bootstrap import resampled_ap50, with_interval
from scarpwatch.evaluation.observe import observe_split
from scarpwatch.evaluation.scores import score
from scarpwatch.models.runtime import Model
from scarpwatch.models.store import ModelStore
from scarpwatch.options import JobOptions

AT_CONFIDENCE = ["precision", "recall", "background_alarm_rate"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path, help="the folder that holds bijie and bijie_scenes")
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    model = Model(ModelStore().find(arguments.model))
    chips, scenes = (
        observe_split(arguments.data / name / arguments.split, model, JobOptions(pixel_size=0.8))
        for name in ("bijie", "bijie_scenes")
    )
    kinds = {"box": "bbox"} | ({"mask": "segm"} if model.manifest.output == "masks" else {})
    columns = [f"{name} AP50" for name in kinds] + ["box AP50-95", *AT_CONFIDENCE]
    print("| images |", " | ".join(columns), "|\n" + "| --- " * (len(columns) + 1) + "|")
    for name, images in {
        "all chips": chips,
        "landslide chips only": [chip for chip in chips if chip.truths],
        "scenes": scenes,
    }.items():
        scores = score(images, model.manifest.default_confidence).model_dump()
        cells = [with_interval(resampled_ap50(images, kind)) for kind in kinds.values()]
        shares = [scores[key] for key in ("box_ap50_95", *AT_CONFIDENCE)]
        cells += ["-" if share is None else f"{100 * share:.1f}" for share in shares]
        print(f"| {name} |", " | ".join(cells), "|")


main()
