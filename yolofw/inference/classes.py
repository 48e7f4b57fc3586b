"""Which of a dataset's classes each of a model's classes is."""

import logging
import re
from collections.abc import Sequence

import numpy as np

from yolofw.errors import UserError, abridged
from yolofw.structures import Split

logger = logging.getLogger(__name__)

ABSENT = -1
# PASCAL VOC's names, which Darknet's coco.names kept, and COCO's own for the same things.
_SYNONYMS = {"aeroplane": "airplane", "motorbike": "motorcycle", "sofa": "couch", "tvmonitor": "tv"}


def match_classes(
    model: Sequence[str], dataset: Sequence[str], split: Split, *, by_order: bool = False
) -> np.ndarray:
    """For each of the model's labels the dataset's, or ABSENT. Each class in `split` must match."""
    if tuple(model) == tuple(dataset):
        return np.arange(len(model))
    if by_order or (len(model) == len(dataset) and _numbered(model) != _numbered(dataset)):
        if len(model) != len(dataset):
            raise UserError(
                f"The model's {len(model)} classes cannot be paired in order with the dataset's "
                f"{len(dataset)}."
            )
        pairs = [f"{ours} = {theirs}" for ours, theirs in zip(model, dataset, strict=True)]
        logger.warning("Assuming that the classes are in the same order: %s.", _some(pairs))
        return np.arange(len(model))

    labels = np.full(len(model), ABSENT)
    for spelling in (str, _plain):  # exact names first, so that `Cat` and `cat` may both exist
        taken = set(labels.tolist())
        free = {spelling(name): label for label, name in enumerate(dataset) if label not in taken}
        for index in np.flatnonzero(labels == ABSENT).tolist():
            labels[index] = free.pop(spelling(model[index]), ABSENT)

    if unknown := [dataset[label] for label in np.setdiff1d(split.objects.labels, labels)]:
        raise UserError(
            f"The dataset has classes that the model lacks: {_some(unknown)}.\n"
            f"The model has: {_some(model)}.\n"
            "Score only some with --classes, or pass --by-order if just the names differ."
        )
    pairs = [
        f"{name} = {dataset[label]}"
        for name, label in zip(model, labels, strict=True)
        if label != ABSENT and name != dataset[label]
    ]
    if pairs:
        logger.warning("Assuming that these name the same classes: %s.", _some(pairs))
    if unscored := [name for name, label in zip(model, labels, strict=True) if label == ABSENT]:
        logger.info("Not scored, since the dataset lacks them: %s.", _some(unscored))
    return labels


def _plain(name: str) -> str:
    name = re.sub(r"[\s_-]", "", name.casefold())
    return _SYNONYMS.get(name, name)


def _numbered(names: Sequence[str]) -> bool:
    return all(name == str(label) for label, name in enumerate(names))


def _some(names: Sequence[str]) -> str:
    return abridged(names, 12)
