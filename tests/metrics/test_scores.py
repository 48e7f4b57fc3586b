import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tests.metrics.cases import awkward_case, coco_reference, found, split_of
from yolofw.metrics.coco_results import coco_results
from yolofw.metrics.scores import MAIN_SCORES, score
from yolofw.ops.boxes import from_xywh, iou, to_xywh
from yolofw.structures import Objects

TWELVE = (
    *("map", "map50", "map75", "map_small", "map_medium", "map_large"),
    *("mar1", "mar10", "mar100", "mar_small", "mar_medium", "mar_large"),
)
BOX, FAR_BOX = [0, 0, 10, 10], [50, 50, 60, 60]
seeds = st.integers(0, 10**6)


def pycocotools_evaluation(split, detections, num_classes):
    truth, objects = COCO(), split.objects
    truth.dataset = {
        "info": {},
        "images": [{"id": image_id} for image_id in split.image_ids.tolist()],
        "categories": [{"id": label + 1} for label in range(num_classes)],
        "annotations": [
            {
                "id": row + 1,
                "image_id": int(split.image_ids[split.owners[row]]),
                "category_id": int(objects.labels[row]) + 1,
                "bbox": to_xywh(objects.boxes[row]).tolist(),
                "area": objects.areas[row],
                "iscrowd": int(objects.crowd[row]),
            }
            for row in range(len(objects))
        ],
    }
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(coco_results(split.image_ids, detections)), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation


def devkit_aps(split, detections, label):
    """The VOC devkit's loop, for labels without crowds."""
    ranked = [
        (-confidence, split.image_ids[image], place, image, box)
        for image, each in enumerate(detections)
        for place, (box, confidence) in enumerate(zip(each.boxes, each.scores, strict=True))
        if each.labels[place] == label
    ]
    total = ((split.objects.labels == label) & ~split.objects.difficult).sum()
    taken, wrong, curve = set(), 0, []
    for *_, image, box in sorted(ranked):
        objects = split.objects_of(image)
        objects = objects[objects.labels == label]
        overlaps = iou(box.astype(float), objects.boxes.astype(float))
        if overlaps.max(initial=0) < 0.5:
            wrong += 1
        elif objects.difficult[overlaps.argmax()]:
            continue
        elif (image, overlaps.argmax()) in taken:
            wrong += 1
        else:
            taken.add((image, overlaps.argmax()))
        curve.append((len(taken), len(taken) / (len(taken) + wrong)))

    def best_precision(hits):
        return max((precision for so_far, precision in curve if so_far >= hits), default=0)

    if not total:
        return None, None
    return (
        np.mean([best_precision(tenth * total / 10) for tenth in range(11)]),
        np.mean([best_precision(hits) for hits in range(1, total + 1)]),
    )


def test_all_twelve_figures_of_the_coco_demo(shared):
    scores = score(*coco_reference(shared))
    precisions = 0.504581, 0.696973, 0.572982, 0.585626, 0.519400, 0.501398
    recalls = 0.386813, 0.593680, 0.595353, 0.639811, 0.566421, 0.564291
    assert [scores[key] for key in TWELVE] == pytest.approx([*precisions, *recalls], abs=1e-6)


@pytest.mark.parametrize(
    ("threshold", "voc07", "voc10"), [(0.3, 0.268398, 0.245687), (0.5, 0.030303, 0.022222)]
)
def test_padillas_worked_example(shared, threshold, voc07, voc10):
    objects, detections = [], []
    for file in sorted((shared / "reference/voc/gts").glob("*.txt")):
        labelled = np.loadtxt(file, usecols=range(1, 5), ndmin=2)
        detected = np.loadtxt(shared / "reference/voc/dets" / file.name, usecols=range(1, 6))
        inclusive = np.array([0, 0, 1, 1])
        objects.append(Objects.of(from_xywh(labelled + inclusive), [0] * len(labelled)))
        detections.append(found(from_xywh(detected[:, 1:] + inclusive), detected[:, 0]))
    scores = score(split_of(*objects), detections, ["object"], voc_iou=threshold)
    assert (scores["voc07"], scores["voc10"]) == pytest.approx((voc07, voc10), abs=1e-6)


@given(seeds)
def test_coco_scores_equal_pycocotools(seed):
    split, detections = awkward_case(seed)
    scores, expected = score(split, detections, "abc"), pycocotools_evaluation(split, detections, 3)

    def defined(figures):
        return pytest.approx([None if figure == -1 else figure for figure in figures], abs=1e-12)

    assert [scores[key] for key in TWELVE] == defined(expected.stats)
    per_class = expected.eval["precision"][..., 0, -1].mean(axis=(0, 1))
    assert [each["map"] for each in scores["per_class"].values()] == defined(per_class)


@given(seeds)
def test_voc_scores_equal_the_devkits_loop(seed):
    split, detections = awkward_case(seed)
    split.objects.crowd[:] = False
    for label, each in enumerate(score(split, detections, "abc")["per_class"].values()):
        assert (each["voc07"], each["voc10"]) == pytest.approx(devkit_aps(split, detections, label))


def test_no_area_is_credited_beyond_the_last_recall_reached():
    scores = score(split_of(Objects.of([BOX, FAR_BOX], [0, 0])), [found([BOX])], ["a"])
    assert [scores[key] for key in ("map", "voc07", "voc10")] == pytest.approx(
        [51 / 101, 6 / 11, 0.5]
    )


@pytest.mark.parametrize("cap", [50, 100, 300])
def test_perfect_predictions_score_one_whatever_the_detection_cap(cap):
    boxes = np.array(BOX) + 20 * np.arange(cap)[:, None]
    split = split_of(Objects.of(boxes, [0] * cap))
    scores = score(split, [found(boxes)], ["a"], max_detections=cap)
    assert [scores[key] for key in MAIN_SCORES] == pytest.approx([1] * 5)


def test_coco_counts_a_hundred_detections_of_a_class_in_an_image_and_voc_all():
    scores = score(split_of(Objects.of([BOX], [0])), [found([FAR_BOX] * 100 + [BOX])], ["a"])
    assert (scores["map"], scores["voc10"]) == pytest.approx((0, 1 / 101))


def test_a_difficult_object_is_ignored_by_voc_alone():
    split = split_of(Objects.of([BOX, FAR_BOX], [0, 0], difficult=[False, True]))
    scores = score(split, [found([BOX])], ["a"])
    assert (scores["voc07"], scores["map50"]) == pytest.approx((1, 51 / 101))


def test_detections_inside_a_crowd_are_no_mistake():
    split = split_of(Objects.of([BOX, [40, 40, 200, 200]], [0, 0], crowd=[False, True]))
    scores = score(split, [found([FAR_BOX, FAR_BOX, BOX])], ["a"])
    assert [scores[key] for key in MAIN_SCORES] == pytest.approx([1] * 5)


def test_what_is_undefined_is_null_and_stays_out_of_the_mean():
    scores = score(split_of(Objects.of([BOX], [0])), [found([BOX, BOX], labels=[0, 1])], "ab")
    assert json.loads(json.dumps(scores, allow_nan=False)) == scores
    assert (scores["map"], scores["map_large"], scores["per_class"]["b"]["map"]) == (1, None, None)


@pytest.mark.parametrize("detections", [found(), found([BOX])])
def test_a_split_without_objects_has_no_scores(detections):
    scores = score(split_of(Objects.of([], [])), [detections], ["a"])
    assert {scores[key] for key in (*MAIN_SCORES, *TWELVE)} == {None}


@pytest.mark.parametrize("boxes", [[], [[np.nan] * 4], [[5, 5, 5, 5]]])
def test_finding_nothing_scores_zero(boxes):
    scores = score(split_of(Objects.of([BOX], [0])), [found(boxes)], ["a"])
    assert {scores[key] for key in MAIN_SCORES} == {0}


def test_detections_that_do_not_belong_to_the_split_are_refused():
    split = split_of(Objects.of([BOX], [0]))
    with pytest.raises(ValueError, match="1 images but detections for 2"):
        score(split, [found(), found()], ["a"])
    with pytest.raises(ValueError, match="not one of the 1 classes"):
        score(split, [found([BOX], labels=1)], ["a"])
