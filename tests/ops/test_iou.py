import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torchvision import ops

from yolofw.ops import boxes as numpy_boxes
from yolofw.ops.iou import contains, intersection, overlap, planar, shape_iou

KINDS = ["iou", "giou", "diou", "ciou"]
TORCHVISION = {
    "iou": lambda first, second: 1 - ops.box_iou(first, second).diagonal(),
    "giou": ops.generalized_box_iou_loss,
    "diou": ops.distance_box_iou_loss,
    "ciou": ops.complete_box_iou_loss,
}

places, sides = st.integers(-500, 500), st.integers(1, 500)
any_box = st.builds(
    lambda x, y, w, h: torch.tensor([x, y, x + w, y + h]).double(), places, places, sides, sides
)


def random_boxes(seed):
    corner, size = 50 * torch.rand(2, 200, 2, generator=torch.Generator().manual_seed(seed))
    return torch.cat([corner, corner + size + 0.5], dim=1)


@pytest.mark.parametrize("kind", KINDS)
def test_values_and_gradients_are_torchvisions(kind):
    first, second = random_boxes(0).requires_grad_(), random_boxes(1)
    found, wanted = 1 - overlap(first, second, kind), TORCHVISION[kind](first, second)
    assert_close(found, wanted)
    assert_close(*(torch.autograd.grad(each.sum(), first) for each in (found, wanted)))


def test_arguments_broadcast_to_all_pairs_in_any_memory_layout():
    first, second = random_boxes(0), random_boxes(1)[:7]
    wanted = ops.box_iou(first, second)
    assert_close(overlap(first[:, None], planar(second)), wanted)
    assert_close(numpy_boxes.iou(first.numpy()[:, None], second.numpy()), wanted.numpy())
    assert_close(
        intersection(first[:, None], second).numpy(),
        numpy_boxes.intersection(first.numpy()[:, None], second.numpy()),
    )


@given(any_box, any_box, st.sampled_from(KINDS))
def test_an_overlap_is_symmetric_at_most_the_iou_and_one_for_a_box_itself(first, second, kind):
    found = overlap(first, second, kind)
    assert_close(found, overlap(second, first, kind), atol=1e-6, rtol=0)
    assert -1.5 <= found <= overlap(first, second) + 1e-6
    assert overlap(first, first, kind) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("box", [[5.0, 5, 5, 5], [5.0, 2, 5, 8], [2.0, 5, 8, 5]])
def test_a_box_without_area_has_a_finite_gradient(kind, box):
    box = torch.tensor(box, requires_grad=True)
    overlap(box, torch.tensor([[0.0, 0, 10, 10], [5, 5, 5, 5]]), kind).sum().backward()
    assert box.grad.isfinite().all()


def test_shape_iou_ignores_position():
    assert shape_iou(torch.tensor([2.0, 8]), torch.tensor([4.0, 4])) == pytest.approx(8 / 24)


def test_a_point_on_an_edge_is_outside():
    points = torch.tensor([[1.0, 1], [0, 1], [2, 1], [1, 0], [1, 3], [5, 5]])
    assert contains(torch.tensor([0.0, 0, 2, 3]), points).tolist() == [True] + [False] * 5


@pytest.mark.parametrize(
    ("form", "there", "back"),
    [
        ("xywh", numpy_boxes.to_xywh, numpy_boxes.from_xywh),
        ("cxcywh", numpy_boxes.to_centred, numpy_boxes.from_centred),
    ],
)
def test_conversions_are_torchvisions(form, there, back):
    boxes = random_boxes(0)
    converted = ops.box_convert(boxes, "xyxy", form).numpy()
    assert_close(there(boxes.numpy()), converted)
    assert_close(back(converted), boxes.numpy())


def test_clipping_keeps_boxes_in_the_image():
    assert numpy_boxes.clip(np.array([-1.0, 2, 30, 30]), 20, 10).tolist() == [0, 2, 20, 10]
