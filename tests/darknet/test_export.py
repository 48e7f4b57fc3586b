import logging

import numpy as np
import pytest

from tests.darknet import networks
from tests.darknet.support import (
    difference,
    our_rows,
    peer_rows,
    preset,
    random_image,
    write_pair,
)
from yolofw.darknet.export import export_darknet
from yolofw.darknet.importing import import_darknet
from yolofw.errors import UserError

NARROW = "model.backbone.width=0.0625", "model.backbone.depth=0.25"
TINY = ("model.backbone.width=0.0625",)
V1 = *NARROW, "model.head.side=2", "model.head.hidden=16"
PRESETS = {
    "yolov1": (V1, "darknet"),
    "yolov1_tiny": ((*TINY, "model.head.side=2"), "darknet"),
    "yolov2": (NARROW, "darknet"),
    "yolov2_tiny": (TINY, "darknet"),
    "yolov3": (NARROW, "darknet"),
    "yolov3_tiny": (TINY, "darknet"),
    "yolov3_spp": (NARROW, "darknet"),
    "yolov4": (NARROW, "opencv"),
    "yolov4_tiny": (TINY, "opencv"),
}


@pytest.mark.parametrize("name", PRESETS)
def test_an_export_gives_our_outputs_when_read_back_and_in_its_own_program(name, tmp_path, caplog):
    overrides, reader = PRESETS[name]
    detector, manifest = preset(name, 3, 128, *overrides)
    with caplog.at_level(logging.WARNING):
        cfg, weights, names = export_darknet(detector, manifest, tmp_path)
    assert ("needs AlexeyAB's Darknet" in caplog.text) == (reader == "opencv")

    image = random_image(manifest)
    ours = our_rows(detector, image)
    again, read_back = import_darknet(cfg, weights, names)
    assert difference(our_rows(again, image), ours) < 1e-3
    assert read_back.class_names == manifest.class_names
    assert read_back.preprocessing.fit == manifest.preprocessing.fit
    assert read_back.model.loss.name == manifest.model.loss.name
    assert difference(ours, peer_rows(reader, cfg, weights, image)) < 1e-3


def test_the_pools_of_spp_are_as_wide_as_in_the_file(tmp_path):
    # Only on a map wider than 7 cells do all three pools differ.
    detector, manifest = preset("yolov3_spp", 1, 256, *NARROW)
    cfg, weights, _ = export_darknet(detector, manifest, tmp_path)
    image = random_image(manifest)
    coarsest = our_rows(detector, image)[-192:]
    assert difference(coarsest, peer_rows("darknet", cfg, weights, image)[:192]) < 1e-3


@pytest.mark.parametrize("name", networks.ORIGINAL)
def test_an_import_can_be_exported_again(name, tmp_path):
    detector, manifest = import_darknet(*write_pair(tmp_path, networks.ORIGINAL[name]))
    cfg, weights, _ = export_darknet(detector, manifest, tmp_path / "again")
    image = random_image(manifest)
    assert difference(our_rows(detector, image), peer_rows("darknet", cfg, weights, image)) < 1e-3


def test_another_epsilon_is_folded_into_the_variance(tmp_path):
    detector, manifest = preset("yolov3_tiny", 3, 64, *TINY)
    detector.neck.top.norm.eps = 0.5
    again, _ = import_darknet(*export_darknet(detector, manifest, tmp_path))
    image = random_image(manifest)
    np.testing.assert_allclose(our_rows(again, image), our_rows(detector, image), 1e-4, 1e-6)


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("yolov8n", (), "the head 'decoupled'"),
        ("yolov5n", (), "size=square"),
        ("yolov3_tiny", (*TINY, "model.neck.activation=hardswish"), r"Hardswish \(at neck.top\)"),
        ("yolov2", (*NARROW, "model.head.scale_xy=1.1"), "scale_xy"),
        ("yolov1_tiny", (*TINY, "model.head.predictor=conv"), "predictor=conv"),
        ("yolov1_tiny", TINY, "pooling of a 2×2 map to 7×7.*side=2"),
        ("yolov3", ("model/backbone=csp_focus_tiny", "model.neck.width=0.1"), "operation"),
    ],
)
def test_what_darknet_cannot_hold_is_refused_by_name(name, overrides, message, tmp_path):
    with pytest.raises(UserError, match=message):
        export_darknet(*preset(name, 3, 128, *overrides), tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_stretched_input_is_recorded_with_a_warning(tmp_path, caplog):
    model = import_darknet(*write_pair(tmp_path, networks.ONE_LAYER), fit="stretch")
    assert import_darknet(*export_darknet(*model, tmp_path))[1].preprocessing.fit == "stretch"
    assert "the original has no stretched input" in caplog.text


def test_files_are_named_after_out_and_never_overwritten(tmp_path):
    model = import_darknet(*write_pair(tmp_path, networks.ONE_LAYER))
    paths = export_darknet(*model, tmp_path / "v1.2.cfg")
    assert [path.name for path in paths] == ["v1.2.cfg", "v1.2.weights", "v1.2.names"]

    (tmp_path / "model.names").write_text("mine")
    with pytest.raises(UserError, match=r"model\.names exists already"):
        export_darknet(*model, tmp_path)
    assert [path.read_text() for path in tmp_path.glob("model.*")] == ["mine"]
