"""Labels and detections for the tests of metrics and reports."""

import json

import numpy as np

from yolofw.ops.boxes import from_xywh
from yolofw.structures import Detections, Objects, Split


def found(boxes=(), scores=None, labels=0):
    boxes = np.array(boxes, np.float32).reshape(-1, 4)
    scores = np.linspace(0.9, 0.5, len(boxes)) if scores is None else scores
    return Detections(boxes, np.array(scores, np.float32), np.full(len(boxes), labels, np.int64))


def split_of(*objects, image_ids=None):
    files = [f"{index}.png" for index in range(len(objects))]
    return Split.of(files, [[200, 200]] * len(objects), objects, image_ids)


def awkward_case(seed, images=6, classes=3):
    """Boxes on a coarse grid, for ties in score and IoU; with crowds and empty images."""
    random = np.random.default_rng(seed)

    def boxes(count):
        corners = random.integers(0, 4, (count, 2)) * 8
        return np.hstack([corners, corners + random.choice([24, 32, 40, 88, 96, 112], (count, 2))])

    objects, detections = [], []
    for labelled, extra in random.integers(0, 9, (images, 2)):
        each = Objects.of(
            boxes(labelled),
            random.integers(0, classes, labelled),
            difficult=random.random(labelled) < 0.2,
            crowd=random.random(labelled) < 0.15,
        )
        near = random.integers(0, labelled, labelled) if labelled else []
        detected = np.vstack(
            [each.boxes[near] + random.choice([0, 0, 4], (labelled, 4)), boxes(extra)]
        )
        labels = np.concatenate([each.labels[near], random.integers(0, classes, extra)])
        objects.append(each)
        detections.append(found(detected, random.integers(1, 10, len(labels)) / 10, labels))
    return split_of(*objects, image_ids=random.permutation(images) * 3 + 1), detections


def coco_reference(shared):
    """The COCO API's demo: a split, its detections and its class names."""
    folder = shared / "reference" / "coco"
    truth = json.loads((folder / "instances_val2014_100.json").read_bytes())
    results = json.loads((folder / "instances_val2014_fakebbox100_results.json").read_bytes())
    label_of = {category["id"]: label for label, category in enumerate(truth["categories"])}
    image_ids = [image["id"] for image in truth["images"]]

    def columns(records, image_id, *keys):
        records = [record for record in records if record["image_id"] == image_id]
        boxes = from_xywh(np.reshape([record["bbox"] for record in records], (-1, 4)))
        labels = [label_of[record["category_id"]] for record in records]
        return boxes, labels, *([record[key] for record in records] for key in keys)

    objects, detections = [], []
    for image_id in image_ids:
        boxes, labels, crowd, areas = columns(truth["annotations"], image_id, "iscrowd", "area")
        objects.append(Objects.of(boxes, labels, crowd=crowd, areas=areas))
        boxes, labels, scores = columns(results, image_id, "score")
        detections.append(found(boxes, scores, labels))
    names = [category["name"] for category in truth["categories"]]
    return split_of(*objects, image_ids=image_ids), detections, names


def noisy(split, detections, class_names, seed):
    """The same with shifted and relabelled copies, so that every kind of error is common."""
    random = np.random.RandomState(seed)  # its stream is frozen, and figures are pinned to it
    worse = []
    for each in detections:
        boxes, labels = each.boxes.repeat(6, axis=0), each.labels.repeat(6)
        shift = random.standard_t(2, (len(boxes), 2)) * 0.15 * (boxes[:, 2:] - boxes[:, :2])
        relabelled = random.rand(len(labels)) < 0.2
        labels = np.where(relabelled, random.randint(len(class_names), size=len(labels)), labels)
        worse.append(found(boxes + np.tile(shift, 2), random.rand(len(labels)), labels))
    return split, worse, class_names
