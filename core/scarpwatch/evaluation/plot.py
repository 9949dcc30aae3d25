"""The precision-recall plot."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from scarpwatch.evaluation.scores import Matches


def plot_precision_recall(path: Path, matches: Matches, confidence: float, title: str) -> None:
    hits = matches.hits.cumsum()
    recall = hits / max(matches.landslides, 1)
    precision = hits / np.arange(1, len(hits) + 1)
    figure = Figure(figsize=(5.5, 5), dpi=130, layout="constrained")
    axes = figure.subplots()
    axes.plot(recall, precision, label="boxes at IoU 0.5")
    if kept := matches.counts(confidence)[1]:
        axes.plot(recall[kept - 1], precision[kept - 1], "o", label=f"confidence {confidence:g}")
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, format="png")
