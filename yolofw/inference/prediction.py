"""Running a model over many sources, in constant memory and past any that cannot be read."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from yolofw.errors import UserError
from yolofw.inference.predictor import BATCH_SIZE, Predictor, Thresholds
from yolofw.inference.sources import Frame, Source, count_frames, read_frames
from yolofw.inference.streams import ahead, batched
from yolofw.inference.writers import Write
from yolofw.terminal import progress_bar

logger = logging.getLogger(__name__)


@dataclass
class Outcome:
    frames: int = 0
    detections: int = 0
    failures: int = 0
    """Sources that could not be read to their end."""
    interrupted: bool = False


def predict(
    predictor: Predictor,
    sources: Sequence[Source],
    writers: Sequence[Write],
    thresholds: Thresholds,
    *,
    batch_size: int = BATCH_SIZE,
    max_frames: int | None = None,
    show_progress: bool = True,
) -> Outcome:
    """Ctrl-C ends it early but in order, so that what the writers hold so far is kept."""
    outcome = Outcome()
    kinds = {source.kind for source in sources}

    def frames() -> Iterator[Frame]:
        for source in sources:
            try:
                yield from islice(read_frames(source), max_frames)
            except UserError as error:
                logger.error("%s", error)
                outcome.failures += 1

    # A camera's frame must not wait for others to fill a batch.
    batches = ahead(batched(frames(), 1 if "camera" in kinds else batch_size))
    progress = progress_bar()
    progress.disable |= not show_progress
    total = None if progress.disable else count_frames(sources, max_frames)
    task = progress.add_task("Predicting", total=total)
    try:
        with progress:
            for batch in batches:
                results = predictor.detect([frame.image for frame in batch], thresholds)
                for frame, found in zip(batch, results, strict=True):
                    for write in writers:
                        write(frame, replace(found, image=frame.image))
                    outcome.frames += 1
                    outcome.detections += len(found)
                progress.advance(task, len(batch))
    except KeyboardInterrupt:
        outcome.interrupted = True
    return outcome
