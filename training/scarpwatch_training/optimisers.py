"""Which optimiser moves which parameter."""

from typing import Any

import torch
from torch import Tensor

from scarpwatch_training.muon import Muon
from scarpwatch_training.networks import Network

NARROWEST_MIXING = 16


def build_optimisers(network: Network, weight_decay: float) -> list[torch.optim.Optimizer]:
    """Muon for kernels that mix channels, where it learns faster, and AdamW for the rest."""
    mixing, rest = [], []
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            mixes = parameter.ndim == 4 and min(parameter.shape[:2]) >= NARROWEST_MIXING
            (mixing if mixes else rest).append((network.rate_factor(name), parameter))
    return [
        Muon(_groups(mixing, weight_decay)),
        torch.optim.AdamW(_groups(rest, weight_decay), fused=True),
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
