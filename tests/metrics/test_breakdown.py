import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.metrics.cases import awkward_case, coco_reference, found, noisy, split_of
from yolofw.metrics.breakdown import break_down, confusion
from yolofw.metrics.scene import Scene
from yolofw.structures import Objects

BOX, SHIFTED, SECOND, NOWHERE = [0, 0, 10, 10], [5, 0, 15, 10], [20, 0, 30, 10], [50, 50, 60, 60]


def test_tide_equals_tidecv_on_the_coco_demo(shared):
    """The figures here and below are tidecv 1.0.1's `get_main_errors`, in AP points."""
    gains = break_down(*coco_reference(shared))["tide"]
    expected = 22.2460397, 0.2278910, 0, 0.0189730, 0, 8.5235738
    assert [100 * gain for gain in gains.values()] == pytest.approx(expected, abs=1e-6)


def test_tide_equals_tidecv_where_every_kind_is_common(shared):
    gains = break_down(*noisy(*coco_reference(shared), seed=0))["tide"]
    expected = 12.855417, 6.260401, 3.852205, 1.223143, 1.199783, 3.400452
    assert [100 * gain for gain in gains.values()] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("kind", "box", "label"),
    [
        ("classification", BOX, 1),
        ("localisation", SHIFTED, 0),
        ("both", SHIFTED, 1),
        ("duplicate", BOX, 0),
        ("background", NOWHERE, 0),
    ],
)
def test_one_mistake_costs_under_its_own_kind_alone(kind, box, label):
    third = [40, 0, 50, 10]
    split = split_of(Objects.of([BOX, SECOND, third], [0, 0, 1]))
    detections = found([BOX, box, SECOND, third], labels=[0, label, 0, 1])
    gains = break_down(split, [detections], "ab")["tide"]
    assert [name for name, gain in gains.items() if gain > 0] == [kind]


def test_an_object_that_nothing_aims_at_is_missed():
    split = split_of(Objects.of([BOX, SECOND], [0, 0]))
    assert break_down(split, [found([BOX])], "a")["tide"]["missed"] == pytest.approx(50 / 101)
    aimed_at = break_down(split, [found([SECOND, SHIFTED])], "a")["tide"]
    assert (aimed_at["missed"], aimed_at["localisation"]) == pytest.approx((0, 50 / 101))


def test_shares_are_of_as_many_top_detections_as_the_class_has_objects():
    dogs = [[x, 100, x + 10, 110] for x in range(0, 100, 20)]
    split = split_of(Objects.of([BOX, *dogs, SECOND, NOWHERE], [0] * 6 + [1, 2]))
    on_dog_twice_and_badly, on_cat, on_car, astray = [BOX, BOX, SHIFTED], SECOND, NOWHERE, [150] * 4
    detections = found([*on_dog_twice_and_badly, on_cat, on_car, astray, dogs[0]])
    assert break_down(split, [detections], ["dog", "cat", "car"])["shares"] == pytest.approx(
        {
            "correct": 1 / 6,
            "localisation": 2 / 6,
            "similar": 1 / 6,
            "other": 1 / 6,
            "background": 1 / 6,
        }
    )


def test_without_objects_nothing_is_defined():
    breakdown = break_down(split_of(Objects.of([], [])), [found([BOX])], "a")
    assert {*breakdown["shares"].values(), *breakdown["tide"].values()} == {None}


def test_without_detections_there_are_no_shares():
    breakdown = break_down(split_of(Objects.of([BOX], [0])), [found()], "a")
    assert set(breakdown["shares"].values()) == {None}


def test_confusion_counts_sure_detections_and_unseen_objects():
    split = split_of(Objects.of([BOX, SECOND, NOWHERE], [0, 1, 2]))
    detections = found([BOX, BOX, SECOND, NOWHERE], [0.9, 0.8, 0.7, 0.1], [0, 0, 0, 2])
    assert confusion(Scene(split, [detections], 3), np.array([0, 1])).tolist() == [
        [1, 0, 0, 0],
        [1, 0, 0, 0],
        [0, 0, 0, 1],
        [1, 0, 0, 0],
    ]


@given(st.integers(0, 10**6))
def test_confusion_accounts_for_every_object_once(seed):
    split, detections = awkward_case(seed)
    counts = confusion(Scene(split, detections, 3), np.arange(3))
    labels = split.objects.labels[~split.objects.crowd]
    assert counts[:3].sum(axis=1).tolist() == np.bincount(labels, minlength=3).tolist()
