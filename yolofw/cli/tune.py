"""Search for the overrides with the best validation score, on Optuna.

A value may be 'interval(0.001,0.01)', 'tag(log,interval(1e-4,1e-2))', 'range(8,33,8)' or a,b.
The search's own settings are tune.trials, tune.metric, tune.prune, tune.seed and launcher.jobs.

Example:
  yolofw tune 'optim.lr=interval(0.001,0.01)' model/neck=fpn,pan tune.trials=20 data.path=my_dataset
"""

import argparse

from yolofw.cli._config_flags import add_config_flags
from yolofw.cli._reports import report_search
from yolofw.errors import import_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_flags(parser)


def run(args: argparse.Namespace) -> None:
    import_extra("optuna", "tune")
    from yolofw.experiments.search import Search

    search = Search.create(args.overrides, like=args.like, user_conf=args.config_dir)
    search.finish()
    report_search(search)
