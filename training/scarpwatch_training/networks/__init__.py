"""The networks that can be trained, by name."""

from collections.abc import Callable

from scarpwatch.errors import TrainingError
from scarpwatch_training.networks.base import Network
from scarpwatch_training.networks.scarpnet import ScarpNet

__all__ = ["NETWORKS", "Network", "build_network"]

NETWORKS: dict[str, Callable[[], Network]] = {"scarpnet": ScarpNet}


def build_network(name: str) -> Network:
    if name not in NETWORKS:
        raise TrainingError(f"Unknown network {name!r}. Choose from: {', '.join(NETWORKS)}.")
    return NETWORKS[name]()
