"""Train a model. Without data.path it trains on generated pictures.

Settings are Hydra overrides; --show prints them all, and `yolofw list` the presets and parts.

examples:
  yolofw train model=yolov3_tiny data.path=my_dataset image_size=320 epochs=30
  yolofw train model=yolov3 model/neck=spp_fpn model.backbone.width=0.5 data.path=my_dataset
"""

import argparse
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from yolofw.runs import Run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--like", type=Path, metavar="RUN", help="start from a run's config")
    parser.add_argument("--config-dir", type=Path, help="your own YAML files, laid out as conf/")
    parser.add_argument("--show", action="store_true", help="print the config, and do not train")


def run(args: argparse.Namespace) -> None:
    import yaml

    from yolofw.experiments.compose import compose
    from yolofw.experiments.jobs import train_config
    from yolofw.runs import Run

    base = Run(args.like).config if args.like else None
    config = compose(args.overrides, base=base, user_conf=args.config_dir)
    if args.show:
        print(yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False, allow_unicode=True))
    else:
        print_summary(train_config(config))


def print_summary(run: "Run") -> None:
    from yolofw.data.generated import demo_folder
    from yolofw.reports.scores import print_scores

    result, data = run.result, run.config["data"]
    print(f"\nFinished in {result.seconds:.0f} s. Validation scores of epoch {result.best_epoch}:")
    print_scores(result.metrics or {})
    folder = shlex.quote(str(run.path))
    print(f"Weights, curves and pictures are in {folder}\n\nNext:")
    if data["name"] is None or data["path"]:
        print(f"  yolofw eval {folder} {shlex.quote(data['path'] or str(demo_folder()))}")
    print(f"  yolofw predict {folder} IMAGE --out predictions")
    print(f"  yolofw export {folder} --format onnx --out model.onnx")
