"""Show a model's parameters, cost and output maps. It takes the overrides of `train`.

Example:
  yolofw summary model=yolov3 image_size=416 --classes 80
"""

import argparse

from yolofw.cli import print_json
from yolofw.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--classes", type=int, default=80, help="how many (default: 80)")
    parser.add_argument("--json", action="store_true", help="print one JSON value")


def run(args: argparse.Namespace) -> None:
    from yolofw.experiments.compose import compose
    from yolofw.manifest import MAX_CLASSES

    if not 1 <= args.classes <= MAX_CLASSES:
        raise UserError(f"--classes must be from 1 to {MAX_CLASSES:,}.")
    # The preset's own size, not that of the generated pictures.
    config = compose(["data.name=unused", *args.overrides])

    from yolofw.model.builder import outline_detector
    from yolofw.model.summary import summarise
    from yolofw.structures import Task
    from yolofw.terminal import print_table

    size = config.image_size
    outline = outline_detector(config.architecture, Task.unnamed(args.classes, size))
    summary = summarise(outline, size, size)
    if args.json:
        print_json(summary)
        return
    print(", ".join(f"{kind} {choice.name}" for kind, choice in config.architecture))
    print(
        f"{summary['parameters']:,} parameters and {summary['gflops']:.2f} GFLOPs "
        f"at {size} px with {args.classes} classes"
    )
    columns = ("stride", "rows", "columns", "channels")
    print_table(columns, ([level[column] for column in columns] for level in summary["levels"]))
