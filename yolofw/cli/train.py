"""Train a model, or with -m a sweep. Without data.path it trains on generated pictures.

Settings are Hydra overrides; --show prints them all, and `yolofw list` the presets and parts.
With -m, a value may be a,b or 'range(3)' or 'glob(*_tiny)'. launcher.jobs=N runs N jobs at once,
and launcher=slurm sends them to a cluster.

Examples:
  yolofw train model=yolov3_tiny data.path=my_dataset image_size=320 epochs=30
  yolofw train model=yolov3 model/neck=spp_fpn model.backbone.width=0.5 data.path=my_dataset
  yolofw train -m model=yolov3_tiny,yolov8n seed=0,1,2 data.path=my_dataset
"""

import argparse
import shlex

from yolofw.cli._config_flags import add_config_flags
from yolofw.cli._reports import report_run, report_sweep


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_flags(parser)
    parser.add_argument("-m", "--multirun", action="store_true", help="train every combination")
    parser.add_argument(
        "--show", action="store_true", help="print the config, or with -m the jobs, and stop"
    )


def run(args: argparse.Namespace) -> None:
    from yolofw.experiments.compose import config_of

    base = config_of(args.like)
    (_sweep if args.multirun else _train)(args, base)


def _train(args: argparse.Namespace, base: dict | None) -> None:
    import yaml

    from yolofw.experiments.compose import compose
    from yolofw.experiments.jobs import train_config

    config = compose(args.overrides, base=base, user_conf=args.config_dir)
    if args.show:
        print(yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False, allow_unicode=True))
    else:
        report_run(train_config(config))


def _sweep(args: argparse.Namespace, base: dict | None) -> None:
    from yolofw.experiments.grid import plan_grid
    from yolofw.experiments.options import LauncherOptions, take_section
    from yolofw.experiments.sweeps import Sweep
    from yolofw.terminal import print_table

    if args.show:
        _, overrides = take_section("launcher", LauncherOptions(), args.overrides)
        points, skipped = plan_grid(overrides, base=base, user_conf=args.config_dir)
        rows = [(number, shlex.join(point.varied), "") for number, point in enumerate(points)]
        print_table(
            ["job", "overrides", "skipped"], [*rows, *((None, *s) for s in skipped.items())]
        )
    else:
        sweep = Sweep.create(args.overrides, base=base, user_conf=args.config_dir)
        sweep.finish()
        report_sweep(sweep)
