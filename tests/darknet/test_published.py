"""Our presets and our reader against the published cfg files, as other programs run them."""

import pytest
import torch

from tests.darknet.support import (
    difference,
    our_rows,
    peer_rows,
    preset,
    random_image,
    require_peer,
    resized_cfg,
)
from yolofw.darknet.export import export_darknet
from yolofw.darknet.importing import import_darknet
from yolofw.darknet.network import read_network
from yolofw.darknet.weights import count_floats, stored_tensors
from yolofw.model.layer_graph import LayerGraph

# The COCO cfg of v4-tiny uses anchors 1, 2 and 3 on its finer level.
V4_TINY_ANCHORS = "model.head.anchors=[[[23,27],[37,58],[81,82]],[[81,82],[135,169],[344,319]]]"


@pytest.mark.parametrize(
    ("name", "published", "classes", "size", "reader"),
    [
        ("yolov1_tiny", "yolov1-tiny", 20, 448, "darknet"),
        ("yolov2", "yolov2-voc", 20, 64, "darknet"),
        ("yolov2_tiny", "yolov2-tiny-voc", 20, 64, "darknet"),
        ("yolov3", "yolov3", 80, 64, "darknet"),
        ("yolov3_tiny", "yolov3-tiny", 80, 64, "darknet"),
        ("yolov3_spp", "yolov3-spp", 80, 64, "darknet"),
        ("yolov4", "yolov4", 80, 64, "opencv"),
        ("yolov4_tiny", "yolov4-tiny", 80, 64, "opencv"),
    ],
)
def test_a_preset_is_its_published_network(
    name, published, classes, size, reader, shared, tmp_path
):
    require_peer(reader)
    detector, manifest = preset(name, classes, size, *[V4_TINY_ANCHORS] * (name == "yolov4_tiny"))
    cfg = resized_cfg(shared / f"darknet/cfg/{published}.cfg", tmp_path, size)
    _, weights, _ = export_darknet(detector, manifest, tmp_path / "export")
    image = random_image(manifest)
    theirs = peer_rows(reader, cfg, weights, image)
    imported = import_darknet(cfg, weights)[0] if "tiny" in name else None
    weights.unlink()  # up to 250 MB
    assert difference(our_rows(detector, image), theirs) < 1e-3
    if imported:
        assert difference(our_rows(imported, image), theirs) < 1e-3


@pytest.mark.parametrize(
    ("name", "floats"),
    [
        ("yolov1", 197_328_243),
        ("yolov1-tiny", 27_099_950),
        ("yolov2", 50_983_561),
        ("yolov2-voc", 50_676_061),
        ("yolov2-tiny", 11_237_145),
        ("yolov2-tiny-voc", 15_867_885),
        ("yolov3", 62_001_757),
        ("yolov3-voc", 61_678_657),
        ("yolov3-tiny", 8_858_734),
        ("yolov3-spp", 63_052_381),
        ("yolov4", 64_429_405),
        ("yolov4-tiny", 6_062_814),
    ],
)
def test_a_published_cfg_needs_as_many_values_as_its_weights_hold(name, floats, shared):
    network = read_network(shared / f"darknet/cfg/{name}.cfg")
    with torch.device("meta"):
        graph = LayerGraph(network.shapes[:1], network.layers, [0])
    names = (f"layers.{index}" for index in range(len(network.layers)))
    assert count_floats(stored_tensors(graph, name) for name in names) == floats
