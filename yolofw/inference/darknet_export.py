"""Darknet's files, under the same check as any other export."""

from pathlib import Path

from yolofw.darknet.export import export_darknet
from yolofw.darknet.importing import import_darknet
from yolofw.inference.predictor import Predictor
from yolofw.inference.torch_runtime import TorchRuntime
from yolofw.inference.verification import Exported, check_same
from yolofw.manifest import Manifest
from yolofw.model.detector import Detector


def export_checked(detector: Detector, manifest: Manifest, out: Path) -> Exported:
    """Write the files, read them back, and remove them if they are another model."""
    files = export_darknet(detector, manifest, out)
    try:
        copy, _ = import_darknet(files[0], files[1])
        gaps = check_same(*(Predictor(TorchRuntime(each), manifest) for each in (detector, copy)))
    except BaseException:
        for file in files:
            file.unlink()
        raise
    return Exported(files, {}, gaps)
