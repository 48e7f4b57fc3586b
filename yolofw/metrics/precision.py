"""Precision against recall, and the areas under it that are called AP."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from yolofw.metrics.matching import Outcomes
from yolofw.metrics.scene import Scene

# Not quite the hundredths: pycocotools' 0.7 is 0.7000000000000001, and AP shows it.
COCO_RECALLS = np.linspace(0, 1, 101)
VOC07_RECALLS = np.arange(11) / 10


@dataclass(frozen=True)
class Curves:
    """Curves of one class, a row each, as running totals down its ranking.

    Precision peaks only at true positives, so the totals need be given only there.
    A curve without objects is undefined, and all that is read from it is NaN.
    """

    hits: np.ndarray
    """[curves, points] true positives so far."""
    counted: np.ndarray
    """[curves, points] true and false positives so far."""
    objects: np.ndarray
    """[curves]"""

    @classmethod
    def of(cls, hit: np.ndarray, counted: np.ndarray, objects: np.ndarray) -> Self:
        """From [curves, detections] flags, best detection first."""
        points = np.flatnonzero(hit.any(axis=0))
        last = points.max(initial=-1)
        so_far = counted[:, : last + 1].cumsum(axis=1, dtype=np.int32)
        return cls(hit[:, points].cumsum(axis=1), so_far[:, points], objects)

    @cached_property
    def _envelope(self) -> np.ndarray:
        """The best precision at or after each point, and 0 for a recall that is never reached."""
        precision = np.zeros((len(self.hits), self.hits.shape[1] + 1))
        np.divide(self.hits, np.maximum(self.counted, 1), out=precision[:, :-1])
        return np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]

    def precision_at(self, recalls: np.ndarray) -> np.ndarray:
        """[curves, recalls] the best precision at that recall or beyond."""
        objects = np.maximum(self.objects, 1)[:, None]
        needed = np.rint(recalls * objects)
        needed += needed / objects < recalls
        # Lifting each curve above the one before makes one sorted array, and so one search.
        curves = np.arange(len(self.hits))[:, None]
        lift = curves * (objects.max() + 1.0)
        points = np.searchsorted((self.hits + lift).ravel(), needed + lift)
        precision = self._envelope[curves, points - curves * self.hits.shape[1]]
        return np.where(self.objects[:, None] > 0, precision, np.nan)

    def sampled_area(self, recalls: np.ndarray) -> np.ndarray:
        """AP as COCO and VOC2007 define it."""
        return self.precision_at(recalls).mean(axis=1)

    def exact_area(self) -> np.ndarray:
        """AP as VOC defines it from 2010."""
        rises = np.diff(self.hits, axis=1, prepend=0)
        return share((rises * self._envelope[:, :-1]).sum(axis=1), self.objects)


def class_curves(scene: Scene, matches: Outcomes) -> Iterator[Curves]:
    """For each class, a curve for each rule."""
    for ranking, objects in zip(scene.rankings, scene.count_objects(matches.wanted).T, strict=True):
        yield Curves.of(matches.hit.take(ranking, 1), matches.counted.take(ranking, 1), objects)


def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """The quotient, and NaN where the whole is 0."""
    return part / np.where(whole > 0, whole, np.nan)


def mean_of_defined(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    """`np.nanmean`, without its warning where nothing is defined."""
    return share(np.nansum(values, axis), np.sum(~np.isnan(values), axis))


def plain(value: np.ndarray | float) -> float | None:
    """A number for JSON, which has null for what is undefined."""
    return None if np.isnan(value) else float(value)
