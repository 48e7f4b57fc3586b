"""Intervals that cover both seed noise and the choice of test images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

ERROR_RATE = 0.05

Verdict = Literal["better", "worse", "not distinguishable", "unknown"]


@dataclass(frozen=True)
class Estimate:
    mean: float
    margin: float | None
    """Half the interval's width. With one seed there is none."""
    seed_noise: float | None
    """The standard error that comes from the seeds."""
    image_noise: float
    """The standard error that comes from the choice of test images."""

    @property
    def verdict(self) -> Verdict:
        """For a difference, what it says of the first side."""
        if self.margin is None:
            return "unknown"
        if abs(self.mean) <= self.margin:
            return "not distinguishable"
        return "better" if self.mean > 0 else "worse"

    @property
    def reach(self) -> float:
        """How far from zero the interval goes."""
        return abs(self.mean) + (self.margin or 0)

    def interval(self, lowest: float) -> dict[str, float | None]:
        """The mean and its bounds, which are kept between `lowest` and 1."""
        if self.margin is None:
            return {"mean": self.mean, "low": None, "high": None}
        low, high = max(self.mean - self.margin, lowest), min(self.mean + self.margin, 1.0)
        return {"mean": self.mean, "low": low, "high": high}


def estimate(
    plus: Sequence[np.ndarray], minus: Sequence[np.ndarray] = (), comparisons: int = 1
) -> Estimate:
    """The mean score of the groups `plus`, less that of the groups `minus`.

    A group is [seeds, 1 + resamples]: a run's score on the test images, and then on bootstrap
    draws of them that are the same for all runs. The two variances add, with Welch and
    Satterthwaite's degrees of freedom. By Bonferroni's rule, the intervals of that many
    `comparisons` all hold at once with a probability of 95%.
    """
    terms = [(group, 1 / len(plus)) for group in plus]
    terms += [(group, -1 / len(minus)) for group in minus]
    combined = np.sum([weight * group.mean(axis=0) for group, weight in terms], axis=0)
    mean, image_variance = float(combined[0]), float(np.nanvar(combined[1:], ddof=1))
    seeds = np.array([len(group) for group, _ in terms])
    if seeds.min() < 2:
        return Estimate(mean, None, None, math.sqrt(image_variance))

    seed_variances = np.array([w**2 * group[:, 0].var(ddof=1) for group, w in terms]) / seeds
    variance = seed_variances.sum() + image_variance
    unsteadiness = (seed_variances**2 / (seeds - 1)).sum()
    freedom = variance**2 / unsteadiness if unsteadiness else math.inf
    margin = float(stdtrit(freedom, 1 - ERROR_RATE / 2 / comparisons)) * math.sqrt(variance)
    return Estimate(mean, margin, math.sqrt(seed_variances.sum()), math.sqrt(image_variance))
