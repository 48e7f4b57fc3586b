"""What `yolofw data check` finds out about a dataset, beyond what reading it did."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from yolofw.data.dataset import Dataset, Problem
from yolofw.structures import Split

_SIZE_LIMITS = 32**2, 96**2  # COCO's areas between small, medium and large


@dataclass(frozen=True)
class Findings:
    dataset: Dataset
    problems: list[Problem]
    """Those of reading, fatal ones first, and then duplicates and missing classes."""
    class_counts: dict[str, np.ndarray]
    """For each split, [C] the boxes of each class."""

    def counts(self) -> dict[str, dict[str, int]]:
        return {name: split_counts(split) for name, split in self.dataset.splits.items()}

    def balance(self) -> dict[str, dict[str, int]]:
        """For each class, its boxes in each split."""
        return {
            name: {split: int(counts[label]) for split, counts in self.class_counts.items()}
            for label, name in enumerate(self.dataset.class_names)
        }

    def as_json(self) -> dict[str, Any]:
        return {
            "format": self.dataset.format,
            "classes": list(self.dataset.class_names),
            "splits": self.counts(),
            "boxes_per_class": self.balance(),
            "problems": [problem._asdict() for problem in self.problems],
        }


def check_dataset(dataset: Dataset, source: str) -> Findings:
    """`source` is the file that a problem of the whole dataset is put down to."""
    class_counts = {
        name: np.bincount(split.objects.labels, minlength=len(dataset.class_names))
        for name, split in dataset.splits.items()
    }
    problems = [*dataset.problems, *_copies(dataset)]
    for name, split in dataset.splits.items():
        problems += _repeated_boxes(split, dataset.class_names)
        if missing := [dataset.class_names[i] for i in np.flatnonzero(class_counts[name] == 0)]:
            message = f"the {name} split has no box of: {', '.join(missing)}"
            problems.append(Problem("missing_class", source, message))
    return Findings(dataset, problems, class_counts)


def split_counts(split: Split) -> dict[str, int]:
    objects = split.objects
    small, medium, large = np.bincount(np.digitize(objects.areas, _SIZE_LIMITS), minlength=3)
    counts = {
        "images": len(split),
        "boxes": len(objects),
        "background": np.count_nonzero(np.diff(split.offsets) == 0),
        "difficult": objects.difficult.sum(),
        "crowd": objects.crowd.sum(),
        "small": small,
        "medium": medium,
        "large": large,
    }
    return {what: int(count) for what, count in counts.items()}


def _copies(dataset: Dataset) -> Iterator[Problem]:
    """Images whose files are the same, byte for byte."""
    first: dict[int, dict[str, str]] = defaultdict(dict)
    for name, split in dataset.splits.items():
        for digest, file in zip(dataset.digests[name].tolist(), split.files.tolist(), strict=True):
            earlier = first[digest]
            if name in earlier:
                yield Problem("duplicate_image", file, f"it is a copy of {earlier[name]}")
            elif earlier:
                other, original = next(iter(earlier.items()))
                message = f"it is in {name}, and also in {other} as {original}: scores will flatter"
                yield Problem("image_in_two_splits", file, message)
            earlier.setdefault(name, file)


def _repeated_boxes(split: Split, class_names: tuple[str, ...]) -> Iterator[Problem]:
    rows = np.column_stack([split.owners, split.objects.labels, split.objects.boxes])
    rows = rows[np.lexsort(rows.T[::-1])]
    for image, label, *box in rows[1:][(rows[1:] == rows[:-1]).all(axis=1)].tolist():
        corners = ", ".join(f"{corner:.6g}" for corner in box)
        message = f"the {class_names[int(label)]} at ({corners}) is labelled twice"
        yield Problem("duplicate_box", str(split.files[int(image)]), message)
