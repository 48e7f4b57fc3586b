"""The flags that `eval` and `predict` share."""

import argparse
from pathlib import Path


def add_model_arguments(parser: argparse.ArgumentParser, *, score: float, iou: float) -> None:
    add = parser.add_argument
    add("weights", type=Path, metavar="WEIGHTS", help="a weights file, a run folder or an export")
    add("--score", "--conf", type=float, default=score, help="drop what scores less (%(default)s)")
    add("--iou", type=float, default=iou, help="NMS drops what overlaps more (%(default)s)")
    add("--max-detections", type=count, default=300, metavar="N", help="an image (%(default)s)")
    add("--batch-size", type=count, default=8, metavar="N", help="images at once (%(default)s)")
    add("--device", help="such as cpu or cuda:1; for OpenVINO, such as GPU or NPU")
    add("--half", action="store_true", help="run in 16-bit floats: faster, and less exact")


def count(text: str) -> int:
    if not 1 <= int(text) <= 100_000:
        raise argparse.ArgumentTypeError(f"{text} is not between 1 and 100,000")
    return int(text)
