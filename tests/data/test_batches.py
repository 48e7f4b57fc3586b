import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from yolofw.data.augment import Augmenter, Canvas
from yolofw.data.augment_options import AugmentOptions
from yolofw.data.batches import Batches, BatchPlan, RankSampler
from yolofw.data.image_cache import ResizedImages
from yolofw.data.opening import open_dataset
from yolofw.data.options import DataOptions
from yolofw.manifest import PartChoice, Preprocessing


def plan(images=10, batch_size=4, epochs=10, seed=0, **options):
    return BatchPlan(images, batch_size, epochs, seed, AugmentOptions(**options), (320, 256), 32)


def draws(requests):
    return [pair for each in requests for pair in zip(each.indices, each.repeats, strict=True)]


def first_request(batch_plan, epoch):
    return next(batch_plan.requests(epoch))[0]


@given(st.integers(1, 40), st.integers(1, 3), st.integers(1, 3), st.integers(1, 3))
def test_devices_and_accumulation_share_out_the_same_steps(images, devices, accumulation, piece):
    whole = plan(images, devices * accumulation * piece)
    alone = list(RankSampler(whole, lambda: 3))
    ranks = [list(RankSampler(whole, lambda: 3, r, devices, accumulation)) for r in range(devices)]
    for step, request in enumerate(alone):
        pieces = [each for rank in ranks for each in rank[step * accumulation :][:accumulation]]
        assert sorted(draws(pieces)) == sorted(draws([request]))
    assert {index for index, _ in draws(alone)} == set(range(images))
    assert len(set(draws(alone))) == len(alone) * whole.batch_size


def test_mosaic_is_off_in_every_late_epoch_wherever_a_run_resumes():
    calm = [not any(first_request(plan(calm=0.2), epoch).partners) for epoch in range(10)]
    assert calm == [False] * 8 + [True] * 2


def test_a_few_partners_need_no_image_beyond_the_batch():
    for (request,) in plan(images=21, batch_size=8, partners=4).requests(epoch=0):
        assert request.partners == [request.indices[:4]] * 4 + [request.indices[4:]] * 4


def test_the_canvas_grows_to_full_size():
    canvases = [first_request(plan(start_scale=0.5), epoch).canvas for epoch in range(10)]
    assert canvases == sorted(canvases)
    assert canvases[0].width <= 192
    assert canvases[-3:] == [Canvas(320, 256)] * 3


def test_multi_scale_changes_size_every_ten_steps():
    steps = plan(images=400, multi_scale=(0.5, 1.5)).requests(epoch=0)
    widths = np.array([pieces[0].canvas.width for pieces in steps]).reshape(10, 10)
    assert (widths == widths[:, :1]).all()
    assert len(np.unique(widths)) > 2
    assert set(widths.flat) <= set(range(160, 481, 32))


def test_a_sample_follows_from_seed_epoch_and_index(shapes):
    split = open_dataset(DataOptions(path=str(shapes))).splits["train"]
    images = ResizedImages(split, Preprocessing(width=64, height=64), cache=True)
    noise = AugmentOptions(transforms=(PartChoice(name="GaussNoise", p=1.0),))
    request = first_request(plan(), 0)._replace(canvas=Canvas(64, 64))

    def pixels(seed, epoch):
        return Batches(Augmenter(split, images, noise, 114), seed)[
            request._replace(epoch=epoch)
        ].images

    assert np.array_equal(pixels(0, 0), pixels(0, 0))
    assert not np.array_equal(pixels(0, 0), pixels(0, 1))
    assert not np.array_equal(pixels(0, 0), pixels(1, 0))
    assert first_request(plan(seed=1), 0).indices != request.indices
