"""Runs a cfg and weights in another program: `python peer.py READER CFG WEIGHTS IN.npy OUT.npy`.

It is a process of its own because Darknet exits on errors, and because the OpenCV that reads
Darknet's files is older than the one that yolofw uses. The input is [3, height, width]. Each row of
the output is a box's centre and size as shares of the image, then its classes' scores.
"""

import ctypes
import re
import sys
from pathlib import Path

import numpy as np

LIBRARY = "/usr/lib/darknet/libdarknet.so"


class Detection(ctypes.Structure):
    _fields_ = (
        ("box", ctypes.c_float * 4),
        ("classes", ctypes.c_int),
        ("scores", ctypes.POINTER(ctypes.c_float)),
        ("mask", ctypes.c_void_p),
        ("objectness", ctypes.c_float),
        ("sort_class", ctypes.c_int),
    )


def darknet(cfg, weights, image):
    library = ctypes.CDLL(LIBRARY)
    library.load_network.restype = ctypes.c_void_p
    library.get_network_boxes.restype = ctypes.POINTER(Detection)
    network = ctypes.c_void_p(library.load_network(cfg.encode(), weights.encode(), 0))
    library.network_predict(network, ctypes.c_void_p(image.ctypes.data))
    count, keep_all, (_, height, width) = ctypes.c_int(), ctypes.c_float(-1e9), image.shape
    found = library.get_network_boxes(
        network, width, height, keep_all, keep_all, None, 1, ctypes.byref(count)
    )[: count.value]
    boxes = np.array([list(each.box) for each in found])
    text = Path(cfg).read_text()
    if "[detection]" in text:
        boxes /= [width, height] * 2  # this layer ignores the request for shares
    classes = int(re.findall(r"^classes\s*=\s*(\d+)", text, re.MULTILINE)[-1])
    return np.hstack([boxes, [each.scores[:classes] for each in found]])


def opencv(cfg, weights, image):
    import cv2

    network = cv2.dnn.readNetFromDarknet(cfg, weights)
    network.enableWinograd(False)
    network.setInput(image[None])
    rows = np.vstack(network.forward(network.getUnconnectedOutLayersNames()))
    return np.delete(rows, 4, axis=1)  # the objectness is in the scores already


if __name__ == "__main__":
    reader, cfg, weights, source, target = sys.argv[1:]
    np.save(target, {"darknet": darknet, "opencv": opencv}[reader](cfg, weights, np.load(source)))
