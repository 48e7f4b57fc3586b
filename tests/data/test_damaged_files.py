"""Whatever is done to a label file, reading it gives a sound dataset or a message."""

import json
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.data.building import IMAGE, ROW, coco, read, voc, write, yolo
from tests.data.converters.test_other_formats import CVAT, shape
from yolofw import UserError
from yolofw.data.check import check_dataset

IMAGES = {"a.jpg": IMAGE, "b.jpg": IMAGE}
COCO = coco("a.jpg", "b.jpg", area=5, iscrowd=0, segmentation=[[1, 2, 3, 4, 5, 6]])
COCO["images"][0] |= {"width": 200, "height": 100}
LABELME = {"shapes": [shape("circle", [50, 50], [60, 60]), shape("polygon", [1, 1], [9, 9])]}
LABELME |= {"imagePath": "a.jpg", "imageData": "AAAA", "imageWidth": 200, "imageHeight": 100}
DARKNET = IMAGES | {"a.txt": ROW, "obj.names": "cat\ndog\n", "list.txt": "x/a.jpg\n./b.jpg\n"}
DARKNET["obj.data"] = "classes = 2\ntrain = list.txt\nnames = obj.names\n"
VOC = IMAGES | {"a.xml": '<?xml version="1.0" encoding="latin-1"?>' + voc(), "train.txt": "a\nb\n"}
YAML = "path: .\ntrain: [images/train]\nval: images/val\nnc: 2\nnames: {0: cat, 1: dog}\n"
TARGETS = {
    "data.yaml": yolo() | {"data.yaml": YAML},
    "labels/train/a.txt": yolo(ROW + "0 0.1 0.1 0.2 0.3 0.4 0.2\n"),
    "a.txt": IMAGES | {"a.txt": ROW * 2},
    "obj.data": DARKNET,
    "obj.names": DARKNET,
    "list.txt": DARKNET,
    "a.xml": VOC,
    "train.txt": VOC,
    "train.json": IMAGES | {"train.json": json.dumps(COCO)},
    "annotations.xml": IMAGES | {"annotations.xml": CVAT},
    "c.json": IMAGES | {"c.json": json.dumps(LABELME)},
}
# No piece holds a slash or two dots, so that no damaged path leads out of the test's folder.
PIECES = [
    *(b"", b"0", b"-1", b"1e999", b"1e38", b"1e-320", b"NaN", b"nan", b"-Infinity", b"9" * 400),
    *(b"9" * 5000, b"null", b"true", b"[]", b"{}", b"[[]]", b'""', b'"x"', b'{"image_id": 1}'),
    *(b"[" * 3000, b"<a>" * 3000, b"\0", b"\xff", b"\xff\xfe", b"\\ud800", b'"\\ud800"', b"\n"),
    *(b"&a", b"*a", b"!!binary", b"? ", b"<!--", b"&#0;", b"#", b"{0}", b"%s", b"x" * 600),
    *(b"rot13", b"hex", b"idna", b"unicode_escape", b'"\\0"', b'"\\U99999999"', "²٣".encode()),
]
TOKEN = re.compile(rb'"[^"<]*"|\[[^][]*\]|\{[^{}]*\}|[\w./-]+|.', re.DOTALL)


def damage(text, edits):
    tokens = TOKEN.findall(text.encode())
    for where, how, piece in edits:
        at = where % len(tokens)
        if how == "replace":
            tokens[at] = piece
        elif how == "insert":
            tokens.insert(at, piece)
        elif how == "inside":
            tokens[at] = tokens[at][:1] + piece + tokens[at][-1:]
        else:
            del tokens[at + 1 :]
    return b"".join(tokens)


def assert_sound_or_refused(folder):
    try:
        dataset = read(folder)
    except UserError as error:
        str(error).encode(errors="backslashreplace")
        return
    json.dumps(check_dataset(dataset, "x").as_json(), ensure_ascii=False, allow_nan=False).encode()
    assert len(set(dataset.class_names)) == len(dataset.class_names)
    assert dataset.fingerprints.keys() == dataset.splits.keys()
    for split in dataset.splits.values():
        boxes, labels = split.objects.boxes, split.objects.labels
        assert ((boxes >= 0) & (boxes <= np.tile(split.sizes[split.owners], 2))).all()
        assert (boxes[:, 2:] >= boxes[:, :2]).all()
        assert ((labels >= 0) & (labels < len(dataset.class_names))).all()
        assert np.isfinite(split.objects.areas).all()


HOWS = ["replace", "replace", "replace", "inside", "insert", "cut"]
EDIT = st.tuples(st.integers(0, 500), st.sampled_from(HOWS), st.sampled_from(PIECES))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("file", TARGETS)
@given(edits=st.lists(EDIT, min_size=1, max_size=3))
def test_a_damaged_file_never_crashes_the_reader(file, edits):
    with tempfile.TemporaryDirectory() as folder:
        files = TARGETS[file] | {file: damage(TARGETS[file][file], edits)}
        assert_sound_or_refused(write(Path(folder), files))
