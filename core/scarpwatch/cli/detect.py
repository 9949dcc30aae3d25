"""`scarpwatch detect`: jobs without a server."""

import typer

from scarpwatch.cli import flags
from scarpwatch.cli.console import report_fault, report_result, showing_progress
from scarpwatch.errors import ScarpwatchError
from scarpwatch.models.store import ModelStore
from scarpwatch.options import DEFAULT_MODEL, parse_options
from scarpwatch.settings import load_settings


def detect(
    files: flags.Files,
    out: flags.Out,
    model: flags.ModelName = DEFAULT_MODEL,
    confidence: flags.Confidence = None,
    bands: flags.Bands = None,
    pixel_size: flags.PixelSize = None,
    aoi: flags.Aoi = None,
    cloud_mask: flags.CloudMask = None,
    tile_size: flags.TileSize = None,
    tile_overlap: flags.TileOverlap = None,
    heatmap: flags.Heatmap = True,
    acquired_at: flags.AcquiredAt = None,
) -> None:
    """Find landslides in files, with no server."""
    from scarpwatch.models.runtime import Model
    from scarpwatch.pipeline import detect_file

    options = parse_options(
        model=model,
        confidence=confidence,
        bands=bands,
        pixel_size=pixel_size,
        aoi=flags.read_aoi(aoi),
        tile_size=tile_size,
        tile_overlap=tile_overlap,
        heatmap=heatmap,
        acquired_at=acquired_at,
    )
    settings = load_settings()
    loaded = Model(ModelStore(settings.model_store).find(model), settings.device)
    failed = False
    for file, folder in zip(files, flags.output_folders(files, out), strict=True):
        try:
            with showing_progress(file.name) as progress:
                result = detect_file(
                    file, folder, options, loaded, cloud_mask=cloud_mask, progress=progress
                )
        except (ScarpwatchError, OSError) as error:
            report_fault(f"{file}: {error}")
            failed = True
            continue
        report_result(file, folder, len(result.detections), result.warnings)
    if failed:
        raise typer.Exit(1)
