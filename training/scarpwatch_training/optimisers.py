"""Which optimiser moves which parameter."""

from typing import Any

import torch
from torch import Tensor

from scarpwatch_training.config import TrainingConfig
from scarpwatch_training.muon import Muon
from scarpwatch_training.networks import Network

NARROWEST_MIXING = 16
SGD_MOMENTUM = 0.937


def build_optimisers(network: Network, config: TrainingConfig) -> list[torch.optim.Optimizer]:
    """SGD; or Muon for kernels that mix channels, where it learns faster, and AdamW elsewhere."""
    mixing: list[tuple[float, Tensor]] = []
    rest: list[tuple[float, Tensor]] = []
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            mixes = parameter.ndim == 4 and min(parameter.shape[:2]) >= NARROWEST_MIXING
            (mixing if mixes else rest).append((network.rate_factor(name), parameter))
    if config.optimiser == "sgd":
        groups = _groups(mixing + rest, config.weight_decay)
        return [torch.optim.SGD(groups, momentum=SGD_MOMENTUM, nesterov=True)]
    return [
        Muon(_groups(mixing, config.weight_decay)),
        torch.optim.AdamW(_groups(rest, config.weight_decay), fused=True),
    ]


def _groups(parameters: list[tuple[float, Tensor]], weight_decay: float) -> list[dict[str, Any]]:
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for factor, parameter in parameters:
        decay = weight_decay if parameter.ndim > 1 else 0.0
        groups.setdefault((factor, decay), []).append(parameter)
    return [
        {"params": members, "factor": factor, "weight_decay": decay}
        for (factor, decay), members in groups.items()
    ]
