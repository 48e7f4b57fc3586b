"""The arguments that `train` and `tune` share."""

import argparse
from pathlib import Path


def add_config_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--like", type=Path, metavar="RUN", help="start from a run's config")
    parser.add_argument("--config-dir", type=Path, help="your own YAML files, laid out as conf/")
