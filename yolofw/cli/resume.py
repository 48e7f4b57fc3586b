"""Finish a run, a sweep or a search. Each training goes on from its last whole epoch.

A sweep takes other launcher.* settings, and a search also a higher tune.trials.

Example:
  yolofw resume runs/my_sweep launcher.jobs=2
"""

import argparse
from contextlib import nullcontext
from pathlib import Path

from yolofw.cli._reports import report_run, report_search, report_sweep
from yolofw.errors import UserError, import_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument(
        "--allow-network",
        action="store_true",
        help="let the stored config log to W&B, or download data or weights",
    )


def run(args: argparse.Namespace) -> None:
    from yolofw.experiments.folders import kind_of
    from yolofw.training.consent import network_withheld

    if (kind := kind_of(args.folder)) is None:
        raise UserError(
            f"{args.folder} is not the folder of a run, a sweep or a search, which holds a "
            "config.yaml, a sweep.json or a search.json."
        )
    finish = {"run": _run, "sweep": _sweep, "search": _search}[kind]
    with nullcontext() if args.allow_network else network_withheld():
        finish(args.folder.absolute(), args.overrides)


def _run(folder: Path, overrides: list[str]) -> None:
    if overrides:
        raise UserError(
            "A resumed run keeps its config. To change it, start a new one: "
            "yolofw train --like RUN init=RUN KEY=VALUE"
        )
    from yolofw.runs import Run
    from yolofw.training.job import resume

    report_run(resume(Run(folder)))


def _sweep(folder: Path, overrides: list[str]) -> None:
    from yolofw.experiments.sweeps import Sweep

    sweep = Sweep.open(folder, overrides)
    sweep.finish()
    report_sweep(sweep)


def _search(folder: Path, overrides: list[str]) -> None:
    import_extra("optuna", "tune")
    from yolofw.experiments.search import Search

    search = Search.open(folder, overrides)
    search.finish()
    report_search(search)
