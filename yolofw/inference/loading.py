"""From a path to a predictor. Only a weights file needs torch."""

import os
from pathlib import Path

from yolofw.errors import UserError
from yolofw.inference.predictor import Predictor
from yolofw.runs import Run, find_runs


def load(weights: str | os.PathLike[str], *, device: str | None = None) -> Predictor:
    """The model in a weights file or a run folder, ready to be called on images."""
    from yolofw.inference.torch_runtime import TorchRuntime, choose_device
    from yolofw.model.weights import load_weights

    detector, manifest = load_weights(weights_file(Path(weights)))
    return Predictor(TorchRuntime(detector.to(choose_device(device))), manifest)


def weights_file(path: Path) -> Path:
    """A run folder's best weights, or the file itself."""
    path = path.expanduser()
    if not path.exists():
        raise UserError(f"There is no model at {path}.")
    if not path.is_dir():
        return path
    if (run := Run(path)).weights.is_file():
        return run.weights
    if run.exists():
        raise UserError(f"The run {path} has saved no weights yet. Finish it with yolofw resume.")
    if runs := find_runs(path):
        raise UserError(f"{path} is a folder of runs. Name one, such as {runs[0].path}")
    raise UserError(f"{path} is not a run folder: it has no {run.weights.name}.")
