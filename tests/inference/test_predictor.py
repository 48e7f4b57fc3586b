from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image

import yolofw
from tests.inference.support import assert_same, lively, picture
from tests.model.support import architecture
from yolofw import UserError
from yolofw.inference.predictor import Predictor
from yolofw.inference.torch_runtime import TorchRuntime


@pytest.fixture(scope="module")
def detector(weights):
    return yolofw.load(weights)


def test_a_path_an_array_a_pil_image_and_a_list_give_the_same(detector, tmp_path):
    image = picture(200, 90)
    Image.fromarray(image).save(path := tmp_path / "图 1.png")
    reversed_view = image[..., ::-1].copy()[..., ::-1]
    opaque = np.dstack([image, np.full(image.shape[:2], 255, np.uint8)])
    forms = [path, str(path), Image.open(path), reversed_view, opaque] * 2
    expected = detector(image, max_detections=10)
    for found in (detector(path, max_detections=10), *detector(forms, max_detections=10)):
        assert_same(found, expected)
    assert expected.draw().size == (200, 90)
    assert detector([]) == []


@pytest.mark.parametrize(
    "image", [np.zeros((8, 8, 3)), np.zeros((3, 8, 8), np.uint8), np.zeros((0, 8, 3), np.uint8), 3]
)
def test_what_is_no_image_is_refused(detector, image):
    with pytest.raises(UserError, match="image"):
        detector(image)


def test_a_percentage_is_no_threshold(detector):
    with pytest.raises(UserError, match="between 0 and 1"):
        detector(picture(8, 8), score=25)


def test_boxes_return_to_the_image_and_those_in_the_padding_go(detector):
    def runtime(canvases):  # 96×64, with the image in rows 8 to 56
        return np.float32([[[10, 18, 120, 28], [0, 0, 9, 7]]]), np.float32([[[0, 0.5, 0]] * 2])

    found = Predictor(runtime, detector.manifest)(picture(192, 96))
    assert (found.boxes.tolist(), found.names) == ([[20, 20, 192, 40]], ["红细胞"])


@pytest.mark.parametrize("activation", ["leaky", "silu", "mish", "relu", "hardswish"])
def test_the_fused_runtime_computes_what_the_plain_detector_does(activation):
    backbone = ("darknet_tiny", {"width": 0.05, "activation": activation})
    plain, _ = lively(architecture(backbone=backbone, head=("anchor", {"prior": "none"})))
    runtime = TorchRuntime(plain)
    assert not any(isinstance(m, torch.nn.BatchNorm2d) for m in runtime.detector.modules())
    for count in (1, 3):
        canvases = np.stack([picture(96, 64, seed) for seed in range(count)])
        with torch.no_grad():
            expected = plain(torch.from_numpy(canvases).permute(0, 3, 1, 2) / 255)
        with torch.autocast("cpu"):  # as in a training step
            boxes, scores = runtime(canvases)
        np.testing.assert_allclose(boxes, expected.boxes(), atol=0.05, rtol=1e-4)
        np.testing.assert_allclose(scores, expected.scores(), atol=1e-4)


def test_half_precision_is_near_and_still_decodes_in_float32(weights, exports):
    canvas = picture(96, 64)[None]
    for path in (weights, exports["openvino"]):
        exact, half = (yolofw.load(path, half=half).runtime(canvas) for half in (False, True))
        assert half[0].dtype == np.float32
        assert np.median(abs(exact[1] - half[1])) < 0.02


def test_threads_may_share_an_exported_model(exports):
    detector, images = yolofw.load(exports["openvino"]), [picture(90, 50, n) for n in range(24)]
    with ThreadPoolExecutor(4) as threads:
        for found, image in zip(list(threads.map(detector, images)), images, strict=True):
            assert_same(found, detector(image))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("best.pt", "pickled"),
        ("yolov3.weights", "import-darknet"),
        ("model.onnx", "cannot load"),
        ("model.xml", "needs its weights"),
        ("model.safetensors", "not a whole safetensors"),
    ],
)
def test_a_file_that_is_no_model_gets_its_own_advice(tmp_path, name, message):
    (tmp_path / name).write_bytes(b"not a model")
    with pytest.raises(UserError, match=message):
        yolofw.load(tmp_path / name)


def test_a_folder_must_stand_for_one_model(tmp_path, exports):
    with pytest.raises(UserError, match="holds no model"):
        yolofw.load(tmp_path)
    with pytest.raises(UserError, match="Name one"):
        yolofw.load(exports["onnx"].parent)


def test_an_unknown_device_is_refused(weights, exports):
    for path in (weights, *exports.values()):
        with pytest.raises(UserError, match="device"):
            yolofw.load(path, device="abacus")
