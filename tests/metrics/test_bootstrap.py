import numpy as np
import pytest

from benchmarks.simulated import simulate_detector, simulate_split
from tests.metrics.cases import split_of
from yolofw.metrics import bootstrap
from yolofw.metrics.matching import match_coco, match_voc
from yolofw.metrics.precision import COCO_RECALLS, VOC07_RECALLS
from yolofw.metrics.scene import Scene
from yolofw.metrics.scores import score


def study(random, images):
    split = simulate_split(random, images, objects=3, classes=3)
    return split, simulate_detector(random, split, classes=3, count=12, blur=0.08)


@pytest.mark.parametrize("max_blocks", [256, 4])
def test_a_resample_scores_as_the_split_with_those_images_repeated(max_blocks, monkeypatch):
    monkeypatch.setattr(bootstrap, "MAX_BLOCKS", max_blocks)
    split, detections = study(np.random.default_rng(0), images=7)
    scene = Scene(split, detections, 3)
    coco = bootstrap.resampled_ap(scene, match_coco(scene), COCO_RECALLS).mean(axis=0)
    (voc,) = bootstrap.resampled_ap(scene, match_voc(scene), VOC07_RECALLS)
    blocks, draws = bootstrap.draw_images(len(split))
    for row, draw in enumerate(draws[:30]):
        images = np.arange(len(split)).repeat(draw[blocks].astype(int))
        repeated = split_of(*map(split.objects_of, images))
        expected = score(repeated, [detections[image] for image in images], "abc")
        assert (coco[row], voc[row]) == pytest.approx((expected["map"], expected["voc07"]))


def test_the_resamples_spread_as_scores_on_fresh_images_do():
    random = np.random.default_rng(0)
    fresh, spreads = [], []
    for _ in range(100):
        scene = Scene(*study(random, images=40), 3)
        ap = bootstrap.resampled_ap(scene, match_coco(scene), COCO_RECALLS).mean(axis=0)
        fresh.append(ap[0])
        spreads.append(ap[1:].std())
    assert np.mean(spreads) == pytest.approx(np.std(fresh), rel=0.2)
