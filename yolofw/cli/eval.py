"""Score a model on a dataset, and say what kinds of mistake it makes.

Classes are matched by name. For a model in a run folder, the dataset is opened with that run's
data options, so that the split is the run's own.

Example:
  yolofw eval runs/my_run my_dataset --split test
"""

import argparse
from pathlib import Path

from yolofw.cli import print_json
from yolofw.cli._model_flags import add_model_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser, score=0.001, iou=0.6)
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="a dataset's folder, or its data.yaml")
    add("--split", choices=("train", "val", "test"), default="val", help="(%(default)s)")
    add("--classes", type=lambda text: text.split(","), metavar="A,B", help="score only these")
    add("--by-order", action="store_true", help="match classes by position, not by name")
    add("--format", help="the labels' format, where a folder can be read in two ways")
    add("--images", metavar="DIR", help="the images, for labels that were exported without them")
    add("--split-seed", type=int, metavar="N", help="for a dataset with no splits of its own")
    add("--skip-problems", action="store_true", default=None, help="leave out what is damaged")
    add("--json", action="store_true", help="print JSON in place of the tables")


def run(arguments: argparse.Namespace) -> None:
    from yolofw.data.opening import open_dataset
    from yolofw.inference.classes import match_classes
    from yolofw.inference.evaluation import data_options, detect_split, split_of
    from yolofw.inference.loading import load
    from yolofw.inference.predictor import Thresholds
    from yolofw.metrics.breakdown import break_down
    from yolofw.metrics.scores import score
    from yolofw.reports.scores import print_breakdown, print_scores

    thresholds = Thresholds(arguments.score, arguments.iou, arguments.max_detections)
    predictor = load(arguments.weights, device=arguments.device, half=arguments.half)
    keys = "classes", "format", "images", "split_seed", "skip_problems"
    given = {key: getattr(arguments, key) for key in keys}
    dataset = open_dataset(data_options(arguments.weights, arguments.data, **given))
    split, names = split_of(dataset, arguments.split), dataset.class_names
    labels = match_classes(predictor.class_names, names, split, by_order=arguments.by_order)
    found = detect_split(predictor, split, labels, thresholds, arguments.batch_size)
    scores, breakdown = score(split, found, names), break_down(split, found, names)
    if arguments.json:
        print_json(scores | {"breakdown": breakdown})
    else:
        print_scores(scores)
        print_breakdown(breakdown)
