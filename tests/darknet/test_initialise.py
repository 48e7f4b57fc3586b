import numpy as np
import pytest
import torch

from tests.darknet import networks
from tests.darknet.support import HEADER, OLDEST_HEADER, SHORT_HEADER, preset, write_pair
from yolofw.darknet.export import export_darknet
from yolofw.darknet.importing import import_darknet
from yolofw.darknet.initialise import load_darknet_weights
from yolofw.errors import UserError
from yolofw.experiments.compose import compose
from yolofw.model.builder import build_detector, outline_detector
from yolofw.structures import Task

NARROW = "model.backbone.width=0.0625"
V1 = NARROW, "model.head.side=1"


def state(detector):
    tensors = detector.state_dict().items()
    return {key: each.clone() for key, each in tensors if "num_batches" not in key}


def exported(folder, name, classes, *overrides):
    detector, manifest = preset(name, classes, 64, *overrides, seed=1)
    return state(detector), export_darknet(detector, manifest, folder)[1]


def check_load(detector, path, source, expected):
    """Just the `expected` keys are filled from `source`, and just those are reported."""
    wanted = state(detector) | {key: source[key] for key in expected}
    assert sorted(load_darknet_weights(detector, path)) == sorted(expected)
    torch.testing.assert_close(state(detector), wanted, rtol=0, atol=0)


@pytest.mark.parametrize("classes", [1, 3, 20])
@pytest.mark.parametrize(
    ("name", "overrides"), [("yolov1_tiny", V1), ("yolov2", [NARROW]), ("yolov4_tiny", [NARROW])]
)
def test_a_whole_file_fills_all_but_outputs_for_other_classes(name, overrides, classes, tmp_path):
    source, path = exported(tmp_path, name, 3, *overrides)
    detector = preset(name, classes, 64, *overrides)[0].to(memory_format=torch.channels_last)
    check_load(detector, path, source, [k for k in source if classes == 3 or "head" not in k])


@pytest.mark.parametrize("header", [HEADER, SHORT_HEADER])
@pytest.mark.parametrize(
    "model",
    [
        ("yolov3_tiny",),
        ("yolov3_tiny", "model.backbone.activation=hardswish"),
        ("yolov8n", "model/backbone=darknet_tiny"),
    ],
    ids=["preset", "other activation", "other neck and head"],
)
def test_a_backbone_alone_is_loaded_on_request(model, header, tmp_path):
    source, path = exported(tmp_path, "yolov3_tiny", 3, NARROW)
    backbone = [key for key in source if key.startswith("backbone")]
    length = 4 * sum(source[key].numel() for key in backbone)
    path.write_bytes(header + path.read_bytes()[len(HEADER) :][:length])
    check_load(preset(model[0], 5, 64, *model[1:], NARROW)[0], path, source, backbone)


@pytest.mark.parametrize(
    ("name", "floats", "convolutions"),
    [
        ("yolov2", 19_831_776, 18),
        ("yolov2_tiny", 6_298_480, 7),
        ("yolov3", 40_620_640, 52),
        ("yolov3_tiny", 7_743_344, 9),
        ("yolov4", 26_652_512, 72),
        ("yolov4", 42_509_664, 92),
        ("yolov4_tiny", 4_947_424, 17),
    ],
)
def test_files_as_long_as_the_published_partial_ones_fit(name, floats, convolutions, tmp_path):
    path = tmp_path / "partial.conv"
    with path.open("wb") as file:
        file.write(HEADER)
        file.truncate(len(HEADER) + 4 * floats)
    outline = outline_detector(compose([f"model={name}"]).architecture, Task.unnamed(3, 64))
    filled = load_darknet_weights(outline, path)
    assert sum(key.endswith("conv.weight") for key in filled) == convolutions


def test_the_oldest_files_hold_connected_layers_transposed(tmp_path):
    cfg, weights = write_pair(tmp_path, networks.LOCAL, OLDEST_HEADER)
    imported, manifest = import_darknet(cfg, weights)
    source = state(imported)
    check_load(build_detector(manifest.model, manifest.task), weights, source, source)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-4], "does not fit"),
        (lambda content: content + bytes(4), "does not fit"),
        (lambda content: content[:-4] + np.float32("inf").tobytes(), "infinity"),
        (lambda content: HEADER + content[len(HEADER) :][::-1], "negative variance|NaN"),
    ],
    ids=["one float short", "one extra", "diverged", "the right length by chance"],
)
def test_a_file_that_does_not_fit_is_refused_and_changes_nothing(damage, message, tmp_path):
    _, path = exported(tmp_path, "yolov3_tiny", 3, NARROW)
    path.write_bytes(damage(path.read_bytes()))
    detector = preset("yolov3_tiny", 3, 64, NARROW)[0]
    before = state(detector)
    with pytest.raises(UserError, match=message):
        load_darknet_weights(detector, path)
    torch.testing.assert_close(state(detector), before, rtol=0, atol=0)


@pytest.mark.parametrize("name", ["yolov2_tiny", "yolov4_tiny", "yolov8n"])
def test_another_presets_file_is_refused(name, tmp_path):
    _, path = exported(tmp_path, "yolov3_tiny", 3, NARROW)
    with pytest.raises(UserError, match="does not fit"):
        load_darknet_weights(preset(name, 3, 64, NARROW)[0], path)
