"""Show the presets and the parts, with their options and who provides them.

Example:
  yolofw list --json
"""

import argparse
import json

from yolofw.cli import print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON value")


def run(args: argparse.Namespace) -> None:
    from yolofw.experiments.catalogue import catalogue
    from yolofw.terminal import print_table

    found = catalogue()
    if args.json:
        print_json(found)
        return
    presets = found.pop("presets")
    kinds = ("backbone", "neck", "head", "assigner", "loss")
    rows = ([name, *(parts[kind] for kind in kinds)] for name, parts in presets.items())
    print_table(["model", *kinds], rows)
    for kind, parts in found.items():
        rows = (
            [name, part["description"], _spelt(part["options"]), part["provider"]]
            for name, part in parts.items()
        )
        print_table([kind, "what it is", "options", "from"], rows)


def _spelt(options: dict[str, object]) -> str:
    return " ".join(f"{key}={json.dumps(value).strip(chr(34))}" for key, value in options.items())
