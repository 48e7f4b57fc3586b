"""Write a model as ONNX, OpenVINO or Darknet files.

An export carries its class names and preprocessing, and is kept only if it gives what the source
model gives. predict, eval and yolofw.load take it in place of the weights, and then need no torch.

Example:
  yolofw export runs/my_run --format openvino --out board/model.xml --int8 my_dataset
"""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from yolofw.cli import print_json
from yolofw.errors import UserError

if TYPE_CHECKING:
    from yolofw.inference.verification import Exported


_FORMATS = {".onnx": "onnx", ".xml": "openvino", ".cfg": "darknet"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("weights", type=Path, metavar="WEIGHTS", help="a weights file or a run folder")
    add("--format", choices=_FORMATS.values(), help="default: by the suffix of --out")
    add("--out", type=Path, metavar="PATH", required=True, help="a file or a folder")
    add("--opset", type=int, metavar="N", help="the ONNX opset, 11 to 23 (17)")
    add("--size", type=_size, metavar="WxH", help="the input's size, if not that of training")
    add("--dynamic-batch", action="store_true", help="take any number of images at once")
    add("--raw", action="store_true", help="end at the head's maps, and write down their decoding")
    add("--int8", type=Path, metavar="DATA", help="quantise, on this dataset's training images")
    add("--max-ap-loss", type=float, default=0.05, metavar="AP", help="of INT8 (%(default)s)")
    add("--json", action="store_true", help="print JSON in place of the report")


def run(arguments: argparse.Namespace) -> None:
    exported = _export(arguments)
    if arguments.json:
        print_json(asdict(exported) | {"files": [str(file) for file in exported.files]})
    else:
        _print_report(exported)


def _export(arguments: argparse.Namespace) -> "Exported":
    from yolofw.inference.exported import SUFFIXES
    from yolofw.inference.loading import weights_file
    from yolofw.inference.sizing import resized
    from yolofw.model.weights import load_weights

    format_name = arguments.format or _FORMATS.get(arguments.out.suffix.lower())
    if format_name is None:
        raise UserError(f"Choose a --format: {', '.join(_FORMATS.values())}.")
    weights = weights_file(arguments.weights)
    if weights.suffix.lower() in SUFFIXES.values():
        raise UserError(f"{weights} is already an export. Name the run or weights it came from.")
    detector, manifest = load_weights(weights)
    if arguments.size:
        manifest = resized(detector, manifest, *arguments.size)

    if format_name == "darknet":
        from yolofw.inference.darknet_export import export_checked

        if arguments.opset or arguments.dynamic_batch or arguments.raw or arguments.int8:
            raise UserError("Darknet files take no --opset, --dynamic-batch, --raw or --int8.")
        return export_checked(detector, manifest, arguments.out)

    from yolofw.data.opening import open_dataset
    from yolofw.inference.evaluation import data_options
    from yolofw.inference.export import DEFAULT_OPSET, export
    from yolofw.inference.int8 import Calibration

    calibration = None
    if arguments.int8:
        dataset = open_dataset(data_options(weights, arguments.int8))
        calibration = Calibration(dataset, manifest, arguments.max_ap_loss)
    return export(
        detector,
        manifest,
        format_name,
        arguments.out,
        opset=DEFAULT_OPSET if arguments.opset is None else arguments.opset,
        dynamic_batch=arguments.dynamic_batch,
        raw=arguments.raw,
        calibration=calibration,
    )


def _print_report(exported: "Exported") -> None:
    from yolofw.terminal import print_table

    if exported.operators:
        print("Operators:", ", ".join(f"{name} ({n})" for name, n in exported.operators.items()))
    print(
        f"Checked against the source model: in float, scores differ by {exported.gaps.scores:.1g} "
        f"at most, and boxes by {exported.gaps.boxes:.1g} of the image."
    )
    trials = {"float32": exported.float32, "INT8": exported.int8}
    if rows := [[name, t.map, t.map50, f"{t.latency_ms:.1f}"] for name, t in trials.items() if t]:
        print_table(["", "AP", "AP50", "ms an image"], rows)
    print("Wrote", ", ".join(map(str, exported.files)))


def _size(text: str) -> tuple[int, int]:
    width, _, height = text.lower().partition("x")
    if not (width + height).isdecimal() or not width:
        raise argparse.ArgumentTypeError(f"'{text}' is no size. Write it as 640x384, or as 640.")
    return int(width), int(height or width)
