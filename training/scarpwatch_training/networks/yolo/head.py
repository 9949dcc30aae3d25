"""The branches that turn the neck's features into scores, boxes and masks."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from scarpwatch_training.networks.yolo.blocks import Conv
from scarpwatch_training.networks.yolo.body import NECK_WIDTHS

STRIDES = (8, 16, 32)
BINS = 16
PROTOTYPES = 32
MASK_STRIDE = 4
WIDTH = 64
RARE_CLASS_LOGIT = -4.5


class Predictions(NamedTuple):
    """Anchors are the cells of all three levels in one row, finest level first."""

    class_maps: list[Tensor]  # (B, 1, h, w) logits for each level
    logits: Tensor  # (B, A)
    sides: Tensor  # (B, 4, BINS, A): logits of the distance left, up, right and down, in cells
    centres: Tensor  # (2, A): x and y in pixels
    strides: Tensor  # (A,)

    def boxes(self) -> Tensor:
        """(B, A, 4): x0, y0, x1, y1 in pixels."""
        bins = torch.arange(BINS, device=self.sides.device).view(BINS, 1)
        reach = (self.sides.softmax(dim=2) * bins).sum(dim=2) * self.strides
        corners = [self.centres - reach[:, :2], self.centres + reach[:, 2:]]
        return torch.cat(corners, dim=1).transpose(1, 2)


class ClassBranch(nn.Module):
    def __init__(self, inputs: int, depthwise: bool) -> None:
        super().__init__()
        self.features = nn.Sequential(
            *(
                nn.Sequential(Conv(width, width, 3, groups=width), Conv(width, WIDTH))
                if depthwise
                else Conv(width, WIDTH, 3)
                for width in (inputs, WIDTH)
            )
        )
        self.weigh = nn.Conv2d(WIDTH, 1, 1, bias=False)
        self.bias = nn.Parameter(torch.tensor([RARE_CLASS_LOGIT]))

    def forward(self, level: Tensor) -> Tensor:
        logits: Tensor = self.weigh(self.features(level)).float() + self.bias
        return logits

    def grad_cam(self, logits: Tensor) -> Tensor:
        """Grad-CAM at `features`, for the sum of the scores, with no backward pass.

        The gradient at channel k is w_k s (1 - s), so that channel's weight is w_k times the mean
        of s (1 - s), and the weighted sum of channels is that mean times the unbiased logit.
        """
        scores = logits.sigmoid()
        return ((scores * (1 - scores)).mean((2, 3), keepdim=True) * (logits - self.bias)).relu()


class Head(nn.Module):
    def __init__(self, depthwise: bool) -> None:
        super().__init__()
        self.classes = nn.ModuleList(ClassBranch(width, depthwise) for width in NECK_WIDTHS)
        # Boxes start a few cells wide. At the 15 of an even start, few overlap a label enough.
        start = (-0.4 * torch.arange(BINS)).repeat(4)
        self.sides = nn.ModuleList(_branch(width, WIDTH, start) for width in NECK_WIDTHS)

    def forward(self, levels: list[Tensor]) -> Predictions:
        maps = [branch(level) for branch, level in zip(self.classes, levels, strict=True)]
        sides = _along_anchors(self.sides, levels)
        # Counting along a map of ones keeps the input's size out of the traced graph.
        ones = [torch.ones_like(each[0]) for each in maps]
        centres = [
            (torch.cat([each.cumsum(2), each.cumsum(1)]).flatten(1) - 0.5) * stride
            for each, stride in zip(ones, STRIDES, strict=True)
        ]
        return Predictions(
            maps,
            torch.cat([each.flatten(1) for each in maps], dim=1),
            sides.reshape(sides.shape[0], 4, BINS, -1),
            torch.cat(centres, dim=1),
            torch.cat([each.flatten() * size for each, size in zip(ones, STRIDES, strict=True)]),
        )


class MaskHead(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.coefficients = nn.ModuleList(
            _branch(width, PROTOTYPES, torch.zeros(PROTOTYPES)) for width in NECK_WIDTHS
        )
        self.prototypes = nn.Sequential(
            Conv(NECK_WIDTHS[0], WIDTH, 3),
            nn.ConvTranspose2d(WIDTH, WIDTH, 2, 2),
            Conv(WIDTH, WIDTH, 3),
            Conv(WIDTH, PROTOTYPES),
        )

    def forward(self, levels: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Coefficients (B, A, PROTOTYPES) and prototypes (B, PROTOTYPES, H / 4, W / 4)."""
        coefficients = _along_anchors(self.coefficients, levels).transpose(1, 2)
        return coefficients, self.prototypes(levels[0]).float()


def _branch(inputs: int, hidden: int, bias: Tensor) -> nn.Sequential:
    last = nn.Conv2d(hidden, len(bias), 1)
    last.bias = nn.Parameter(bias.clone())
    return nn.Sequential(Conv(inputs, hidden, 3), Conv(hidden, hidden, 3), last)


def _along_anchors(branches: nn.ModuleList, levels: list[Tensor]) -> Tensor:
    outputs = [branch(level).flatten(2) for branch, level in zip(branches, levels, strict=True)]
    return torch.cat(outputs, dim=2).float()
