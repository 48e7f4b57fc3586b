"""Keeping the run folder, the terminal and any listeners up to date, epoch by epoch."""

import io
from collections.abc import Callable, Sequence
from typing import Any

from pytorch_lightning import Callback, Trainer

from yolofw.data.batches import Batch
from yolofw.drawing import contact_sheet, draw_boxes
from yolofw.files import write_atomically
from yolofw.model.weights import save_weights
from yolofw.runs import Run
from yolofw.terminal import progress_bar
from yolofw.training.module import DetectionModule, Row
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
        content = io.BytesIO()
        contact_sheet(pictures).save(content, "JPEG", quality=88)
        write_atomically(self.run.path / "batch.jpg", content.getvalue())


class ProgressDisplay(Callback):
    def __init__(self, module: DetectionModule) -> None:
        self.module, self.bar = module, progress_bar()
        self.task = self.bar.add_task("", total=module.total_steps)

    def on_train_epoch_start(self, trainer: Trainer, _: Any) -> None:
        self.bar.update(self.task, description=f"epoch {len(self.module.history) + 1}")
        if trainer.is_global_zero:
            self.bar.start()

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        self.bar.update(self.task, completed=self.module.step)

    def on_train_epoch_end(self, *_: Any) -> None:
        self.bar.stop()

    def on_exception(self, *_: Any) -> None:
        self.bar.stop()


def describe_epoch(row: Row, epochs: int) -> str:
    scores = "" if row["map"] is None else f"  AP {row['map']:.3f}  AP50 {row['map50']:.3f}"
    epoch = f"{row['epoch']:>{len(str(epochs))}}/{epochs}"
    return f"epoch {epoch}  {row['seconds']:5.1f} s  loss {row['loss']:8.3f}{scores}"
