"""Targets and losses for scarpnet's two heads."""

import torch
from torch import Tensor
from torch.nn import functional

from scarpwatch_training.batches import Batch
from scarpwatch_training.networks.base import Loss

CELL = 8
TYPICAL_AREA_PX = 2000


def scarpnet_loss(probability: Tensor, score: Tensor, box: Tensor, batch: Batch) -> Loss:
    """Every cell on a landslide predicts its box, and a score that rises with the box's fit."""
    cover = functional.avg_pool2d((batch.instances > 0).float(), CELL // 2)
    cell_cover = functional.avg_pool2d(cover, 2)
    owner = functional.max_pool2d(batch.instances.float(), CELL).long()
    positive = owner > 0

    # Without this, one large landslide outweighs dozens of small ones.
    areas = torch.bincount(batch.instances.flatten(), minlength=1).clamp(min=1)
    emphasis = (TYPICAL_AREA_PX / areas).sqrt().clamp(0.5, 2.5)
    weight = (cell_cover * emphasis[owner])[positive]
    total = weight.sum().clamp(min=10)

    centres = (positive.nonzero()[:, [2, 1, 2, 1]] + 0.5) * CELL
    predicted = box.permute(0, 2, 3, 1)[positive] + centres
    iou, generalised = box_overlap(predicted, batch.boxes[owner[positive] - 1])

    target = torch.zeros_like(score).masked_scatter(positive, 0.6 + 0.4 * iou.detach())
    cell_weight = batch.counted(CELL).masked_scatter(positive, weight)
    focal = (score.sigmoid() - target).square() * functional.binary_cross_entropy_with_logits(
        score, target, reduction="none"
    )
    counted = batch.counted(CELL // 2)
    soft = probability.sigmoid() * counted
    return Loss(
        terms={
            "score": 3 * (focal * cell_weight).sum() / total,
            "box": ((1 - generalised) * weight).sum() / total,
            "pixel": 3 * functional.binary_cross_entropy_with_logits(probability, cover, counted),
            "dice": 1 - (2 * (soft * cover).sum() + 1) / (soft.sum() + cover.sum() + 1),
        },
        false_alarms=score.detach().sigmoid() * ~positive,
    )


def box_overlap(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU of paired x0, y0, x1, y1 boxes."""
    low, high = torch.minimum(first, second), torch.maximum(first, second)
    shared = _area(high[:, :2], low[:, 2:])
    union = _area(first[:, :2], first[:, 2:]) + _area(second[:, :2], second[:, 2:]) - shared + 1e-6
    hull = _area(low[:, :2], high[:, 2:]) + 1e-6
    return shared / union, shared / union - (hull - union) / hull


def _area(start: Tensor, end: Tensor) -> Tensor:
    sides = (end - start).clamp(min=0)
    return sides[:, 0] * sides[:, 1]
