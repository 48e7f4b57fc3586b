"""Published datasets and other tools' exports, as they are."""

from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO

from tests.data.building import contents, read
from yolofw import UserError
from yolofw.data.opening import read_sound_dataset
from yolofw.data.options import DataOptions


@pytest.mark.parametrize(
    ("name", "format_name", "images", "boxes", "difficult", "crowds", "classes"),
    [
        ("bccd", "voc", {"train": 205, "val": 87, "test": 72}, 4888, 0, 0, 3),
        ("aquarium", "yolo", {"train": 448, "val": 127, "test": 63}, 4817, 0, 0, 7),
        ("tiny_coco", "coco", {"train": 50, "val": 50}, 852, 0, 10, 80),
        ("coco_val128", "yolo", {"val": 128}, 898, 0, 0, 80),
        ("voc100", "voc", 100, 273, 38, 0, 20),
    ],
)
def test_published_counts(shared, name, format_name, images, boxes, difficult, crowds, classes):
    dataset = read_sound_dataset(DataOptions(path=str(shared / "data" / name)))
    found = {name: len(split) for name, split in dataset.splits.items()}
    assert images in (found, sum(found.values()))
    objects = [split.objects for split in dataset.splits.values()]
    totals = np.sum([(len(o), o.difficult.sum(), o.crowd.sum()) for o in objects], axis=0)
    assert totals.tolist() == [boxes, difficult, crowds]
    assert (dataset.format, len(dataset.class_names)) == (format_name, classes)


def test_coco_is_read_as_pycocotools_reads_it(shared):
    dataset = read(shared / "data/tiny_coco")
    theirs = COCO(shared / "data/tiny_coco/annotations/instances_val2017.json")
    split = dataset.splits["val"]
    for index, image_id in enumerate(split.image_ids.tolist()):
        assert Path(split.files[index]).name == theirs.imgs[image_id]["file_name"]
        objects = split.objects_of(index)
        for row, annotation in enumerate(theirs.imgToAnns[image_id]):
            x, y, width, height = annotation["bbox"]
            assert objects.boxes[row] == pytest.approx([x, y, x + width, y + height], abs=0.011)
            assert objects.areas[row] == annotation["area"]
            assert dataset.category_ids[objects.labels[row]] == annotation["category_id"]


def by_image(dataset):
    splits = contents(dataset).values()
    return {name: sorted(found) for split in splits for name, found in split.items() if found}


@pytest.mark.parametrize(
    ("export", "images"),
    [
        ("coco_format_v1", 100),
        ("coco_format_v2", 100),
        ("yolo_format", 100),
        ("cvat_format", 100),
        ("labelme_format", 5),
    ],
)
def test_other_tools_exports_of_voc_agree_to_its_one_pixel_offset(shared, export, images):
    original = by_image(read(shared / "data/voc100"))
    pictures = str(shared / "data/voc100/JPEGImages")
    exported = by_image(read(shared / "formats/voc100_labels" / export, images=pictures))
    assert len(exported) == images
    for name, found in exported.items():
        assert found == [(c, x1 + 1, y1 + 1, x2, y2) for c, x1, y1, x2, y2 in original[name]]


COCO_SAMPLE = {
    "train": {"a.jpg": [("b", 2, 2, 5, 3)]},
    "val": {"b.jpg": [("a", 0, 0, 1, 2), ("b", 0, 0, 1, 9)]},
}
YOLO_SAMPLE = {"1.jpg": [("label_2", 0, 2, 4, 4), ("label_4", 3, 3, 5, 6)]}


def roboflow(first):
    return {
        "train": {
            "train_001.jpg": [("label_0", *first)],
            "train_002.jpg": [("label_1", 0, 0, 2, 4)],
        },
        "val": {"val_001.jpg": [("label_0", 0, 0, 1, 2), ("label_1", 0, 0, 9, 1)]},
    }


SAMPLES = {
    "coco_dataset/coco_instances": COCO_SAMPLE,
    "coco_dataset/coco_roboflow": COCO_SAMPLE,
    "coco_dataset/mmdet_coco": COCO_SAMPLE,
    "coco_dataset/coco_image_info": "no labelled object",
    "roboflow_dataset/coco": roboflow((2, 1, 5, 2)),
    "roboflow_dataset/yolo": roboflow((2, 1, 5, 2)),
    "roboflow_dataset/voc": roboflow((1, 0, 5, 2)),
    "roboflow_dataset/yolo_obb": "oriented",
    "voc_dataset/voc_dataset1": {
        "train": {"2007_000001.jpg": [("cat", 0, 1, 3, 4), ("person", 3, 4, 6, 7)]},
        "test": {"2007_000002.jpg": []},
    },
    "voc_dataset/voc_dataset2": "no images",
    "voc_dataset/voc_dataset3": {"train": {"2007_000001.jpg": [("cat", 0, 1, 3, 4)]}},
    "yolo_dataset/annotations": {"train": YOLO_SAMPLE},
    "yolo_dataset/labels": {"train": YOLO_SAMPLE, "val": YOLO_SAMPLE},
    "yolo_dataset/strict": {"train": YOLO_SAMPLE},
}


@pytest.mark.parametrize("sample", SAMPLES)
def test_datumaros_samples_read_right_or_are_refused_for_a_true_reason(shared, sample):
    options = DataOptions(path=str(shared / "formats/datumaro" / sample))
    if isinstance(SAMPLES[sample], str):
        with pytest.raises(UserError, match=SAMPLES[sample]):
            read_sound_dataset(options)
    else:
        assert contents(read_sound_dataset(options)) == SAMPLES[sample]
