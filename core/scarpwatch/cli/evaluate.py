"""`scarpwatch evaluate`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table

from scarpwatch.cli import flags
from scarpwatch.cli.console import err, out, showing_progress
from scarpwatch.models.store import ModelStore
from scarpwatch.options import DEFAULT_MODEL, parse_options
from scarpwatch.settings import load_settings


def evaluate(
    data: Annotated[Path, typer.Argument(help="A split, such as SET/test, or a set for its val.")],
    model: flags.ModelName = DEFAULT_MODEL,
    pixel_size: flags.PixelSize = None,
    bands: flags.Bands = None,
    confidence: flags.Confidence = None,
    plot: Annotated[Path, typer.Option(help="Where the precision-recall plot goes.")] = Path(
        "precision-recall.png"
    ),
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
) -> None:
    """Score a model on labelled images, through the code that serves jobs."""
    from scarpwatch.evaluation.observe import observe_split
    from scarpwatch.evaluation.plot import plot_precision_recall
    from scarpwatch.evaluation.scores import match_boxes, score
    from scarpwatch.models.runtime import Model

    options = parse_options(model=model, pixel_size=pixel_size, bands=bands, confidence=confidence)
    settings = load_settings()
    bundle = ModelStore(settings.model_store).find(model)
    split = data / "val" if (data / "val").is_dir() else data
    with showing_progress("Evaluating") as progress:
        observations = observe_split(split, Model(bundle, settings.device), options, progress)
    scores = score(observations, confidence or bundle.manifest.default_confidence)
    title = f"{bundle.reference} on {'/'.join(split.resolve().parts[-2:])}"
    if as_json:
        print(scores.model_dump_json(indent=2))
    else:
        out.print(title)
        table = Table(show_header=False, box=None)
        for name, value in scores:
            share = isinstance(value, float) and name != "confidence"
            table.add_row(name, f"{value:.1%}" if share else "-" if value is None else str(value))
        out.print(table)
    plot_precision_recall(plot, match_boxes(observations), scores.confidence, title)
    err.print(f"The precision-recall plot is in {plot}")
