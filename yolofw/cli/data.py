"""Check a dataset, convert it to another format, or fit anchors to it.

Example:
  yolofw data check my_dataset --html check.html
"""

import argparse
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from yolofw.cli import print_json
from yolofw.errors import UserError, explain

if TYPE_CHECKING:
    from yolofw.data.check import Findings
    from yolofw.data.dataset import Dataset
    from yolofw.data.options import DataOptions

_SHOWN_OF_A_KIND = 10
_MAX_ANCHORS = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    tools = parser.add_subparsers(required=True, metavar="TOOL")

    check = _add_tool(tools, "check", _check, "my_dataset --model yolov3 --html check.html")
    check.add_argument("--html", type=Path, metavar="FILE", help="also write plots and a gallery")
    check.add_argument("--model", help="count the objects that this preset cannot represent")
    check.add_argument("--image-size", type=int, metavar="N", help="default: that preset's own")

    convert = _add_tool(tools, "convert", _convert, "my_dataset my_dataset_coco --to coco")
    convert.add_argument("out", type=Path, metavar="OUT", help="a new folder")
    convert.add_argument("--to", required=True, metavar="FORMAT", help="voc, coco or yolo")

    anchors = _add_tool(tools, "anchors", _anchors, "my_dataset --count 6 --image-size 320")
    anchors.add_argument("--count", type=int, default=9, metavar="N", help="default: 9")
    anchors.add_argument("--image-size", type=int, default=416, metavar="N", help="default: 416")


def run(arguments: argparse.Namespace) -> None:
    arguments.tool(arguments)


def _add_tool(tools: Any, name: str, tool: Any, example: str) -> argparse.ArgumentParser:
    parser = tools.add_parser(
        name,
        help=tool.__doc__,
        description=f"{tool.__doc__}\n\nExample:\n  yolofw data {name} {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(tool=tool)
    add = parser.add_argument
    add("path", metavar="DATA", help="a dataset's folder, or its data.yaml")
    add("--format", help="how to read DATA, where it can be read in two ways")
    add("--images", metavar="FOLDER", help="the images, if they are not in DATA")
    add("--classes", metavar="LIST", help="keep or merge classes: cat,dog or pet=cat+dog,car")
    add("--skip-problems", action="store_true", help="leave out what cannot be right")
    add("--max-overshoot", type=float, metavar="SHARE", help="clip boxes this far outside (0.1)")
    add("--split-seed", type=int, metavar="N", help="for data that has no splits (0)")
    add("--val-share", type=float, metavar="SHARE", help="for data that has no val split (0.2)")
    add("--test-share", type=float, metavar="SHARE", help="for data that has no test split (0)")
    add("--json", action="store_true", help="print one JSON value")
    return parser


def _options(arguments: argparse.Namespace) -> "DataOptions":
    from pydantic import ValidationError

    from yolofw.data.options import DataOptions

    given = {key: getattr(arguments, key, None) for key in DataOptions.model_fields}
    if arguments.classes is not None:
        groups = (group.partition("=") for group in arguments.classes.split(","))
        given["classes"] = {new: old.split("+") if old else new for new, _, old in groups}
    try:
        return DataOptions(**{key: value for key, value in given.items() if value is not None})
    except ValidationError as error:
        raise UserError(explain(error, "data")) from None


def _check(arguments: argparse.Namespace) -> None:
    """Count images and boxes, and list all that is wrong. Exits with 2 if training would stop."""
    from yolofw.data.check import check_dataset
    from yolofw.data.dataset import tally
    from yolofw.data.opening import read_dataset

    if arguments.image_size is not None and not arguments.model:
        raise UserError("--image-size is the input size of a model. Name one with --model.")
    dataset = read_dataset(_options(arguments))
    findings = check_dataset(dataset, arguments.path)
    coverage = _coverage(arguments, dataset) if arguments.model else None
    if arguments.html:
        from yolofw.reports.data_page import write_data_page

        write_data_page(findings, arguments.path, arguments.html, coverage)
    if arguments.json:
        print_json(findings.as_json() | ({"coverage": coverage} if coverage else {}))
    else:
        _print_findings(findings, coverage)
    fatal = [problem for problem in findings.problems if problem.fatal]
    if fatal and not (arguments.skip_problems and dataset.splits):
        raise UserError(f"Training would stop ({tally(fatal)}). The first: {fatal[0]}")


def _coverage(arguments: argparse.Namespace, dataset: "Dataset") -> dict[str, Any]:
    from yolofw.experiments.compose import compose
    from yolofw.training.coverage import unmatched_objects

    if "train" not in dataset.splits:
        raise UserError("--model counts objects of the train split, and this dataset has none.")
    size = [] if arguments.image_size is None else [f"image_size={arguments.image_size}"]
    # With no dataset named, the defaults would be the demo's.
    config = compose([f"model={arguments.model}", f"data.path={arguments.path}", *size])
    unmatched = unmatched_objects(config, dataset)
    return {"model": arguments.model, "image_size": config.image_size, "unmatched": unmatched}


def _print_findings(findings: "Findings", coverage: dict[str, Any] | None) -> None:
    from yolofw.terminal import print_table

    counts, balance = findings.counts(), findings.balance()
    print(f"Format: {findings.dataset.format}. Classes: {len(balance)}.")
    if counts:
        header = ["split", *next(iter(counts.values()))]
        print_table(header, ([name, *row.values()] for name, row in counts.items()))
        print_table(["class", *counts], ([name, *row.values()] for name, row in balance.items()))
    if coverage:
        sentence = "{model} at {image_size} px cannot represent {unmatched:,} training objects.\n"
        print(sentence.format_map(coverage))
    seen: Counter[str] = Counter()
    for problem in findings.problems:
        seen[problem.kind] += 1
        if problem.fatal or seen[problem.kind] <= _SHOWN_OF_A_KIND:
            print(f"{'error' if problem.fatal else 'note'} ({problem.kind}) {problem}")
        else:
            seen[f"more {problem.kind}"] += 1
    more = [f"{count:,} {kind}" for kind, count in seen.items() if kind.startswith("more ")]
    if more:
        print(f"And {', '.join(more)}, which --json lists.")
    if not findings.problems:
        print("No problems.")


def _convert(arguments: argparse.Namespace) -> None:
    """Write a copy as VOC, COCO or YOLO, and say what that format cannot hold."""
    from yolofw.data.converting import check_target, write_dataset
    from yolofw.data.opening import read_sound_dataset

    check_target(arguments.out, arguments.to, Path(arguments.path))
    dataset = read_sound_dataset(_options(arguments))
    notes = write_dataset(dataset, arguments.out, arguments.to)
    if arguments.json:
        print_json({"out": str(arguments.out), "format": arguments.to, "notes": notes})
    else:
        print(f"Wrote {arguments.out} as {arguments.to}.", *notes, sep="\n")


def _anchors(arguments: argparse.Namespace) -> None:
    """Fit anchors to the training boxes by k-means on IoU, and show their recall."""
    from yolofw.data.anchors import best_iou, fit_anchors, trained_sizes
    from yolofw.data.opening import read_sound_dataset
    from yolofw.manifest import MAX_SIDE, MIN_SIDE, Preprocessing

    side = arguments.image_size
    if not (1 <= arguments.count <= _MAX_ANCHORS and MIN_SIDE <= side <= MAX_SIDE):
        raise UserError(
            f"--count must be 1 to {_MAX_ANCHORS}, and --image-size {MIN_SIDE} to {MAX_SIDE}."
        )
    name, split = next(iter(read_sound_dataset(_options(arguments)).splits.items()))
    sizes = trained_sizes(split, Preprocessing(width=side, height=side))
    anchors = fit_anchors(sizes, arguments.count).astype(float).round(2)
    fits = best_iou(sizes, anchors)
    mean_iou, recall = float(fits.mean()), float((fits >= 0.5).mean())
    if arguments.json:
        fit = {"mean_iou": mean_iou, "recall": recall, "boxes": len(sizes), "split": name}
        print_json({"anchors": anchors.tolist(), "image_size": side} | fit)
    else:
        print(f"Anchors (width, height) at {side} px: {anchors.tolist()}")
        print(f"Over {len(sizes):,} {name} boxes: mean IoU {mean_iou:.3f}, ", end="")
        print(f"recall at IoU 0.5 {recall:.3f}.")
