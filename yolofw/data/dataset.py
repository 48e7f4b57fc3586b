"""The one type that every label format is read into."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xxhash

from yolofw.structures import Split

SPLITS = ("train", "val", "test")


class Problem(NamedTuple):
    """Something in a dataset that its owner should know of."""

    kind: str
    file: str
    message: str
    line: int | None = None
    fatal: bool = False
    """It stops a run, unless `data.skip_problems` is set."""

    def __str__(self) -> str:
        return f"{self.file}{f':{self.line}' if self.line else ''}: {self.message}"


def tally(problems: Iterable[Problem]) -> str:
    """How many there are of each kind, as in `clipped_box: 3, no_labels: 1`."""
    counts = Counter(problem.kind for problem in problems)
    return ", ".join(f"{kind}: {count}" for kind, count in counts.most_common())


@dataclass(frozen=True, eq=False)
class Dataset:
    """Images and their objects, by split. Difficult, crowd and empty boxes are all still here."""

    format: str
    class_names: tuple[str, ...]
    category_ids: tuple[int, ...] | None
    """The dataset's own id of each class, where its format has such ids."""
    splits: dict[str, Split]
    """Those of train, val and test that hold an image."""
    problems: tuple[Problem, ...] = ()
    digests: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    """For each split, [I] a 64-bit hash of each image file's bytes."""

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        """For each split, a hash of its images, labels and class names, wherever they live."""
        return {name: self._fingerprint(name) for name in self.splits}

    def _fingerprint(self, name: str) -> str:
        split, objects = self.splits[name], self.splits[name].objects
        digest = xxhash.xxh3_128("\n".join(self.class_names).encode())
        columns = objects.boxes, objects.labels, objects.difficult, objects.crowd, objects.areas
        for column in (self.digests[name], split.offsets, *columns):
            digest.update(column.tobytes())
        return digest.hexdigest()
