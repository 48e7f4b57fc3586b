import base64
import sys
from pathlib import Path

import pytest

from tests.data.building import (
    DOG,
    IMAGE,
    TWO_DOGS,
    contents,
    jpeg,
    only_image,
    problems,
    read,
    write,
)
from yolofw import converters
from yolofw.plugins import PLUGIN_PATH_VARIABLE

CVAT = """<annotations><meta><project><labels>
<label><name>owl</name></label><label><name>dog</name></label></labels></project></meta>
<image name="a.jpg" subset="Train" width="200" height="100">
  <box label="dog" xtl="20" ytl="20" xbr="80" ybr="80"/>
  <box label="dog" xtl="30" ytl="40" xbr="70" ybr="60" rotation="90"/>
  <polygon label="dog" points="20,50;50,20;80,80"/>
  <ellipse label="dog" cx="50" cy="50" rx="30" ry="30" rotation="45"/>
  <mask label="dog" rle="1" left="20" top="20" width="60" height="60"/>
  <points label="dog" points="1,1"/>
  <box label="dog" xtl="x" ytl="20" xbr="80" ybr="80"/>
</image>
<image name="b.jpg" subset="Validation"/></annotations>"""


def test_cvat_shapes_become_their_boxes(tmp_path):
    dataset = read(write(tmp_path, {"annotations.xml": CVAT, "i/a.jpg": IMAGE, "i/b.jpg": IMAGE}))
    assert (dataset.format, dataset.class_names) == ("cvat", ("owl", "dog"))
    shapes = [DOG, ("dog", 40, 30, 60, 70), DOG, DOG, DOG]
    assert contents(dataset) == {"train": {"a.jpg": shapes}, "val": {"b.jpg": []}}
    assert [(p.kind, p.line) for p in dataset.problems] == [("bad_row", 10), ("unused_shape", None)]


def test_cvat_video_tracks_are_refused_with_the_fix(tmp_path):
    files = {"annotations.xml": "<annotations><track/></annotations>", "a.jpg": IMAGE}
    [problem] = read(write(tmp_path, files)).problems
    assert "CVAT for images" in problem.message


def shape(kind, *points):
    return {"label": "dog", "shape_type": kind, "points": points}


def test_labelme_shapes_become_their_boxes(tmp_path):
    shapes = [
        shape("rectangle", [80, 20], [20, 80]),
        shape("polygon", [20, 50], [50, 20], [80, 80]),
        shape("circle", [50, 50], [68, 74]),
        shape("line", [1, 1], [9, 9]),
    ]
    dataset = read(write(tmp_path, {"a.jpg": IMAGE, "a.json": {"shapes": shapes}}))
    assert (dataset.format, only_image(dataset)) == ("labelme", [DOG] * 3)
    assert problems(dataset) == [("unused_shape", "a.json", None)]


def test_an_image_that_only_labelme_holds_is_read_from_the_cache(tmp_path):
    document = {"shapes": [shape("rectangle", [20, 20], [80, 80])], "imagePath": "gone.jpg"}
    document["imageData"] = base64.b64encode(jpeg()).decode()
    assert only_image(read(write(tmp_path, {"a.json": document}))) == [DOG]
    assert [file.name for file in tmp_path.iterdir()] == ["a.json"]


@pytest.fixture
def csv_plugin(monkeypatch):
    converters.parts()
    monkeypatch.setattr(converters, "_parts", dict(converters._parts))
    plugin = Path(__file__).parents[3] / "plugins" / "csv_labels.py"
    monkeypatch.setenv(PLUGIN_PATH_VARIABLE, str(plugin))
    loaded = set(sys.modules)
    yield
    for name in set(sys.modules) - loaded:
        if name.startswith("yolofw_plugin_"):
            del sys.modules[name]  # so that it registers again for a later test


def test_the_example_plugin_adds_a_format(tmp_path, csv_plugin):
    header = "\ufefffilename,width,height,class,xmin,ymin,xmax,ymax\r\n"
    files = {
        "train/a.jpg": IMAGE,
        "valid/b.jpg": IMAGE,
        "train/_annotations.csv": f"{header}a.jpg,200,100,dog,20,20,80,80\r\n",
        "valid/_annotations.csv": f"{header}b.jpg,200,100,dog,20,20,80,80\r\nb.jpg,1,1,dog\r\n",
    }
    dataset = read(write(tmp_path, files))
    assert (dataset.format, contents(dataset)) == ("csv", TWO_DOGS)
    assert problems(dataset) == [("bad_row", "_annotations.csv", 3)]
