"""Networks with random weights, and other programs' outputs for them."""

import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from torch import nn

from tests.darknet import peer
from yolofw.darknet.network import read_network
from yolofw.darknet.weights import write_weights
from yolofw.experiments.compose import compose
from yolofw.manifest import Manifest, Preprocessing
from yolofw.model.builder import build_detector
from yolofw.model.layer_graph import LayerGraph
from yolofw.ops.iou import centres, sizes

OPENCV_VARIABLE = "YOLOFW_TEST_OPENCV4"

HEADER = struct.pack("<3iQ", 0, 2, 0, 64)
SHORT_HEADER = struct.pack("<4i", 0, 1, 0, 64)
OLDEST_HEADER = struct.pack("<3fi", 0.001, 0.9, 0.0005, 64)


def cfg_text(compact):
    """A cfg from one whose lines are parted by any white space."""
    return "\n".join(compact.split()) + "\n"


def preset(name, classes=3, size=64, *overrides, seed=0):
    """A preset with its own anchors and lively random weights, and its manifest."""
    manifest = Manifest(
        class_names=tuple(f"class {label}" for label in range(classes)),
        preprocessing=Preprocessing(width=size, height=size),
        model=compose([f"model={name}", "recipe=paper", *overrides]).architecture,
    )
    detector = build_detector(manifest.model, manifest.task)
    return randomise(detector, (3, size, size), seed), manifest


@torch.no_grad()
def randomise(network, shape, seed=0):
    """Weights under which every tensor matters, and signals neither fade nor explode."""
    torch.manual_seed(seed)
    for name, parameter in network.named_parameters():
        if name.endswith("bias"):
            parameter.normal_(0.3 * ("norm" in name), 0.3)
        elif parameter.ndim == 1:
            parameter.uniform_(0.4, 0.8)
        else:
            fan_in = parameter.shape[-1] if parameter.ndim == 3 else parameter[0].numel()
            parameter.normal_(std=(0.3 if name.startswith("head") else 2) * fan_in**-0.5)
    norms = [each for each in network.modules() if isinstance(each, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
    network.train()(torch.rand(2, *shape))
    for norm in norms:
        norm.running_var += 0.2  # Darknet's CPU code and its GPU code differ near zero
    return network.eval()


def write_pair(folder, text, header=HEADER):
    """A cfg with this text, and random weights for it."""
    cfg, weights = folder / "net.cfg", folder / "net.weights"
    cfg.write_text(text)
    network = read_network(cfg)
    graph = LayerGraph(network.shapes[:1], network.layers, [len(network.layers)])
    randomise(graph, network.shapes[0])
    with weights.open("wb") as file:
        write_weights(file, graph, [f"layers.{index}" for index in range(len(network.layers))])
    weights.write_bytes(header + weights.read_bytes()[len(HEADER) :])
    return cfg, weights


def resized_cfg(source, folder, size):
    """A copy of a published cfg, for one image of another size."""
    text = re.sub(r"(?m)^(width|height)\s*=.*", rf"\1={size}", source.read_text())
    copy = folder / source.name
    copy.write_text(re.sub(r"(?m)^(batch|subdivisions)\s*=.*", r"\1=1", text))
    return copy


def random_image(manifest):
    size = manifest.preprocessing
    return np.random.default_rng(0).random((3, size.height, size.width), np.float32)


@torch.no_grad()
def our_rows(detector, image):
    """As `peer.py` gives them."""
    predictions = detector(torch.from_numpy(image)[None])
    boxes, scores = predictions.boxes()[0], predictions.scores()[0]
    if detector.spec.classes == "linear":  # Darknet does not keep v1's scores within 0..1
        scores = predictions.raw_classes[0] * predictions.objectness[0, :, None]
    shares = torch.cat([centres(boxes), sizes(boxes)], 1) / torch.tensor(image.shape[:0:-1] * 2)
    return torch.cat([shares, scores], 1).numpy()


def require_peer(reader):
    if reader == "darknet" and not Path(peer.LIBRARY).exists():
        pytest.skip("needs Debian's darknet package")
    if reader == "opencv" and not os.environ.get(OPENCV_VARIABLE):
        pytest.skip(f"needs OpenCV 4: set {OPENCV_VARIABLE} (see docs/darknet.md)")


def peer_rows(reader, cfg, weights, image):
    require_peer(reader)
    environment = dict(os.environ)
    if reader == "opencv":
        environment["PYTHONPATH"] = os.environ[OPENCV_VARIABLE]
        # OpenCV zeroes the scores below a detection layer's `thresh`.
        text = cfg.read_text().replace("[yolo]", "[yolo]\nthresh=0")
        (cfg := cfg.with_name("opencv.cfg")).write_text(text)
    source, target = cfg.with_name("image.npy"), cfg.with_name("rows.npy")
    np.save(source, image)
    command = [sys.executable, peer.__file__, reader, cfg, weights, source, target]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr[-2000:]
    return np.load(target)


def difference(ours, theirs):
    """The largest relative error of any number, with rows paired up whatever their order.

    An error in a number near zero is taken relative to a hundredth.
    """
    assert ours.shape == theirs.shape
    assert theirs[:, 4:].std() > 1e-3
    _, partner = linear_sum_assignment(cdist(ours, theirs))
    return (abs(ours - theirs[partner]) / np.maximum(abs(theirs[partner]), 0.01)).max()
