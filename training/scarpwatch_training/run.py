"""Setting up a run: from nothing, from an earlier model, or from its own last checkpoint."""

import ctypes
import platform
from pathlib import Path

import cv2
import torch
from safetensors.torch import load

from scarpwatch.errors import DatasetError, DeviceError, TrainingError
from scarpwatch.models.manifest import Manifest, TrainingData
from scarpwatch.models.store import ModelStore
from scarpwatch_training.batches import BatchSampler
from scarpwatch_training.chips import load_chips
from scarpwatch_training.config import TrainingConfig
from scarpwatch_training.networks import Network, build_network
from scarpwatch_training.run_folder import RunFolder, RunRecord, write_whole
from scarpwatch_training.trainer import Trainer


def prepare_run(config: TrainingConfig, out: Path, store: ModelStore, device: str) -> Trainer:
    folder = RunFolder(out)
    resuming = folder.checkpoint.exists()
    chosen_device = _choose_device(device)
    _tune_process()
    torch.manual_seed(config.seed)
    if resuming:
        record = folder.read_record()
        _check_same_run(config, record, out)
        network = build_network(record.network)
    else:
        network, record = _start(config, store)
    if config.init is not None:
        network.prepare_fine_tuning()

    training = [load_chips(each, "train", record.scale) for each in config.sets]
    if not any(len(chip.boxes) for chips in training for chip in chips):
        raise DatasetError("No training mask marks a landslide. Landslide pixels must not be 0.")
    validation = [
        (load_chips(each, "val", record.scale), each.weight)
        for each in config.sets
        if (each.path / "val").is_dir()
    ]
    for each, chips in zip(config.sets, training, strict=True):
        data = TrainingData(name=each.path.name, pixel_size_m=each.pixel_size_m, images=len(chips))
        if data not in record.training_data:
            record.training_data.append(data)

    weights = [each.weight for each in config.sets]
    trainer = Trainer(
        network,
        record,
        BatchSampler(list(zip(training, weights, strict=True)), config.crop, config.seed),
        BatchSampler(validation, config.crop, seed=0) if validation else None,
        folder,
        chosen_device,
    )
    if resuming:
        trainer.resume()
    else:
        out.mkdir(parents=True, exist_ok=True)
        text = record.model_dump_json(indent=2)
        write_whole(folder.record, lambda path: path.write_text(text, "utf-8"))
    return trainer


def _start(config: TrainingConfig, store: ModelStore) -> tuple[Network, RunRecord]:
    if config.init is None:
        network = build_network(config.network)
        credit = network.load_pretrained() if config.pretrained else None
        return network, RunRecord(
            config=config,
            network=config.network,
            scale=network.scale,
            training_data=[],
            started_from=[credit] if credit else [],
        )
    earlier: RunRecord | Manifest
    if (run := RunFolder(Path(config.init))).record.exists():
        earlier, weights, lineage = run.read_record(), run.read_weights(), []
    else:
        bundle = store.find(config.init)
        earlier, weights, lineage = bundle.manifest, bundle.read_weights(), [bundle.reference]
    network = build_network(earlier.network)
    network.load_state_dict(load(weights))
    return network, RunRecord(
        config=config,
        network=earlier.network,
        scale=earlier.scale,
        training_data=list(earlier.training_data),
        started_from=[*earlier.started_from, *lineage],
    )


def _check_same_run(config: TrainingConfig, record: RunRecord, out: Path) -> None:
    """A new budget is taken; any other change would make the record untrue."""
    changed = [
        name
        for name, value in config
        if name not in {"minutes", "epochs"} and value != getattr(record.config, name)
    ]
    if changed:
        raise TrainingError(
            f"{out} holds a run with other settings ({', '.join(changed)}). Repeat its command "
            f"to resume it, or use a new --out with --init {out}."
        )
    record.config = config


def _choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise DeviceError("SCARPWATCH_DEVICE is cuda, but PyTorch finds no usable GPU.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def _tune_process() -> None:
    cv2.setNumThreads(1)  # batches are already drawn in parallel
    if platform.libc_ver()[0] == "glibc":
        # glibc hands large tensors back to the kernel after every step, which costs a third of
        # a CPU run's time. These are M_TRIM_THRESHOLD and M_MMAP_MAX.
        libc = ctypes.CDLL(None)
        libc.mallopt(-1, 2**31 - 1)
        libc.mallopt(-4, 0)
