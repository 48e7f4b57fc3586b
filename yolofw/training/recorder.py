"""Keeping the run folder and any listeners up to date, epoch by epoch."""

from collections.abc import Callable, Sequence
from typing import Any

from pytorch_lightning import Callback, Trainer

from yolofw.data.batches import Batch
from yolofw.drawing import contact_sheet, draw_boxes, to_jpeg
from yolofw.files import write_atomically
from yolofw.model.weights import save_weights
from yolofw.runs import Row, Run
from yolofw.training.module import DetectionModule
from yolofw.training.signals import raise_if_signalled

Listener = Callable[[Row], None]
"""Called with each epoch's row, once that epoch is safely on disk."""


def best_epoch(history: Sequence[Row]) -> int:
    """The last epoch with the highest validation AP, or the latest while there is no AP."""
    scores = [-1 if row["map"] is None else row["map"] for row in history]
    return len(scores) - scores[::-1].index(max(scores))


class Recorder(Callback):
    def __init__(self, run: Run, module: DetectionModule, listener: Listener) -> None:
        self.run, self.module, self.listener = run, module, listener

    def on_train_start(self, trainer: Trainer, _: Any) -> None:
        if trainer.is_global_zero and not self.module.history:
            feed = self.module.feed
            self._draw(feed.batches[next(feed.plan.requests(epoch=0))[0]])

    def on_train_batch_end(self, *_: Any) -> None:
        raise_if_signalled()

    def on_train_epoch_end(self, trainer: Trainer, _: Any) -> None:
        row = self.module.close_epoch()
        if trainer.is_global_zero:
            self.module.checkpoint(self.run.checkpoint).write()  # this commits the epoch
            self.publish()
            self.listener(dict(row))

    def publish(self) -> None:
        """Write the files that follow from the checkpoint."""
        module = self.module
        if module.world.rank == 0:
            if best_epoch(module.history) == len(module.history):
                save_weights(self.run.weights, module.average.detector, module.manifest)
            self.run.write_history(module.history)

    def _draw(self, batch: Batch) -> None:
        names = self.module.manifest.class_names
        pictures = [
            draw_boxes(image, boxes[valid], labels[valid], names)
            for image, boxes, labels, valid in zip(
                *(column[:16] for column in batch[:4]), strict=True
            )
        ]
        write_atomically(self.run.path / "batch.jpg", to_jpeg(contact_sheet(pictures)))
