"""From a path to a predictor. Only a weights file needs torch."""

import os
from pathlib import Path

from yolofw.data.images import IMAGE_SUFFIXES
from yolofw.errors import UserError
from yolofw.inference.exported import SUFFIXES
from yolofw.inference.predictor import Predictor
from yolofw.inference.sources import VIDEO_SUFFIXES

_PICKLED = "yolofw opens no pickled checkpoint. From a run, name its folder or best.safetensors"
_OTHER_KINDS = {
    ".weights": "Convert Darknet's weights first, with yolofw import-darknet",
    ".bin": "Of OpenVINO's two files, name the .xml",
    **dict.fromkeys((".pt", ".pth", ".ckpt"), _PICKLED),
    **dict.fromkeys(IMAGE_SUFFIXES + VIDEO_SUFFIXES, "The model comes first, and then the sources"),
}


def load(
    weights: str | os.PathLike[str], *, device: str | None = None, half: bool = False
) -> Predictor:
    """The model in a weights file, a run folder or an export, ready to be called on images.

    `half` lets torch and OpenVINO run the network in 16-bit floats: faster, and less exact.
    """
    path = weights_file(Path(weights))
    if path.suffix.lower() == SUFFIXES["onnx"]:
        from yolofw.inference.onnx_runtime import OnnxRuntime

        if half:
            raise UserError("ONNX Runtime has no half precision to turn on. Export to OpenVINO.")
        onnx = OnnxRuntime(path, device)
        return Predictor(onnx, onnx.info.manifest)
    if path.suffix.lower() == SUFFIXES["openvino"]:
        from yolofw.inference.openvino_runtime import OpenVinoRuntime

        openvino = OpenVinoRuntime(path, device, half)
        return Predictor(openvino, openvino.info.manifest)

    from yolofw.inference.torch_runtime import TorchRuntime, device_named
    from yolofw.model.weights import load_weights

    detector, manifest = load_weights(path)
    return Predictor(TorchRuntime(detector.to(device_named(device)), half), manifest)


def weights_file(path: Path) -> Path:
    """A run folder's best weights, the one export in a folder, or the file itself."""
    path = path.expanduser()
    if not path.exists():
        raise UserError(f"There is no model at {path}.")
    if path.is_dir():
        return _model_in(path)
    if advice := _OTHER_KINDS.get(path.suffix.lower()):
        raise UserError(f"Cannot load {path}. {advice}.")
    return path


def _model_in(folder: Path) -> Path:
    from yolofw.runs import Run, find_runs  # a file, the usual case on a board, skips this import

    if (run := Run(folder)).weights.is_file():
        return run.weights
    if run.exists():
        raise UserError(f"The run {folder} has saved no weights yet. Finish it with yolofw resume.")
    exports = sorted(path for path in folder.iterdir() if path.suffix in SUFFIXES.values())
    if len(exports) == 1:
        return exports[0]
    if several := exports or [run.path for run in find_runs(folder)]:
        raise UserError(f"{folder} is a folder of models. Name one, such as {several[0]}")
    raise UserError(f"{folder} holds no model: neither {run.weights.name} nor an export.")
