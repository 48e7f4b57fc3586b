"""Which samples make each training batch. All follows from the seed and the epoch.

So the number of workers or devices changes nothing, and a resumed run sees what it would have.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from yolofw.data.augment import Augmenter, Canvas
from yolofw.data.augment_options import AugmentOptions

_STEPS_AT_ONE_SIZE = 10
_FULL_SIZE_FROM = 0.7  # of the epochs
_ORDER, _SIZE, _SAMPLE = range(3)  # independent streams of chance


class Request(NamedTuple):
    """One device's batch. It carries its epoch, which long-lived workers cannot know."""

    epoch: int
    indices: list[int]
    repeats: list[int]
    """How often each image has come up before in this epoch."""
    partners: list[Sequence[int]]
    """For each image, those that it may be mixed with."""
    canvas: Canvas


class Batch(NamedTuple):
    """uint8 images [B, H, W, 3], and their objects padded to [B, M]."""

    images: np.ndarray
    boxes: np.ndarray
    labels: np.ndarray
    valid: np.ndarray
    indices: list[int]


@dataclass(frozen=True)
class BatchPlan:
    """Every step takes `batch_size` images; an epoch's last is filled up from its start."""

    images: int
    batch_size: int
    epochs: int
    seed: int
    options: AugmentOptions
    full_size: tuple[int, int]
    stride: int
    """What the sides of a canvas are multiples of."""
    steps_per_epoch: int | None = None

    @property
    def steps(self) -> int:
        return self.steps_per_epoch or math.ceil(self.images / self.batch_size)

    def requests(self, epoch: int, pieces: int = 1) -> Iterator[list[Request]]:
        """Each step of an epoch, cut into equal pieces for devices and for accumulation."""
        order = np.random.default_rng([self.seed, _ORDER, epoch]).permutation(self.images)
        positions = np.arange(self.steps * self.batch_size).reshape(self.steps, pieces, -1)
        for step, shares in enumerate(positions):
            canvas = self._canvas(epoch, step)
            yield [
                Request(
                    epoch,
                    order[share % self.images].tolist(),
                    (share // self.images).tolist(),
                    [self._partners(epoch, order, position) for position in share],
                    canvas,
                )
                for share in shares
            ]

    def _partners(self, epoch: int, order: np.ndarray, position: int) -> Sequence[int]:
        if epoch >= round(self.epochs * (1 - self.options.calm)):
            return []
        if (length := self.options.partners) is None:
            return range(self.images)
        return order.take(np.arange(length) + position // length * length, mode="wrap").tolist()

    def _canvas(self, epoch: int, step: int) -> Canvas:
        grown = (epoch + 1) / (self.epochs * _FULL_SIZE_FROM)
        zoom = float(np.interp(grown, (0, 1), (self.options.start_scale or 1, 1)))
        if self.options.multi_scale:
            rng = np.random.default_rng([self.seed, _SIZE, epoch, step // _STEPS_AT_ONE_SIZE])
            zoom *= rng.uniform(*self.options.multi_scale)
        if zoom == 1:
            return Canvas(*self.full_size)
        width, height = (
            max(round(side * zoom / self.stride), 2) * self.stride for side in self.full_size
        )
        return Canvas(width, height, max(width, height) / max(self.full_size))


@dataclass(frozen=True)
class RankSampler:
    """One device's requests in whichever epoch is the current one."""

    plan: BatchPlan
    current_epoch: Callable[[], int]
    rank: int = 0
    devices: int = 1
    accumulation: int = 1

    def __len__(self) -> int:
        return self.plan.steps * self.accumulation

    def __iter__(self) -> Iterator[Request]:
        for pieces in self.plan.requests(self.current_epoch(), self.devices * self.accumulation):
            yield from pieces[self.rank :: self.devices]


@dataclass(frozen=True)
class Batches:
    """`batches[request]` makes that batch."""

    augment: Augmenter
    seed: int

    def __getitem__(self, request: Request) -> Batch:
        canvas = request.canvas
        images = np.empty((len(request.indices), canvas.height, canvas.width, 3), np.uint8)
        each_boxes, each_labels = [], []
        rows = zip(images, request.indices, request.repeats, request.partners, strict=True)
        for image, index, repeat, partners in rows:
            rng = np.random.default_rng([self.seed, _SAMPLE, request.epoch, index, repeat])
            # Copied at once, so that the next sample reuses this one's memory while it is warm.
            image[:], boxes, labels = self.augment(index, partners, canvas, rng)
            each_boxes.append(boxes)
            each_labels.append(labels)
        return Batch(images, *_padded(each_boxes, each_labels), request.indices)


def _padded(
    each_boxes: list[np.ndarray], each_labels: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    counts = np.array([len(labels) for labels in each_labels])
    valid = np.arange(max(counts.max(), 1)) < counts[:, None]
    # Padding is a real box, so that no logarithm or ratio of it is NaN.
    boxes = np.tile(np.array([0, 0, 8, 8], np.float32), (*valid.shape, 1))
    labels = np.zeros(valid.shape, np.int64)
    boxes[valid], labels[valid] = np.concatenate(each_boxes), np.concatenate(each_labels)
    return boxes, labels, valid
