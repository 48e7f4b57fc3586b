import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from yolofw.data.preprocess import fitted_size, from_canvas, resize, to_canvas
from yolofw.manifest import Preprocessing

preprocessings = st.builds(
    Preprocessing,
    width=st.sampled_from([64, 96]),
    height=st.sampled_from([64, 128]),
    fit=st.sampled_from(["letterbox", "stretch"]),
    fill=st.just(0),
)
sides = st.integers(60, 700)


@given(sides, sides, preprocessings)
def test_a_painted_box_comes_back_where_it_was(width, height, preprocessing):
    box = [width // 5, height // 4, width * 3 // 4, height * 4 // 5]
    image = np.zeros((height, width, 3), np.uint8)
    image[box[1] : box[3], box[0] : box[2]] = 255
    rows, columns = np.nonzero(to_canvas(image, preprocessing)[..., 0] > 127)
    seen = np.float32([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]])
    canvas_pixel = np.tile(np.divide((width, height), fitted_size(width, height, preprocessing)), 2)
    error = abs(from_canvas(seen, preprocessing, (width, height))[0] - box)
    assert (error <= 0.6 * canvas_pixel).all()


@given(sides, sides, preprocessings)
def test_a_cached_resized_copy_gives_the_same_canvas(width, height, preprocessing):
    image = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    copy = resize(image, *fitted_size(width, height, preprocessing))
    assert (
        to_canvas(copy, preprocessing, (width, height)) == to_canvas(image, preprocessing)
    ).all()


def test_a_letterbox_is_centred_and_boxes_are_clipped_to_the_image():
    preprocessing = Preprocessing(width=64, height=64)
    canvas = to_canvas(np.zeros((90, 160, 3), np.uint8), preprocessing)
    assert canvas[:, 0, 0].tolist() == [114] * 14 + [0] * 36 + [114] * 14
    boxes = from_canvas(np.float32([[-5, 0, 32, 32]]), preprocessing, (160, 90))
    assert (boxes.tolist(), boxes.dtype) == ([[0, 0, 80, 45]], np.float32)


def test_shrinking_far_does_not_skip_a_thin_line():
    for column in range(500, 516):
        image = np.zeros((1024, 1024, 3), np.uint8)
        image[:, column] = 255
        assert resize(image, 64, 64).max() == pytest.approx(255 / 16, abs=1)


@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 5000, 3), (5000, 2, 3)])
def test_slivers_fit(shape):
    assert to_canvas(np.zeros(shape, np.uint8), Preprocessing(width=64, height=32)).min() == 0
