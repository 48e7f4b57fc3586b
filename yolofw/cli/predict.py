"""Find objects in images, videos or a camera's view.

With --out it writes drawn pictures and predictions.json, or what --save names. A file that cannot
be read is reported, the rest are done, and the exit code is 1.

Example:
  yolofw predict runs/my_run photos/ clip.mp4 --out found --save drawn,yolo
"""

import argparse
import logging
import sys
from contextlib import ExitStack
from pathlib import Path

from yolofw.cli._model_flags import add_model_arguments, count
from yolofw.errors import RunFailedError, UserError, suggest

logger = logging.getLogger(__name__)

_OUTPUTS = ("drawn", "json", "coco", "yolo")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser, score=0.25, iou=0.45)
    add = parser.add_argument
    add("sources", nargs="+", metavar="SOURCE", help="a file, folder or glob, or a camera's number")
    add("--out", type=Path, metavar="DIR", help="the folder to write to")
    add("--save", type=_outputs, metavar="A,B", help=f"of {', '.join(_OUTPUTS)} (drawn,json)")
    add("--max-frames", type=count, metavar="N", help="stop each video or camera after these")
    add("--json", action="store_true", help="print the detections as JSON")


def run(arguments: argparse.Namespace) -> int:
    from yolofw.inference import writers
    from yolofw.inference.loading import load
    from yolofw.inference.prediction import predict
    from yolofw.inference.predictor import Thresholds
    from yolofw.inference.sources import find_sources

    out = arguments.out
    if arguments.save and not out:
        raise UserError("--save needs a folder to write to. Add --out DIR.")
    thresholds = Thresholds(arguments.score, arguments.iou, arguments.max_detections)
    sources = find_sources(arguments.sources, skip=out)
    if out:
        writers.check_output_folder(out, sources)
    predictor = load(arguments.weights, device=arguments.device, half=arguments.half)
    available = {
        "drawn": writers.drawn(out),
        "json": writers.json_file(out),
        "coco": writers.coco_file(out, sources, predictor.manifest),
        "yolo": writers.yolo_labels(out, predictor.class_names),
    }
    chosen = [available[name] for name in arguments.save or ("drawn", "json") if out]
    prints = arguments.json or not out
    if prints:
        stream = sys.stdout.write
        chosen.append(writers.json_records(stream) if arguments.json else writers.summary_lines())

    with ExitStack() as stack:
        outcome = predict(
            predictor,
            sources,
            [stack.enter_context(writer) for writer in chosen],
            thresholds,
            batch_size=arguments.batch_size,
            max_frames=arguments.max_frames,
            show_progress=not (prints and sys.stdout.isatty()),
        )
    where = f"Results are in {out}" if out else "To draw and save them, add --out DIR"
    logger.info("Frames: %d. Objects: %d. %s", outcome.frames, outcome.detections, where)
    if outcome.failures:
        failure = RunFailedError if outcome.frames else UserError
        raise failure(f"{outcome.failures} of {len(sources)} sources could not be read; see above.")
    return 130 if outcome.interrupted else 0


def _outputs(text: str) -> list[str]:
    for name in (names := list(dict.fromkeys(text.split(",")))):
        if name not in _OUTPUTS:
            raise argparse.ArgumentTypeError(f"no output is '{name}'. {suggest(name, _OUTPUTS)}")
    return names
