"""The `yolofw` command. Each subcommand is a module here with `add_arguments` and `run`.

A module's docstring is its help, and ends with an example. It imports the library inside `run`,
so that `--help` is instant.
"""

import argparse
import importlib
import io
import json
import logging
import sys
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from typing import Any

from yolofw import __version__
from yolofw.errors import RunFailedError, UserError, suggest
from yolofw.training.world import World, launched_world

COMMANDS = {
    "train": "train one model, or with -m a sweep",
    "tune": "search for the best overrides",
    "resume": "finish a run, a sweep or a search",
    "compare": "say which differences between runs are real",
    "eval": "score a model on a dataset",
    "predict": "find objects in images and videos",
    "export": "write a model as ONNX, OpenVINO or Darknet",
    "import-darknet": "open a Darknet cfg and weights as a model",
    "data": "check or convert a dataset, or fit anchors to it",
    "list": "show the presets and parts",
    "summary": "show a model's size and outputs",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    logger = logging.getLogger("yolofw")
    handler = logging.StreamHandler(sys.stderr)
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        # Not `list(...)`: once imported, the `list` command hides that name here.
        return _dispatch([*(sys.argv[1:] if arguments is None else arguments)])
    except BrokenPipeError:
        return 141
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}", 2)
    except UserError as error:
        return _fail(error, 2)
    except RunFailedError as error:
        return _fail(error, 1)
    except KeyboardInterrupt:
        return 130
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = True


def print_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False, allow_nan=False))


def _dispatch(arguments: list[str]) -> int:
    command = arguments.pop(0) if arguments else "--help"
    if command in ("-h", "--help", "help", "--version"):
        print(__version__ if command == "--version" else _overview())
        return 0
    if command not in COMMANDS:
        hint = suggest(command, [*COMMANDS, "data check", "data convert", "data anchors"])
        raise UserError(f"There is no command '{command}'. {hint}")
    module = importlib.import_module(f"{__name__}.{command.replace('-', '_')}")
    parser = argparse.ArgumentParser(
        f"yolofw {command}",
        description=module.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    module.add_arguments(parser)
    # Flags may stand between overrides, which argparse allows only without subcommands.
    parse = parser.parse_known_args if command == "data" else parser.parse_known_intermixed_args
    args, strays = parse(arguments)
    if strays:
        parser.error(f"it takes no {strays[0]}. {_advice_on(strays[0], args)}".rstrip())
    world = launched_world() if command in ("train", "tune", "resume") else World()
    if world.size > 1 and (command == "tune" or getattr(args, "multirun", False)):
        raise UserError(
            f"This is one of {world.size} tasks that were started together, and each would run the "
            "whole of it. Start it once, without torchrun or srun, and set trainer.devices."
        )
    with redirect_stdout(io.StringIO()) if world.rank else nullcontext():  # the first rank prints
        return module.run(args) or 0


def _advice_on(stray: str, args: argparse.Namespace) -> str:
    if not stray.startswith("-"):
        return "Put quotes around a path that has spaces."
    if hasattr(args, "overrides"):
        key = stray.lstrip("-").partition("=")[0].replace("-", "_")
        return f"Settings have no dashes: write {key}=VALUE."
    return ""


def _overview() -> str:
    commands = "\n".join(f"  {name:16}{purpose}" for name, purpose in COMMANDS.items())
    return (
        f"usage: yolofw COMMAND ...\n\n{commands}\n\nEach command has --help. Example:\n"
        "  yolofw train model=yolov8n data.path=my_dataset epochs=30"
    )


def _fail(message: object, code: int) -> int:
    print(f"yolofw: {message}", file=sys.stderr)
    return code
