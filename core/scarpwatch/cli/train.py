"""`scarpwatch train` and `scarpwatch export`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from scarpwatch.cli import flags
from scarpwatch.cli.console import out as console
from scarpwatch.cli.console import showing_progress
from scarpwatch.errors import DatasetError, InvalidOptionError, TrainingError
from scarpwatch.models.store import Bundle, ModelStore
from scarpwatch.options import describe_invalid, parse_options
from scarpwatch.settings import load_settings

DEFAULT_MINUTES = 30


def train(
    sets: Annotated[
        list[str],
        typer.Argument(
            metavar="SET:PIXEL_SIZE[:WEIGHT]...",
            help="Folders with train/ and val/, each with its pixel size in metres and, "
            "optionally, how often it is drawn: data/valley:0.8:3",
        ),
    ],
    out: Annotated[Path, typer.Option(help="The run's folder. Repeat the command to resume.")],
    network: Annotated[str, typer.Option(help="The architecture, without --init.")] = "scarpnet",
    init: Annotated[
        str | None, typer.Option(help="Start from a model's name, a bundle or an earlier run.")
    ] = None,
    pretrained: Annotated[
        bool, typer.Option(help="Without --init, start from ImageNet weights (a download).")
    ] = True,
    minutes: Annotated[
        float | None, typer.Option(help=f"Time budget. Default: {DEFAULT_MINUTES}.")
    ] = None,
    epochs: Annotated[float | None, typer.Option(help="Epoch budget; repeatable by seed.")] = None,
    batch_size: int = 16,
    crop: Annotated[int, typer.Option(help="Side of a training crop, in pixels.")] = 256,
    learning_rate: float = 0.002,
    seed: int = 0,
) -> None:
    """Train a network on labelled images."""
    with _needing_train_extra():
        from scarpwatch_training.config import TrainingConfig
        from scarpwatch_training.run import prepare_run

    try:
        config = TrainingConfig(
            sets=tuple(_parse_set(text) for text in sets),
            network=network,
            init=init,
            pretrained=pretrained,
            minutes=DEFAULT_MINUTES if minutes is None and epochs is None else minutes,
            epochs=epochs,
            batch_size=batch_size,
            crop=crop,
            learning_rate=learning_rate,
            seed=seed,
        )
    except ValidationError as error:
        raise InvalidOptionError(describe_invalid(error)) from error
    settings = load_settings()
    trainer = prepare_run(config, out, ModelStore(settings.model_store), settings.device)
    steps = trainer.record.steps
    console.print(f"{f'Resuming at step {steps}' if steps else 'Training'} on {trainer.device}")
    losses = []
    with showing_progress("Training") as progress:
        for state in trainer.run():
            progress(state.done)
            losses.append(state.loss)
            if state.saved:
                checked = f", val {state.validation_loss:.3f}" if state.validation_loss else ""
                console.print(
                    f"{state.done:4.0%}  step {state.steps}, {state.seconds / 60:.1f} min: "
                    f"loss {sum(losses) / len(losses):.3f}{checked}"
                )
                losses.clear()
    console.print(f"Finished. Next: scarpwatch export {out} --name NAME")


def export(
    run: Annotated[Path, typer.Argument(help="A folder from `scarpwatch train`.")],
    name: Annotated[str, typer.Option(help="The name that jobs will ask for.")],
    version: str = "1",
    out: Annotated[
        Path | None, typer.Option(help="Writes OUT/NAME/VERSION. Default: SCARPWATCH_MODEL_STORE.")
    ] = None,
    confidence: flags.Confidence = None,
) -> None:
    """Write a run as a bundle, checked against PyTorch, with its confidence chosen on val."""
    with _needing_train_extra():
        from scarpwatch_training.export import export_run

    parse_options(confidence=confidence)
    choose = partial(_confidence_on_val, run) if confidence is None else lambda _: confidence
    bundle = export_run(run, out or load_settings().model_store, name, version, choose)
    console.print(
        f"{bundle.reference} is in {bundle.path}, "
        f"with a default confidence of {bundle.manifest.default_confidence:g}"
    )


def _confidence_on_val(run: Path, bundle: Bundle) -> float:
    from scarpwatch.evaluation.observe import observe_split
    from scarpwatch.evaluation.threshold import choose_confidence
    from scarpwatch.models.runtime import Model
    from scarpwatch_training.run_folder import RunFolder

    model = Model(bundle, load_settings().device)
    observed = []
    for each in RunFolder(run).read_record().config.sets:
        if (each.path / "val").is_dir():
            with showing_progress(f"Scoring {each.path.name}/val") as progress:
                options = parse_options(pixel_size=each.pixel_size_m)
                observed.append(observe_split(each.path / "val", model, options, progress))
    if not observed:
        raise DatasetError("No set of this run has a val/ folder here. Give --confidence yourself.")
    return choose_confidence(observed)


def _parse_set(text: str) -> dict[str, object]:
    match = re.fullmatch(r"(.+?):([0-9.]+)(?::([0-9.]+))?", text)
    if match is None:
        raise InvalidOptionError(f"Give the set's pixel size in metres after a colon: {text}:0.8")
    path = Path(match[1]).expanduser().resolve()
    return {"path": path, "pixel_size_m": match[2], "weight": match[3] or 1}


@contextmanager
def _needing_train_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise TrainingError(
            f"{error.name} is not installed. In a clone, run: pip install '.[train]'"
        ) from error
