import time

import numpy as np
import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st

from yolofw.ops import nms


def crowd(seed, slots, classes, spread):
    """Overlapping boxes on both sides of zero, and scores that are all different."""
    random = np.random.default_rng(seed)
    corners = random.uniform(-spread, spread, (slots, 2))
    boxes = np.hstack([corners, corners + random.uniform(5, 60, (slots, 2))])
    scores = (1 + random.permutation(slots * classes)) / (slots * classes + 1)
    return boxes.astype(np.float32), scores.reshape(slots, classes).astype(np.float32)


def by_torchvision(boxes, scores, score, iou, limit):
    """Class by class: its batched form lets negative coordinates reach into another class."""
    kept = []
    for label in range(scores.shape[1]):
        (slots,) = np.nonzero(scores[:, label] > score)
        best = torchvision.ops.nms(*map(torch.tensor, (boxes[slots], scores[slots, label])), iou)
        kept += [(scores[slot, label], slot, label) for slot in slots[best.numpy()]]
    return sorted(kept, reverse=True)[:limit]


@given(
    seed=st.integers(0, 999),
    slots=st.integers(1, 400),
    classes=st.integers(1, 6),
    spread=st.sampled_from([5, 50, 500]),
    score=st.sampled_from([0, 0.001, 0.5, 0.99, 1]),
    iou=st.sampled_from([0, 0.3, 0.45, 0.6, 1]),
    limit=st.sampled_from([1, 7, 50, 300]),
)
def test_keeps_what_torchvision_keeps(seed, slots, classes, spread, score, iou, limit):
    boxes, scores = crowd(seed, slots, classes, spread)
    expected = by_torchvision(boxes, scores, score, iou, limit)
    found = nms.select(boxes, scores, score=score, iou=iou, limit=limit)
    assert found[0].tolist() == [boxes[slot].tolist() for _, slot, _ in expected]
    assert found[1].tolist() == [value for value, _, _ in expected]
    assert found[2].tolist() == [label for _, _, label in expected]


def test_an_untrained_model_is_capped_by_count_and_never_by_a_clock(monkeypatch):
    boxes, scores = crowd(0, 2100, 20, 100)
    expected = by_torchvision(boxes, scores, 0.001, 0.6, 300)
    hours = iter(range(0, 10**12, 3600))
    with monkeypatch.context() as patch:
        for clock in ("time", "monotonic", "perf_counter"):
            patch.setattr(time, clock, lambda: next(hours))
        _, values, _ = nms.select(boxes, scores, score=0.001, iou=0.6)
    assert values.tolist() == [value for value, _, _ in expected]


def test_candidates_past_the_cap_are_not_looked_at():
    boxes = np.tile(np.float32([0, 0, 9, 9]), (nms.MAX_CANDIDATES + 1, 1))
    boxes[-2:] += [[100], [200]]
    scores = np.linspace(0.9, 0.1, len(boxes), dtype=np.float32)[:, None]
    assert nms.select(boxes, scores, score=0, iou=0.5)[0][:, 0].tolist() == [0, 100]


def test_of_equal_scores_the_earlier_win():
    boxes = np.float32([0, 0, 9, 9]) + 10 * np.arange(50, dtype=np.float32)[:, None]
    kept, _, labels = nms.select(boxes, np.full((50, 2), 0.5), score=0.1, iou=0.5, limit=3)
    assert (kept[:, 0].tolist(), labels.tolist()) == ([0, 0, 10], [0, 1, 0])


@pytest.mark.parametrize("broken", [np.nan, np.inf])
def test_a_box_that_is_not_finite_is_dropped_and_hides_nothing(broken):
    boxes = np.float32([[0, 0, broken, broken], [0, 0, 9, 9], [20, 20, 29, 29]])
    kept, _, _ = nms.select(boxes, np.float32([[0.9], [0.8], [np.nan]]), score=0.1, iou=0.5)
    assert kept.tolist() == [[0, 0, 9, 9]]
