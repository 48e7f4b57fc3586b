"""The data behind an INT8 export: images to calibrate on, and a split to measure the cost on."""

import logging

import numpy as np

from yolofw.data.dataset import Dataset
from yolofw.data.images import read_image
from yolofw.data.preprocess import to_canvas
from yolofw.errors import RunFailedError, UserError
from yolofw.inference.classes import match_classes
from yolofw.inference.evaluation import detect_split
from yolofw.inference.predictor import Predictor
from yolofw.inference.verification import Trial, array_to_boxes_ms
from yolofw.manifest import Manifest
from yolofw.metrics.scores import score

logger = logging.getLogger(__name__)

CALIBRATION_IMAGES = 200
MAX_AP_LOSS = 0.05


class Calibration:
    def __init__(
        self, dataset: Dataset, manifest: Manifest, max_ap_loss: float = MAX_AP_LOSS
    ) -> None:
        source = next(name for name in ("train", "val", "test") if name in dataset.splits)
        scored = next(name for name in ("val", "test", "train") if name in dataset.splits)
        if source == scored:
            logger.warning("Calibrating and scoring on the one split, %s, flatters INT8.", source)
        self._split, self._class_names = dataset.splits[scored], dataset.class_names
        if self._split.objects.crowd.all():
            raise UserError(f"The {scored} split has no objects, so INT8's cost cannot be scored.")
        self._labels = match_classes(manifest.class_names, dataset.class_names, self._split)
        self._max_ap_loss = max_ap_loss

        files = np.random.default_rng(0).permutation(dataset.splits[source].files)
        self.canvases = [
            to_canvas(read_image(file), manifest.preprocessing)
            for file in files[:CALIBRATION_IMAGES]
        ]

    def compare(self, exact: Predictor, quantised: Predictor) -> tuple[Trial, Trial]:
        """Score and time both, and fail if quantising has cost too much."""
        before, after = self._try(exact), self._try(quantised)
        if not before.map - after.map <= self._max_ap_loss:
            raise RunFailedError(
                f"INT8 lowers AP from {before.map:.3f} to {after.map:.3f}, by more than "
                f"{self._max_ap_loss}, so it was not kept. To accept that, raise --max-ap-loss."
            )
        return before, after

    def _try(self, predictor: Predictor) -> Trial:
        found = detect_split(predictor, self._split, self._labels)
        scores = score(self._split, found, self._class_names)
        return Trial(scores["map"], scores["map50"], array_to_boxes_ms(predictor))
