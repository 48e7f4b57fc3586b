"""A split's detections and objects as flat arrays, and which of them overlap."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from yolofw.ops.boxes import area, intersection
from yolofw.structures import Detections, Split

NEGLIGIBLE_OVERLAP = 0.1
"""No protocol tells a smaller overlap from none."""


@dataclass(frozen=True)
class Pairs:
    """Detections and the objects that they overlap, as columns."""

    detections: np.ndarray
    objects: np.ndarray
    overlaps: np.ndarray
    """IoU, or for a crowd the share of the detection that lies inside it."""

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.detections[rows], self.objects[rows], self.overlaps[rows])

    def closest(self, num_detections: int) -> tuple[np.ndarray, np.ndarray]:
        """For each detection its most overlapped object (the first on a tie, or -1), and by how
        much."""
        ordered = self[np.lexsort((self.objects, -self.overlaps, self.detections))]
        best = ordered[np.diff(ordered.detections, prepend=-1) != 0]
        objects, overlaps = np.full(num_detections, -1), np.zeros(num_detections)
        objects[best.detections], overlaps[best.detections] = best.objects, best.overlaps
        return objects, overlaps


class Scene:
    """All the detections of a split, image by image and best first, beside its objects."""

    def __init__(self, split: Split, detections: Sequence[Detections], num_classes: int) -> None:
        if len(detections) != len(split):
            raise ValueError(f"There are {len(split)} images but detections for {len(detections)}.")
        self.split = split
        self.objects = split.objects
        self.num_classes = num_classes
        found = [each[np.argsort(-each.scores, kind="stable")] for each in detections]
        self.offsets = np.cumsum([0, *map(len, found)])
        self.images = np.repeat(np.arange(len(split)), np.diff(self.offsets))
        self.boxes = np.concatenate([np.empty((0, 4)), *(d.boxes.reshape(-1, 4) for d in found)])
        self.scores = np.concatenate([np.empty(0), *(d.scores for d in found)])
        self.labels = np.concatenate([np.empty(0), *(d.labels for d in found)]).astype(np.int64)
        if not ((self.labels >= 0) & (self.labels < num_classes)).all():
            raise ValueError(f"A detection's label is not one of the {num_classes} classes.")

    def __len__(self) -> int:
        return len(self.scores)

    @cached_property
    def rankings(self) -> list[np.ndarray]:
        """For each class its detections, best first. Ties go by image id, as in pycocotools."""
        by_id = np.argsort(self.split.image_ids[self.images], kind="stable")
        return self.rank(by_id, self.labels)

    def rank(self, rows: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
        """Deal `rows` out to their classes, best first. Ties keep their order."""
        rows = rows[np.lexsort((-self.scores[rows], labels[rows]))]
        return np.split(rows, np.searchsorted(labels[rows], range(1, self.num_classes)))

    @property
    def contests(self) -> np.ndarray:
        """One number for the detections that compete for objects: those of one image and class."""
        return self.images * self.num_classes + self.labels

    @cached_property
    def pairs(self) -> Pairs:
        """Each detection with each object that it overlaps, of any class, by detection."""
        boxes, crowd = self.objects.boxes.astype(np.float64), self.objects.crowd
        found_areas, object_areas = area(self.boxes), area(boxes)
        columns = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
        for image in range(len(self.split)):
            found = slice(*self.offsets[image : image + 2])
            labelled = slice(*self.split.offsets[image : image + 2])
            shared = intersection(self.boxes[found, None], boxes[labelled])
            rows, objects = np.nonzero(shared > 0)
            shared = shared[rows, objects]
            rows, objects = rows + found.start, objects + labelled.start
            own = found_areas[rows]
            overlaps = shared / np.where(crowd[objects], own, own + object_areas[objects] - shared)
            kept = overlaps >= NEGLIGIBLE_OVERLAP
            columns.append((rows[kept], objects[kept], overlaps[kept]))
        return Pairs(*map(np.concatenate, zip(*columns, strict=True)))

    def same_class(self, pairs: Pairs) -> np.ndarray:
        return self.labels[pairs.detections] == self.objects.labels[pairs.objects]

    def count_objects(self, chosen: np.ndarray) -> np.ndarray:
        """[..., objects] flags to [..., classes] counts."""
        return np.apply_along_axis(
            lambda flags: np.bincount(self.objects.labels[flags], minlength=self.num_classes),
            -1,
            chosen,
        )


def place_in_group(groups: np.ndarray) -> np.ndarray:
    """For each entry, how many earlier ones are of its group."""
    order = np.argsort(groups, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return places
