import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO
from torchvision.datasets import VOCDetection

from tests.data.building import IMAGE, ROW, coco, contents, jpeg, read, voc, write, yolo
from tests.data.test_images import save_turned
from yolofw import UserError
from yolofw.data.converting import write_dataset
from yolofw.data.dataset import Dataset
from yolofw.data.reading import tidy_name
from yolofw.structures import Objects, Split

FORMATS = ["voc", "coco", "yolo"]
NAME = st.sampled_from(["no", "1", "猫", "<b>&=1+1", "# x", "a: b", "null"]) | st.text(max_size=6)
NAMES = st.lists(NAME.map(tidy_name).filter(bool), min_size=1, max_size=4, unique=True)
SPAN = st.tuples(st.floats(0, 1), st.floats(0, 1)).map(sorted)
OBJECT = st.tuples(st.integers(0, 3), SPAN, SPAN)
PICTURE = st.tuples(st.sampled_from([(31, 17), (8000, 9), (20, 641)]), st.lists(OBJECT, max_size=4))


@settings(max_examples=25)
@given(NAMES, st.lists(PICTURE, min_size=3, max_size=5), st.permutations(FORMATS))
def test_a_round_trip_through_all_formats_keeps_boxes_to_a_hundredth(names, pictures, order):
    with tempfile.TemporaryDirectory() as temporary:
        folder, splits = Path(temporary), {}
        for start, name in enumerate(("train", "val", "test")):
            sizes, rows = zip(*pictures[start::3], strict=True)
            files = {f"{name}/{n}.jpg": jpeg(size) for n, size in enumerate(sizes)}
            objects = [
                Objects.of(
                    [np.multiply((x[0], y[0], x[1], y[1]), size * 2) for _, x, y in each],
                    [label % len(names) for label, _, _ in each],
                )
                for size, each in zip(sizes, rows, strict=True)
            ]
            write(folder, files)
            splits[name] = Split.of([folder / file for file in files], sizes, objects)
        dataset = Dataset("none", tuple(names), None, splits)
        for format_name in order:
            write_dataset(dataset, folder / format_name, format_name)
            dataset = read(folder / format_name)
            assert (dataset.format, dataset.class_names) == (format_name, tuple(names))
            assert not any(problem.fatal for problem in dataset.problems)
            for name, split in splits.items():
                found = dataset.splits[name]
                assert found.offsets.tolist() == split.offsets.tolist()
                assert found.objects.labels.tolist() == split.objects.labels.tolist()
                np.testing.assert_allclose(found.objects.boxes, split.objects.boxes, 0, 0.01)


@pytest.fixture
def flagged(tmp_path):
    files = {"a.jpg": IMAGE, "train.json": coco("a.jpg", iscrowd=1, area=7)}
    files |= {"b.jpg": IMAGE, "val.json": coco("b.jpg", difficult=1)}
    return read(write(tmp_path / "source", files))


@pytest.mark.parametrize(
    ("format_name", "losses"),
    [
        ("coco", ["1 difficult objects carry"]),
        ("voc", ["1 crowd regions are marked difficult", "1 mask areas", "2 category ids"]),
        ("yolo", ["1 difficult objects become", "1 crowd regions are not", "1 mask", "2 category"]),
    ],
)
def test_what_a_format_cannot_hold_is_said(flagged, tmp_path, format_name, losses):
    notes = write_dataset(flagged, tmp_path / "out", format_name)
    assert all(note.startswith(loss) for note, loss in zip(notes, losses, strict=True))


def test_pycocotools_opens_what_we_write(flagged, tmp_path):
    write_dataset(flagged, tmp_path / "out", "coco")
    theirs = COCO(tmp_path / "out/annotations/instances_train.json")
    [annotation] = theirs.loadAnns(theirs.getAnnIds(catIds=theirs.getCatIds(catNms=["dog"])))
    assert [annotation[key] for key in ("bbox", "iscrowd", "area")] == [[20, 20, 60, 60], 1, 7]
    assert (tmp_path / "out/train" / theirs.imgs[annotation["image_id"]]["file_name"]).exists()


def test_torchvision_opens_the_voc_that_we_write(flagged, tmp_path):
    write_dataset(flagged, tmp_path / "VOCdevkit/VOC2012", "voc")
    _, target = VOCDetection(tmp_path, "2012", "val")[0]
    [found] = target["annotation"]["object"]
    assert found["bndbox"] == {"xmin": "21", "ymin": "21", "xmax": "80", "ymax": "80"}
    assert (found["name"], found["difficult"]) == ("dog", "1")


@pytest.mark.parametrize("format_name", FORMATS)
def test_namesakes_odd_names_and_rotated_images_survive(tmp_path, format_name):
    names = ["images/val/A.jpg", "images/val/#고양이 v1.2.jpg", "images/val/turned.jpg"]
    labels = {name.replace("images", "labels").replace(".jpg", ".txt"): ROW for name in names}
    folder = write(tmp_path / "source", yolo() | dict.fromkeys(names, IMAGE) | labels)
    save_turned(Image.new("RGB", (100, 200)), folder / names[-1], 6)
    notes = write_dataset(read(folder), tmp_path / "out", format_name)
    assert [note[0] for note in notes] == ["2", "1"]
    written = read(tmp_path / "out")
    assert list(contents(written)["val"].values()) == [[("dog", 20, 20, 80, 80)]] * 4
    with Image.open(next((tmp_path / "out").rglob("turned.*g"))) as plain:
        assert plain.size == (200, 100)


def test_nothing_is_overwritten_and_a_failure_leaves_nothing(tmp_path):
    dataset = read(write(tmp_path / "source", {"a.jpg": IMAGE, "a.xml": voc()}))
    with pytest.raises(UserError, match="overwritten"):
        write_dataset(dataset, tmp_path / "source", "yolo")
    with pytest.raises(UserError, match="can only be read"):
        write_dataset(dataset, tmp_path / "out", "cvat")
    (tmp_path / "source/a.jpg").unlink()
    with pytest.raises(UserError, match=r"a\.jpg"):
        write_dataset(dataset, tmp_path / "out", "yolo")
    assert [path.name for path in tmp_path.iterdir()] == ["source"]
