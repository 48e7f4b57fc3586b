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
from yolofw.inference.classes import ABSENT
from yolofw.inference.predictor import BATCH_SIZE, EVALUATION, Predictor, Thresholds
from yolofw.inference.streams import ahead, batched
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
        options = DataOptions.model_validate(own | given | {"path": str(data)})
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
    labels: np.ndarray,
    thresholds: Thresholds = EVALUATION,
    batch_size: int = BATCH_SIZE,
) -> list[Detections]:
    """What a model finds in each image, under the dataset's `labels` from `match_classes`."""
    detections = []
    with progress_bar() as progress:
        task = progress.add_task("Scoring", total=len(split))
        for images in ahead(batched(map(read_image, split.files), batch_size)):
            for found in predictor.detect(images, thresholds):
                found = Detections(found.boxes, found.scores, labels[found.labels])
                detections.append(found[found.labels != ABSENT])
            progress.advance(task, len(images))
    return detections
