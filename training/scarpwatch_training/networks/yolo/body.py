"""Backbone and neck."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from scarpwatch_training.networks.yolo.blocks import (
    Bottleneck,
    C3k,
    Conv,
    CrossStage,
    Inner,
    PartialAttention,
    PyramidPooling,
)
from scarpwatch_training.networks.yolo.design import Design
from scarpwatch_training.networks.yolo.partial import MultiScaleAttention, PartialBottleneck
from scarpwatch_training.networks.yolo.safm import FeatureMixing

NECK_WIDTHS = (64, 128, 256)


class Features(NamedTuple):
    stages: list[Tensor]  # the backbone's, at strides 4, 8, 16 and 32
    levels: list[Tensor]  # the neck's, at strides 8, 16 and 32


class Body(nn.Module):
    def __init__(self, design: Design) -> None:
        super().__init__()
        inner: list[Inner]
        neck: list[Inner]
        if design.eleven:
            self.widths = (64, 128, 128, 256)
            shallow, deep = partial(Bottleneck, squeeze=2), C3k
            inner, neck = [shallow, shallow, deep, deep], [shallow, shallow, shallow, deep]
            depths, squeezes = (1, 1, 1, 1), (4, 4, 2, 2)
        else:
            self.widths = (32, 64, 128, 256)
            inner, neck = [Bottleneck] * 4, [partial(Bottleneck, residual=False)] * 4
            depths, squeezes = (1, 2, 2, 1), (2, 2, 2, 2)
        inner, neck = ([_switched(each, design) for each in group] for group in (inner, neck))

        self.stem = Conv(3, 16, 3, 2)
        stages = [
            nn.Sequential(
                Conv(inputs, 32 << i, 3, 2),
                CrossStage(32 << i, self.widths[i], inner[i], depths[i], squeezes[i]),
            )
            for i, inputs in enumerate((16, *self.widths[:3]))
        ]
        stages[-1].append(PyramidPooling(256))
        if design.eleven:
            stages[-1].append(PartialAttention(256))
        self.stages = nn.ModuleList(stages)

        self.top_down16 = CrossStage(256 + 128, 128, neck[0])
        self.top_down8 = CrossStage(128 + self.widths[1], 64, neck[1])
        self.reduce8 = Conv(64, 64, 3, 2)
        self.bottom_up16 = CrossStage(64 + 128, 128, neck[2])
        self.reduce16 = Conv(128, 128, 3, 2)
        self.bottom_up32 = CrossStage(128 + 256, 256, neck[3])
        self.mixing = nn.ModuleList(
            FeatureMixing(width) if level == design.safm_level else nn.Identity()
            for level, width in enumerate(NECK_WIDTHS)
        )

    def forward(self, image: Tensor) -> Features:
        features, stages = self.stem(image), []
        for stage in self.stages:
            features = stage(features)
            stages.append(features)
        _, at8, at16, at32 = stages
        middle = self.top_down16(_joined(_doubled(at32), at16))
        p3 = self.mixing[0](self.top_down8(_joined(_doubled(middle), at8)))
        p4 = self.mixing[1](self.bottom_up16(_joined(self.reduce8(p3), middle)))
        p5 = self.mixing[2](self.bottom_up32(_joined(self.reduce16(p4), at32)))
        return Features(stages, [p3, p4, p5])


def _switched(baseline: Inner, design: Design) -> Inner:
    block: Inner = PartialBottleneck if design.pconv else baseline
    if design.attention:
        return lambda width: nn.Sequential(block(width), MultiScaleAttention(width))
    return block


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


def _joined(*parts: Tensor) -> Tensor:
    return torch.cat(parts, dim=1)
