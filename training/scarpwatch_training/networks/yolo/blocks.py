"""The blocks of the YOLOv8n and YOLO11n baselines."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from scarpwatch_training.networks.blocks import ConvNorm

Inner = Callable[[int], nn.Module]  # from a width to a block that keeps it


class Conv(ConvNorm):
    """Convolution, batch normalisation and SiLU."""

    def forward(self, features: Tensor) -> Tensor:
        return functional.silu(self.bn(self.conv(features)))


class Bottleneck(nn.Module):
    def __init__(self, width: int, squeeze: int = 1, *, residual: bool = True) -> None:
        super().__init__()
        hidden = width // squeeze
        self.body = nn.Sequential(Conv(width, hidden, 3), Conv(hidden, width, 3))
        self.residual = residual

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.body(features)
        return features + change if self.residual else change


class CrossStage(nn.Module):
    """C2f and C3k2, which differ only in `inner`: every step of a chain reaches the output."""

    def __init__(
        self, inputs: int, outputs: int, inner: Inner, depth: int = 1, squeeze: int = 2
    ) -> None:
        super().__init__()
        hidden = outputs // squeeze
        self.split = Conv(inputs, 2 * hidden)
        self.chain = nn.ModuleList(inner(hidden) for _ in range(depth))
        self.join = Conv((2 + depth) * hidden, outputs)

    def forward(self, features: Tensor) -> Tensor:
        parts = [self.split(features)]
        step = parts[0].chunk(2, dim=1)[1]
        for block in self.chain:
            step = block(step)
            parts.append(step)
        joined: Tensor = self.join(torch.cat(parts, dim=1))
        return joined


class C3k(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        half = width // 2
        self.deep = nn.Sequential(Conv(width, half), Bottleneck(half), Bottleneck(half))
        self.shallow = Conv(width, half)
        self.join = Conv(width, width)

    def forward(self, features: Tensor) -> Tensor:
        joined: Tensor = self.join(torch.cat([self.deep(features), self.shallow(features)], dim=1))
        return joined


class PyramidPooling(nn.Module):
    """SPPF: three 5x5 poolings in a row see 5, 9 and 13 cells."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.narrow = Conv(width, width // 2)
        self.join = Conv(2 * width, width)

    def forward(self, features: Tensor) -> Tensor:
        parts = [self.narrow(features)]
        for _ in range(3):
            parts.append(functional.max_pool2d(parts[-1], 5, 1, 2))
        joined: Tensor = self.join(torch.cat(parts, dim=1))
        return joined


class SelfAttention(nn.Module):
    """Attention among all cells. A depthwise convolution of the values stands in for position."""

    KEY, VALUE = 32, 64

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = width // self.VALUE
        self.queries = ConvNorm(width, self.heads * self.KEY, linear=True)
        self.keys = ConvNorm(width, self.heads * self.KEY, linear=True)
        self.values = ConvNorm(width, width, linear=True)
        self.position = ConvNorm(width, width, 3, groups=width, linear=True)
        self.mix = ConvNorm(width, width, linear=True)

    def forward(self, features: Tensor) -> Tensor:
        values = self.values(features)
        query, key, value = (
            each.reshape(features.shape[0], self.heads, size, -1)
            for each, size in (
                (self.queries(features), self.KEY),
                (self.keys(features), self.KEY),
                (values, self.VALUE),
            )
        )
        weights = (query.transpose(2, 3) @ key / self.KEY**0.5).softmax(dim=3)
        attended = (value @ weights.transpose(2, 3)).reshape_as(values)
        mixed: Tensor = self.mix(self.position(values) + attended)
        return mixed


class PartialAttention(nn.Module):
    """C2PSA: half of the channels pass through a transformer block."""

    def __init__(self, width: int) -> None:
        super().__init__()
        half = width // 2
        self.split = Conv(width, width)
        self.attention = SelfAttention(half)
        self.feed = nn.Sequential(Conv(half, width), ConvNorm(width, half, linear=True))
        self.join = Conv(width, width)

    def forward(self, features: Tensor) -> Tensor:
        kept, changed = self.split(features).chunk(2, dim=1)
        changed = changed + self.attention(changed)
        joined: Tensor = self.join(torch.cat([kept, changed + self.feed(changed)], dim=1))
        return joined
