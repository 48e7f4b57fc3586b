import numpy as np
import pytest
from scipy import stats

from yolofw.reports.statistics import estimate

TRIALS = 1000


def simulate(random, images, gaps, quirk=0.0):
    """Groups of three seeds whose score is a mean over images. The seeds' deviation is 1."""
    draws = np.vstack([np.ones(images), random.multinomial(images, [1 / images] * images, 60)])
    difficulty = random.normal(0, 20, images)
    groups = []
    for gap in gaps:
        of_model = gap + difficulty + random.normal(0, quirk, images)
        by_image = of_model + random.normal(0, 1, (3, 1)) + random.normal(0, 2, (3, images))
        groups.append(by_image @ draws.T / images)
    return groups


@pytest.mark.parametrize(
    "quirk",
    [
        pytest.param(0, id="seed noise alone"),
        pytest.param(4, id="both alike"),
        pytest.param(15, id="mostly the choice of images"),
    ],
)
def test_with_no_true_difference_at_most_7_percent_are_called_different(quirk):
    random = np.random.default_rng(0)
    studies = (simulate(random, 72, [0, 0], quirk) for _ in range(TRIALS))
    verdicts = [estimate([a], [b]).verdict for a, b in studies]
    assert 1 - verdicts.count("not distinguishable") / TRIALS <= 0.07


def test_a_gap_of_four_seed_deviations_is_found_at_least_80_percent_of_the_time():
    random = np.random.default_rng(0)
    studies = (simulate(random, 500, [4, 0]) for _ in range(TRIALS // 4))
    verdicts = [estimate([a], [b]).verdict for a, b in studies]
    assert verdicts.count("better") / len(verdicts) >= 0.8
    assert "worse" not in verdicts


def test_among_five_equal_groups_at_most_7_percent_of_studies_find_anything():
    random = np.random.default_rng(0)
    alarms = 0
    for _ in range(TRIALS // 2):
        groups = simulate(random, 72, [0] * 5)
        pairs = [(a, b) for place, a in enumerate(groups) for b in groups[:place]]
        verdicts = {estimate([a], [b], len(pairs)).verdict for a, b in pairs}
        alarms += verdicts != {"not distinguishable"}
    assert alarms / (TRIALS // 2) <= 0.07


def steady(*scores):
    """A group whose scores are the same on any images."""
    return np.tile(np.array(scores, float)[:, None], 5)


@pytest.mark.parametrize("comparisons", [1, 10])
def test_without_image_noise_the_interval_is_welchs(comparisons):
    a, b = [0.5, 0.54, 0.47], [0.41, 0.42, 0.44, 0.43]
    expected = stats.ttest_ind(a, b, equal_var=False).confidence_interval(1 - 0.05 / comparisons)
    interval = estimate([steady(*a)], [steady(*b)], comparisons).interval(lowest=-1)
    assert (interval["low"], interval["high"]) == pytest.approx(expected)


def test_images_that_are_hard_for_both_sides_cancel():
    difficulty = np.array([0, 0.2, -0.2, 0.1, -0.1])
    a, b = steady(0.5, 0.501, 0.502) + difficulty, steady(0.48, 0.481, 0.482) + difficulty
    assert estimate([a]).margin > 0.3
    assert (estimate([a], [b]).verdict, estimate([b], [a]).verdict) == ("better", "worse")


def test_one_seed_gives_no_interval_and_no_verdict():
    difference = estimate([steady(0.9)], [steady(0.1, 0.2, 0.3)])
    assert difference.interval(lowest=-1) == {"mean": pytest.approx(0.7), "low": None, "high": None}
    assert difference.verdict == "unknown"


def test_models_that_all_find_nothing_are_not_distinguishable():
    assert estimate([steady(0, 0)], [steady(0, 0)]).verdict == "not distinguishable"
