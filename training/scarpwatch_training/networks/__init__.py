"""The networks that can be trained, by name."""

from scarpwatch_training.networks.base import Network
from scarpwatch_training.networks.scarpnet import ScarpNet
from scarpwatch_training.networks.yolo.design import Design
from scarpwatch_training.networks.yolo.network import Yolo

__all__ = ["Network", "build_network"]


def build_network(name: str) -> Network:
    return ScarpNet() if name == "scarpnet" else Yolo(Design.parse(name))
