import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from yolofw import UserError
from yolofw.data.anchors import best_iou, fit_anchors


def test_planted_shapes_are_found_again_and_again():
    shapes = np.array([[8, 8], [60, 15], [20, 90], [200, 150]])
    sizes = np.repeat(shapes, 7000, axis=0) * np.random.default_rng(1).uniform(0.9, 1.1, (28000, 2))
    anchors = fit_anchors(sizes, 4)
    np.testing.assert_allclose(anchors, shapes, rtol=0.02)
    assert np.array_equal(anchors, fit_anchors(sizes, 4))


def test_the_fit_is_an_iou_of_boxes_with_one_centre():
    fits = best_iou(np.array([[10.0, 20], [40, 40]]), np.array([[20.0, 10], [80, 40]]))
    assert fits == pytest.approx([100 / 300, 0.5])


SIDE = st.integers(1, 500)


@given(st.lists(st.tuples(SIDE, SIDE), min_size=1, max_size=12), st.integers(1, 9))
def test_even_a_few_boxes_give_distinct_sorted_anchors(sizes, count):
    anchors = fit_anchors(np.array([*sizes, (0, 5)]), count)
    assert len(np.unique(anchors, axis=0)) == count
    assert (anchors > 0).all()
    assert (np.diff(anchors.prod(axis=1)) >= 0).all()


def test_no_boxes_are_refused():
    with pytest.raises(UserError, match="no box"):
        fit_anchors(np.zeros((0, 2)), 3)
