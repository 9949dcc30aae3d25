"""The first draft of a model card, from what the run recorded."""

from pathlib import Path

from scarpwatch.models.manifest import Manifest
from scarpwatch_training.run_folder import RunRecord


def write_card(path: Path, manifest: Manifest, record: RunRecord) -> None:
    config = record.config
    switches = ["optimiser", "augmentation", "multi_scale", "average"]
    if manifest.output != "dense":
        switches += ["box_loss", "see"]
    lines = [
        f"# {manifest.name} {manifest.version}",
        "",
        f"A `{manifest.network}` network that works on RGB at {manifest.scale.pixel_size_m:g} m. "
        f"Its default confidence is {manifest.default_confidence:g}.",
        "",
        "## Training",
        "",
        f"Started from: {', '.join(manifest.started_from) or 'random weights'}.",
        f"The last run took {record.steps:,} steps of {config.batch_size} crops of {config.crop} "
        f"px, at a peak rate of {config.learning_rate:g}, with seed {config.seed}.",
        "",
        "| setting | value |",
        "| --- | --- |",
        *(f"| {name} | {getattr(config, name)} |" for name in switches),
        "",
        "| data | pixel size | images |",
        "| --- | --- | --- |",
        *(f"| {d.name} | {d.pixel_size_m:g} m | {d.images:,} |" for d in manifest.training_data),
        "",
        "Before you share this model, add the credit and terms of that data, and the figures from "
        "`scarpwatch evaluate` on a test split.",
    ]
    path.write_text("\n".join(lines) + "\n", "utf-8")
