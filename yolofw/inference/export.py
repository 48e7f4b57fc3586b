"""Writing a model for another runtime. No file is kept unless it passes its check."""

import json
import logging
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from yolofw.errors import UserError
from yolofw.files import write_atomically
from yolofw.inference.decoding import describe_decoding
from yolofw.inference.exported import SUFFIXES, Decoding, ExportInfo, refusing
from yolofw.inference.formats import FORMATS
from yolofw.inference.graphs import DEFAULT_OPSET, Graphs, trace
from yolofw.inference.int8 import Calibration
from yolofw.inference.loading import load
from yolofw.inference.predictor import Predictor
from yolofw.inference.torch_runtime import TorchRuntime
from yolofw.inference.verification import Exported, check_same
from yolofw.manifest import Architecture, Manifest, PartChoice
from yolofw.model.detector import Detector

logger = logging.getLogger(__name__)


def export(
    detector: Detector,
    manifest: Manifest,
    format: str,
    out: Path,
    *,
    opset: int = DEFAULT_OPSET,
    dynamic_batch: bool = False,
    raw: bool = False,
    calibration: Calibration | None = None,
) -> Exported:
    """Write `onnx` or `openvino` to `out`: a file with the format's suffix, or else a folder."""
    writer, path = FORMATS[format](), _target(out, SUFFIXES[format])
    if calibration and format == "onnx" and opset < 13:
        raise UserError("INT8 needs opset 13 or later, for a scale on each channel.")
    path.parent.mkdir(parents=True, exist_ok=True)
    graphs = trace(detector, manifest.preprocessing, opset, dynamic_batch)
    info = ExportInfo(
        manifest=_without_options(manifest),
        dynamic_batch=dynamic_batch,
        decoding=_decoding(detector, manifest, graphs) if raw else None,
    )

    # Beside the target, because a rename is atomic only within one file system.
    with tempfile.TemporaryDirectory(prefix=".export", dir=path.parent) as folder:

        def draft(network: Any, name: str) -> tuple[list[Path], dict[str, int], Predictor]:
            model = network if raw else writer.join(network, writer.convert(graphs.decoder))
            files = writer.save(model, info, Path(folder, name + path.suffix))
            return files, dict(sorted(writer.operators(model).items())), load(files[0])

        with refusing(f"{format} cannot take this model"):
            network = writer.convert(graphs.network)
        files, operators, predictor = draft(network, "float32")
        gaps = check_same(Predictor(TorchRuntime(detector), manifest), predictor)
        exported = Exported([path.with_suffix(file.suffix) for file in files], operators, gaps)
        if calibration:
            logger.info("Calibrating on %d images.", len(calibration.canvases))
            network = writer.quantise(writer.convert(graphs.network), calibration.canvases)
            files, operators, quantised = draft(network, "int8")
            before, after = calibration.compare(predictor, quantised)
            exported = replace(exported, operators=operators, float32=before, int8=after)
            del quantised
        del predictor  # Windows cannot rename a file that a runtime has mapped
        for file, target in zip(files, exported.files, strict=True):
            file.replace(target)

    if info.decoding:
        description = info.manifest.model_dump(mode="json", exclude={"model"})
        text = json.dumps(description | info.decoding.description, ensure_ascii=False, indent=2)
        exported.files.append(path.with_suffix(".decoding.json"))
        write_atomically(exported.files[-1], text + "\n")
    return exported


def _target(out: Path, suffix: str) -> Path:
    if out.suffix.lower() == suffix and not out.is_dir():
        return out
    if out.is_file() or out.suffix.lower() in (*SUFFIXES.values(), ".bin", ".safetensors"):
        raise UserError(f"--out must be a {suffix} file or a folder, and {out} is neither.")
    return out / f"model{suffix}"


def _without_options(manifest: Manifest) -> Manifest:
    """An export is never rebuilt from its parts, and an option may be a path on this machine."""
    names = Architecture(**{kind: PartChoice(name=part.name) for kind, part in manifest.model})
    return manifest.model_copy(update={"model": names})


def _decoding(detector: Detector, manifest: Manifest, graphs: Graphs) -> Decoding:
    shapes = {
        each.name: [axis.dim_value for axis in each.type.tensor_type.shape.dim[1:]]
        for each in graphs.decoder.graph.input
    }
    size = manifest.preprocessing
    return Decoding(
        description=describe_decoding(detector.spec, shapes, size.width, size.height),
        graph=graphs.decoder.SerializeToString(),
    )
