"""Box losses, for paired x0, y0, x1, y1 boxes. Each is 0 for a perfect box."""

import math

import torch
from torch import Tensor

from scarpwatch_training.config import BoxLoss

EPSILON = 1e-7
SHAPE_POWER = 4


def box_loss(kind: BoxLoss, predicted: Tensor, true: Tensor, image_side: int) -> Tensor:
    match kind:
        case "ciou":
            return ciou_loss(predicted, true)
        case "siou":
            return siou_loss(predicted, true)
        case "mpdiou":
            return mpdiou_loss(predicted, true, torch.tensor(2.0 * image_side**2))
        case "mpdiou-box":
            # A gradient through the divisor would reward a box for growing. Below a pixel, it
            # would explode.
            diagonal = _squared(_sides(predicted)).detach().clamp(min=1)
            return mpdiou_loss(predicted, true, diagonal)


def iou(first: Tensor, second: Tensor) -> Tensor:
    start = torch.maximum(first[..., :2], second[..., :2])
    shared = _area((torch.minimum(first[..., 2:], second[..., 2:]) - start).clamp(min=0))
    return shared / (_area(_sides(first)) + _area(_sides(second)) - shared + EPSILON)


def ciou_loss(predicted: Tensor, true: Tensor) -> Tensor:
    """Zheng et al. 2020: overlap, distance between centres, and aspect ratio."""
    miss = 1 - iou(predicted, true)
    distance = _squared(_offset(predicted, true)) / (_squared(_hull(predicted, true)) + EPSILON)
    aspect = (2 / math.pi * (_slant(true) - _slant(predicted))).square()
    return miss + distance + aspect * (aspect / (miss + aspect + EPSILON)).detach()


def mpdiou_loss(predicted: Tensor, true: Tensor, squared_diagonal: Tensor) -> Tensor:
    """Equations 2 and 3 of the YOLOv11-SAFM paper: overlap, and the distances of two corners."""
    return 1 - iou(predicted, true) + _squared(predicted - true) / squared_diagonal


def siou_loss(predicted: Tensor, true: Tensor) -> Tensor:
    """Equations 4 to 9 of the MPES-YOLO paper: angle, distance, shape and overlap."""
    offset = _offset(predicted, true)
    # 1 - 2 sin^2(a - pi / 4) is sin 2a, which needs no arcsine with its infinite slope.
    angle = 2 * _area(offset.abs()) / (_squared(offset) + EPSILON)
    rho = (offset / (_hull(predicted, true) + EPSILON)).square()
    distance = (1 - (-(2 - angle[..., None]) * rho).exp()).sum(dim=-1)
    ours, theirs = _sides(predicted), _sides(true)
    omega = (ours - theirs).abs() / (torch.maximum(ours, theirs) + EPSILON)
    shape = ((1 - (-omega).exp()) ** SHAPE_POWER).sum(dim=-1)
    return 1 - iou(predicted, true) + (distance + shape) / 2


def distribution_focal_loss(logits: Tensor, distances: Tensor) -> Tensor:
    """Li et al. 2020: each side's cross-entropy with the two bins around its true distance."""
    bins = torch.arange(logits.shape[-1], device=logits.device)
    nearness = 1 - (distances.clamp(0, len(bins) - 1)[..., None] - bins).abs()
    return -(nearness.clamp(min=0) * logits.log_softmax(dim=-1)).sum(dim=-1).mean(dim=-1)


def _sides(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def _offset(first: Tensor, second: Tensor) -> Tensor:
    difference = second - first
    return (difference[..., :2] + difference[..., 2:]) / 2


def _hull(first: Tensor, second: Tensor) -> Tensor:
    return torch.maximum(first, second)[..., 2:] - torch.minimum(first, second)[..., :2]


def _slant(boxes: Tensor) -> Tensor:
    sides = _sides(boxes)
    return (sides[..., 0] / (sides[..., 1] + EPSILON)).atan()


def _area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]


def _squared(vectors: Tensor) -> Tensor:
    return vectors.square().sum(dim=-1)
