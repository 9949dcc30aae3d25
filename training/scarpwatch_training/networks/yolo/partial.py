"""The blocks of MPES-YOLO's MPCE module."""

import torch
from torch import Tensor, nn

from scarpwatch_training.networks.yolo.blocks import Conv

KERNELS = (3, 5, 7)


class PartialBottleneck(nn.Module):
    """Multi-scale partial convolution: only a quarter of the channels meet a spatial kernel."""

    def __init__(self, width: int) -> None:
        super().__init__()
        quarter = width // 4
        third = quarter // 3
        self.shares = [quarter - 2 * third, third, third, width - quarter]
        self.filters = nn.ModuleList(
            nn.Conv2d(share, share, kernel, padding=kernel // 2, bias=False)
            for share, kernel in zip(self.shares, KERNELS, strict=False)
        )
        self.mix = nn.Sequential(Conv(width, 2 * width), nn.Conv2d(2 * width, width, 1, bias=False))

    def forward(self, features: Tensor) -> Tensor:
        *parts, untouched = torch.split(features, self.shares, dim=1)
        filtered = [convolve(part) for convolve, part in zip(self.filters, parts, strict=True)]
        change: Tensor = self.mix(torch.cat([*filtered, untouched], dim=1))
        return features + change


class MultiScaleAttention(nn.Module):
    """Efficient multi-scale attention (Ouyang et al. 2023), within groups of channels.

    One branch is gated by row and column means, one is a 3x3 convolution, and each one's channel
    means weigh the other's cells.
    """

    GROUPS = 8

    def __init__(self, width: int) -> None:
        super().__init__()
        self.part = width // self.GROUPS
        self.gate = nn.Conv2d(self.part, self.part, 1)
        self.gain = nn.Parameter(torch.ones(self.part, 1, 1))
        self.shift = nn.Parameter(torch.zeros(self.part, 1, 1))
        self.local = nn.Conv2d(self.part, self.part, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        groups = features.reshape(-1, self.part, features.shape[2], features.shape[3])
        rows, columns = (self.gate(groups.mean(axis, keepdim=True)).sigmoid() for axis in (3, 2))
        gated = _standardised(groups * rows * columns) * self.gain + self.shift
        local = self.local(groups)
        weights = _weighed(gated, by=local) + _weighed(local, by=gated)
        return (groups * weights.sigmoid()).reshape_as(features)


def _standardised(features: Tensor) -> Tensor:
    """Instance normalisation, which PyTorch's own refuses for a map of one cell."""
    centred = features - features.mean((2, 3), keepdim=True)
    return centred / (centred.square().mean((2, 3), keepdim=True) + 1e-5).sqrt()


def _weighed(features: Tensor, by: Tensor) -> Tensor:
    return (features * by.mean((2, 3), keepdim=True).softmax(dim=1)).sum(dim=1, keepdim=True)
