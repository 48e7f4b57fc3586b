"""What the terminal shows of a training."""

from typing import Any

from pytorch_lightning import Callback, Trainer

from yolofw.runs import Row
from yolofw.terminal import progress_bar
from yolofw.training.module import DetectionModule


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
