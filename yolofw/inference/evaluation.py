"""Running a model over one split of a dataset, as validation does."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from yolofw.data.dataset import Dataset
from yolofw.data.images import read_image
from yolofw.data.options import DataOptions
from yolofw.errors import UserError, explain
from yolofw.inference.classes import ABSENT, match_classes
from yolofw.inference.predictor import BATCH_SIZE, EVALUATION, Predictor, Thresholds, batched
from yolofw.runs import Run
from yolofw.structures import Detections, Split
from yolofw.terminal import progress_bar

logger = logging.getLogger(__name__)


def data_options(weights: Path, data: Path, **given: Any) -> DataOptions:
    """How to open `data`: as the model's run did, if it lies in one, and then as `given`.

    Another split seed than the run's would score a model on images that it was trained on.
    """
    run = Run(weights if weights.is_dir() else weights.parent)
    section = run.config.get("data") if run.exists() else None
    own = dict(section) if isinstance(section, dict) else {}
    own.pop("name", None)
    if Path(str(own.pop("path", None))).resolve() != data.resolve():
        own |= {"format": None, "images": None}  # these describe the run's folder, not this one
    given = {key: value for key, value in given.items() if value is not None}
    try:
        options = DataOptions(**own | given | {"path": str(data)})
    except ValidationError as error:
        raise UserError(explain(error, "data")) from None
    if kept := options.model_dump(exclude_defaults=True, exclude={"path", *given}):
        listed = ", ".join(f"data.{key}={value}" for key, value in kept.items())
        logger.info("Opening the dataset as the run in %s did: %s", run.path, listed)
    return options


def split_of(dataset: Dataset, name: str) -> Split:
    if name not in dataset.splits:
        raise UserError(f"The dataset has no {name} split, only: {', '.join(dataset.splits)}.")
    return dataset.splits[name]


def detect_split(
    predictor: Predictor,
    split: Split,
    class_names: tuple[str, ...],
    thresholds: Thresholds = EVALUATION,
    *,
    batch_size: int = BATCH_SIZE,
    by_order: bool = False,
) -> list[Detections]:
    """What a model finds in each image of a split, labelled with the dataset's `class_names`."""
    needed = np.unique(split.objects.labels).tolist()
    labels = match_classes(predictor.class_names, class_names, needed, by_order=by_order)
    detections = []
    with progress_bar() as progress:
        for batch in batched(progress.track(range(len(split)), description="Scoring"), batch_size):
            images = [read_image(split.files[index]) for index in batch]
            for found in predictor.detect(images, thresholds, split.sizes[batch]):
                found = Detections(found.boxes, found.scores, labels[found.labels], class_names)
                detections.append(found[found.labels != ABSENT])
    return detections
