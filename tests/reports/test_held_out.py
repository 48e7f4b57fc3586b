import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from benchmarks.simulated import simulate_detector
from tests.metrics.cases import found
from tests.reports.study import CLASSES, labelled_split
from yolofw.errors import UserError
from yolofw.metrics.scores import score
from yolofw.reports import held_out
from yolofw.reports.held_out import read_held_out, write_held_out
from yolofw.runs import Run


@pytest.fixture
def case(tmp_path):
    split = labelled_split(tmp_path / "images", images=8)
    split.image_ids[:] = split.image_ids * 7
    split.objects.crowd[::9] = split.objects.difficult[::7] = True
    detections = [found(), *simulate_detector(np.random.default_rng(0), split, 3, 20, 0.08)[1:]]
    run = Run(tmp_path / "run")
    write_held_out(run, "val", split, detections, CLASSES, [0, 7, 9_000_000_000])
    return run, split, detections


def test_what_is_read_back_scores_exactly_the_same(case):
    run, split, detections = case
    stored = read_held_out(run, "val")
    assert score(stored.split, stored.detections, stored.class_names) == score(
        split, detections, CLASSES
    )


def test_pycocotools_reads_the_files_and_agrees(case):
    run, split, detections = case
    truth = COCO(run.path / "held_out/val/labels.json")
    results = truth.loadRes(str(run.path / "held_out/val/predictions.json"))
    evaluation = COCOeval(truth, results, "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert (truth.getCatIds(), truth.getImgIds()[:2]) == ([0, 7, 9_000_000_000], [7, 14])
    assert evaluation.stats[0] == pytest.approx(score(split, detections, CLASSES)["map"], abs=1e-6)


def test_no_file_names_the_datasets_place(case, tmp_path):
    files = [file for file in case[0].path.rglob("*") if file.is_file()]
    assert len(files) == 10
    assert not any(str(tmp_path).encode() in file.read_bytes() for file in files)


def test_boxes_shrink_with_the_sample(case):
    run, split, _ = case
    stored = held_out.HeldOut(split, [found([[320, 240, 600, 440]])], CLASSES)
    picture = stored.draw_detections(0, np.zeros((360, 480, 3), np.uint8))
    assert picture.getbbox()[::2] == (240, 451)
    assert Image.open(run.path / "predictions.jpg").size == (3 * 484, 2 * 364)


def test_a_cut_file_is_named(case):
    file = case[0].path / "held_out/val/arrays.safetensors"
    file.write_bytes(file.read_bytes()[:-10])
    with pytest.raises(UserError, match=r"arrays\.safetensors is damaged"):
        read_held_out(case[0], "val")


def test_a_later_format_asks_for_an_upgrade(case):
    file = held_out.held_out_folder(case[0], "val") / "arrays.safetensors"
    file.write_bytes(file.read_bytes().replace(rb"\"format\":1", rb"\"format\":9"))
    with pytest.raises(UserError, match="Upgrade yolofw"):
        read_held_out(case[0], "val")
