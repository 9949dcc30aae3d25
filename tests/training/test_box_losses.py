"""Expected values are worked out with `math`, from the equations as the papers print them."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch", reason="needs the train extra")

from scarpwatch_training.networks.yolo.box_losses import box_loss, distribution_focal_loss

KINDS = ["ciou", "mpdiou", "mpdiou-box", "siou"]
# 40 x 20 and 50 x 40, sharing 30 x 15. Their centres are 15 across and 15 down from each other.
PREDICTED, TRUE = [0, 0, 40, 20], [10, 5, 60, 45]
IOU = 450 / (800 + 2000 - 450)

boxes = st.tuples(*[st.integers(0, 60)] * 2, *[st.integers(1, 60)] * 2).map(
    lambda box: [box[0], box[1], box[0] + box[2], box[1] + box[3]]
)


def loss(kind, predicted, true):
    return box_loss(
        kind, torch.tensor([predicted]).float(), torch.tensor([true]).float(), 100
    ).item()


def test_ciou():
    aspect = 4 / math.pi**2 * (math.atan(50 / 40) - math.atan(40 / 20)) ** 2
    expected = 1 - IOU + (15**2 + 15**2) / (60**2 + 45**2) + aspect**2 / (1 - IOU + aspect)
    assert loss("ciou", PREDICTED, TRUE) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("kind", "width", "height"), [("mpdiou-box", 40, 20), ("mpdiou", 100, 100)]
)
def test_mpdiou(kind, width, height):
    first, second = 10**2 + 5**2, 20**2 + 25**2
    diagonal = width**2 + height**2
    expected = 1 - (IOU - first / diagonal - second / diagonal)
    assert loss(kind, PREDICTED, TRUE) == pytest.approx(expected)


def test_siou_on_the_diagonal():
    # At 45 degrees the angle cost is 1, and so is gamma.
    distance = 2 - math.exp(-((15 / 60) ** 2)) - math.exp(-((15 / 45) ** 2))
    shape = (1 - math.exp(-10 / 50)) ** 4 + (1 - math.exp(-20 / 40)) ** 4
    assert loss("siou", PREDICTED, TRUE) == pytest.approx(1 - IOU + (distance + shape) / 2)


@given(boxes, boxes)
def test_siou_at_any_angle(a, b):
    offset = [(b[i] + b[i + 2] - a[i] - a[i + 2]) / 2 for i in (0, 1)]
    sigma = math.hypot(*offset)
    angle = 1 - 2 * math.sin(math.asin(abs(offset[1]) / (sigma or 1)) - math.pi / 4) ** 2
    distance = shape = 0
    shared = 1
    for i in 0, 1:
        rho = (offset[i] / (max(a[i + 2], b[i + 2]) - min(a[i], b[i]))) ** 2
        sides = a[i + 2] - a[i], b[i + 2] - b[i]
        distance += 1 - math.exp(-(2 - angle) * rho)
        shape += (1 - math.exp(-abs(sides[0] - sides[1]) / max(sides))) ** 4
        shared *= max(0, min(a[i + 2], b[i + 2]) - max(a[i], b[i]))
    union = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b)) - shared
    expected = 1 - shared / union + (distance + shape) / 2
    assert loss("siou", a, b) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("kind", KINDS)
@given(box=boxes)
def test_a_perfect_box_costs_nothing(kind, box):
    assert loss(kind, box, box) == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("predicted", "true"),
    [
        (TRUE, TRUE),
        ([0, 0, 5, 5], [50, 60, 70, 90]),
        ([20, 20, 20, 20], TRUE),
        ([20, 20, 40, 20], TRUE),
        (TRUE, [20, 20, 20, 20]),
        ([20, 20, 20, 20], [20, 20, 20, 20]),
    ],
    ids=["identical", "disjoint", "a point", "a line", "a true point", "two points"],
)
def test_gradients_are_finite(kind, predicted, true):
    predicted = torch.tensor([predicted], dtype=torch.float32, requires_grad=True)
    value = box_loss(kind, predicted, torch.tensor([true]).float(), 100).sum()
    value.backward()
    assert value.isfinite()
    assert predicted.grad.isfinite().all()


def test_dfl_shares_a_distance_between_its_two_bins():
    chances = torch.full((16,), 0.3 / 14)
    chances[2], chances[3] = 0.5, 0.2
    value = distribution_focal_loss(
        chances.log().expand(1, 4, 16), torch.tensor([[2.25, 2, 3, 99]])
    )
    sides = [0.75 * math.log(0.5) + 0.25 * math.log(0.2), *map(math.log, (0.5, 0.2, 0.3 / 14))]
    assert value.item() == pytest.approx(-sum(sides) / 4)
