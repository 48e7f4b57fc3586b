"""The scores as a torchmetrics metric, for one process or several."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch.distributed as distributed
from torchmetrics import Metric

from yolofw.metrics.scores import score
from yolofw.structures import Detections, Split

_NOTHING = Detections(np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros(0, np.int64))


class DetectionScores(Metric):
    """Collects each image's detections, and scores them against the split's untouched labels.

    Every rank must call `compute` and `detections`, and all get the same value. An image that was
    given twice, as a distributed sampler pads, counts once. One never given has no detections.
    """

    is_differentiable = False
    higher_is_better = True
    full_state_update = False

    def __init__(self, split: Split, class_names: Sequence[str]) -> None:
        # torchmetrics' own gathering needs equally long lists on all ranks, and a cached value
        # would let one rank stay away from ours.
        super().__init__(sync_on_compute=False, compute_with_cache=False)
        self._split = split
        self._class_names = tuple(class_names)
        self._found: dict[int, Detections] = {}
        self.update([], [])  # a rank without images is not a mistake to be warned of

    def update(self, indices: Sequence[int], detections: Sequence[Detections]) -> None:
        for index, found in zip(indices, detections, strict=True):
            without_image = Detections(found.boxes, found.scores, found.labels, self._class_names)
            self._found.setdefault(int(index), without_image)

    def detections(self) -> list[Detections]:
        """What all ranks found, in the split's order."""
        ranks = [self._found]
        if distributed.is_available() and distributed.is_initialized():
            ranks *= distributed.get_world_size()
            distributed.all_gather_object(ranks, self._found)
        found = {index: each for rank in reversed(ranks) for index, each in rank.items()}
        return [found.get(index, _NOTHING) for index in range(len(self._split))]

    def compute(self) -> dict[str, Any]:
        return score(self._split, self.detections(), self._class_names)

    def reset(self) -> None:
        super().reset()
        self._found = {}
        self.update([], [])
