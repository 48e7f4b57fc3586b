"""Importing plugins, which register their parts as they load."""

import importlib.util
import os
import sys
import traceback
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

from yolofw.errors import UserError, describe

ENTRY_POINT_GROUP = "yolofw.plugins"
PLUGIN_PATH_VARIABLE = "YOLOFW_PLUGINS"


def add_plugin_path(path: Path) -> None:
    """Have a file or folder loaded, through the environment so that child processes do so too."""
    paths = dict.fromkeys([*_plugin_paths(), path.resolve()])
    os.environ[PLUGIN_PATH_VARIABLE] = os.pathsep.join(map(str, paths))


def load_plugins() -> None:
    """Import each installed or named plugin that is not loaded yet."""
    _load_installed()
    for path in _plugin_paths():
        if not path.exists():
            raise UserError(f"{PLUGIN_PATH_VARIABLE} names {path}, which does not exist.")
        for file in sorted(path.glob("[!_.]*.py")) if path.is_dir() else [path]:
            _load_file(file)


def _plugin_paths() -> list[Path]:
    # An empty entry would mean the working directory, which nobody asked for.
    entries = filter(None, os.environ.get(PLUGIN_PATH_VARIABLE, "").split(os.pathsep))
    return [Path(entry).expanduser().resolve() for entry in entries]


@cache
def _load_installed() -> None:
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        with _blaming(f"'{entry_point.name}' ({entry_point.value})"):
            entry_point.load()


def _load_file(file: Path) -> None:
    name = f"yolofw_plugin_{zlib.crc32(bytes(file)):08x}"
    if name in sys.modules:
        return
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise UserError(f"The plugin {file} is not a .py file.")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        with _blaming(str(file)):
            spec.loader.exec_module(module)
    except UserError:
        del sys.modules[name]  # so that it loads once it is mended
        raise


@contextmanager
def _blaming(plugin: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        inside = [frame for frame in frames if frame.name == "<module>"]
        place = f" at {inside[0].filename}, line {inside[0].lineno}" if inside else ""
        raise UserError(f"The plugin {plugin} failed to load{place}.\n{describe(error)}") from error
