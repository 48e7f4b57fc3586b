"""TensorBoard's event files, in the run folder."""

from collections.abc import Mapping

from torch.utils.tensorboard import SummaryWriter

from yolofw.data.images import read_image
from yolofw.runs import Result, Run
from yolofw.training.tracking import closing_scores


class TensorBoardTracker:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.writer = SummaryWriter(run.path / "tensorboard")
        self.writer.add_text("config", f"```\n{run.config_file.read_text('utf-8')}```")

    def log_epoch(self, row: Mapping[str, float]) -> None:
        for key, value in row.items():
            if key != "epoch":
                self.writer.add_scalar(key, value, int(row["epoch"]))
        self.writer.flush()

    def log_outcome(self, result: Result) -> None:
        for key, value in closing_scores(result).items():
            self.writer.add_scalar(key, value, result.best_epoch)
        picture = read_image(self.run.path / "predictions.jpg")
        self.writer.add_image("predictions", picture, result.best_epoch, dataformats="HWC")

    def close(self, result: Result) -> None:
        self.writer.close()
