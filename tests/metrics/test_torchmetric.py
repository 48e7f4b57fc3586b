import json
import multiprocessing
from datetime import timedelta

import pytest
import torch.distributed as distributed

from tests.metrics.cases import awkward_case
from yolofw.metrics.scores import score
from yolofw.metrics.torchmetric import DetectionScores

SPLIT, DETECTIONS = awkward_case(seed=1, images=5)


def test_batches_in_any_order_give_the_score_of_the_whole():
    metric = DetectionScores(SPLIT, "abc")
    for batch in ([4, 1], [0], [3, 2]):
        metric.update(batch, [DETECTIONS[index] for index in batch])
    assert metric.compute() == score(SPLIT, DETECTIONS, "abc")
    assert [len(each) for each in metric.detections()] == [len(each) for each in DETECTIONS]


@pytest.mark.filterwarnings("error")
def test_reset_forgets_the_last_epoch():
    metric = DetectionScores(SPLIT, "abc")
    metric.update(range(5), DETECTIONS)
    assert metric.compute()["map50"] > 0
    metric.reset()
    assert metric.compute()["map50"] == 0


def _score_on_rank(rank, images, folder):
    store = distributed.FileStore(str(folder / "store"), 2)
    distributed.init_process_group(
        "gloo", store=store, rank=rank, world_size=2, timeout=timedelta(seconds=60)
    )
    metric = DetectionScores(SPLIT, "abc")
    for index in images:
        metric.update([index], [DETECTIONS[index]])
    (folder / f"{rank}.json").write_text(json.dumps(metric.compute()))
    distributed.barrier()
    distributed.destroy_process_group()


@pytest.mark.parametrize(
    "shares",
    [
        pytest.param([[0, 2, 4], [1, 3, 0]], id="the sampler pads with a repeat"),
        pytest.param([[0, 1, 2, 3, 4], []], id="a rank has no images"),
    ],
)
def test_two_ranks_score_as_one_process(shares, tmp_path):
    ranks = [
        multiprocessing.get_context("fork").Process(
            target=_score_on_rank, args=(rank, images, tmp_path), daemon=True
        )
        for rank, images in enumerate(shares)
    ]
    for process in ranks:
        process.start()
    for rank, process in enumerate(ranks):
        process.join(90)
        assert process.exitcode == 0
        assert json.loads((tmp_path / f"{rank}.json").read_text()) == score(
            SPLIT, DETECTIONS, "abc"
        )
