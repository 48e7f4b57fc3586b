"""Small models with varied outputs, and things to run them on."""

import cv2
import numpy as np
import torch

from tests.model.support import architecture
from yolofw.manifest import Manifest, Preprocessing
from yolofw.model.builder import build_detector
from yolofw.model.weights import save_weights

NAMES = ("cat", "红细胞", 'a <b> & "c"')
HEADS = {
    "dense": {"neck": "identity", "head": ("grid", {"side": 3, "hidden": 16})},
    "anchor": {"head": ("anchor", {"prior": "none", "scale_xy": 1.1})},
    "square": {"head": ("anchor", {"prior": "none", "size": "square", "classes": "softmax"})},
    "offset": {"head": ("decoupled", {"prior": "none", "coder": "offset", "objectness": True})},
    "distance": {"head": ("decoupled", {"prior": "none", "bins": 4, "width": 0.2})},
}


def lively(model, size=(96, 64), names=NAMES):
    """A detector and its manifest. Fresh batch norms would make it blind to its input."""
    preprocessing = Preprocessing(width=size[0], height=size[1])
    manifest = Manifest(class_names=names, preprocessing=preprocessing, model=model)
    torch.manual_seed(0)
    detector = build_detector(model, manifest.task)
    for module in detector.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    pixels = np.stack([picture(*size, seed) for seed in range(8)])
    with torch.no_grad():
        detector(torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255)
    return detector.eval(), manifest


def write_model(path, head="anchor", **parts):
    save_weights(path, *lively(architecture(**HEADS[head] | parts)))
    return path


def picture(width, height, seed=0):
    blobs = np.random.default_rng(seed).integers(0, 256, (9, 9, 3), np.uint8)
    return cv2.resize(blobs, (width, height))


def write_video(path, frames, size=(64, 48)):
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 12, size)
    for frame in range(frames):
        video.write(picture(*size, frame))
    video.release()
    return path


def assert_same(first, second):
    assert len(first) > 0
    assert first.names == second.names
    np.testing.assert_allclose(first.boxes, second.boxes, atol=0.05)
    np.testing.assert_allclose(first.scores, second.scores, atol=1e-4)
