"""Spatially adaptive feature modulation: equations 4 and 5 of the YOLOv11-SAFM paper."""

import torch
from torch import Tensor, nn
from torch.nn import functional

GROUPS = 4


class ChannelNorm(nn.LayerNorm):
    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class Modulation(nn.Module):
    """SAFM: group i of the channels is filtered at 1 / 2^i of the size, and all gate the input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        part = width // GROUPS
        self.filters = nn.ModuleList(
            nn.Conv2d(part, part, 3, padding=1, groups=part) for _ in range(GROUPS)
        )
        self.mix = nn.Conv2d(width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        height, width = features.shape[2:]
        parts = list(features.chunk(GROUPS, dim=1))
        for level, convolve in enumerate(self.filters):
            if level == 0:
                parts[0] = convolve(parts[0])
                continue
            # Rounding up and then cutting serves every size, even one below the pooling's.
            pooled = functional.max_pool2d(parts[level], 2**level, ceil_mode=True)
            enlarged = functional.interpolate(convolve(pooled), scale_factor=2.0**level)
            parts[level] = enlarged[:, :, :height, :width]
        return features * functional.gelu(self.mix(torch.cat(parts, dim=1)))


class FeatureMixing(nn.Module):
    """SAFM, then the convolutional channel mixer (CCM), each added to its input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.modulate = nn.Sequential(ChannelNorm(width), Modulation(width))
        self.mix = nn.Sequential(
            ChannelNorm(width),
            nn.Conv2d(width, 2 * width, 3, padding=1),
            nn.GELU(),
            nn.Conv2d(2 * width, width, 1),
        )

    def forward(self, features: Tensor) -> Tensor:
        modulated = features + self.modulate(features)
        mixed: Tensor = modulated + self.mix(modulated)
        return mixed
