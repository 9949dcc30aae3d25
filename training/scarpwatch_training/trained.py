"""An earlier model, to start from or to learn from."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from safetensors.torch import load

from scarpwatch.models.manifest import Manifest
from scarpwatch.models.store import ModelStore
from scarpwatch_training.networks import Network, build_network
from scarpwatch_training.run_folder import RunFolder, RunRecord


@dataclass(frozen=True)
class Trained:
    facts: RunRecord | Manifest
    lineage: list[str]  # all that its weights come from
    read_weights: Callable[[], bytes]

    def load(self) -> Network:
        network = build_network(self.facts.network)
        network.load_state_dict(load(self.read_weights()))
        return network


def find_trained(reference: str, store: ModelStore) -> Trained:
    """From a run's folder, a bundle's folder or a model's name."""
    if (run := RunFolder(Path(reference))).record.exists():
        record = run.read_record()
        return Trained(record, record.started_from, run.read_weights)
    bundle = store.find(reference)
    lineage = [*bundle.manifest.started_from, bundle.reference]
    return Trained(bundle.manifest, lineage, bundle.read_weights)
