"""Overrides as users type them. Mistyped keys are refused here, before anything slow loads."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from yolofw.errors import UserError
from yolofw.experiments import hints
from yolofw.manifest import Architecture
from yolofw.training.config import Config

PART_GROUPS = tuple(f"model/{kind}" for kind in Architecture.model_fields)
GROUPS = ("model", *PART_GROUPS, "recipe", "augment", "data", "trainer", "logger", "experiment")
PATH_KEYS = ("data.path", "data.images", "init", "run_dir")
"""Hydra's grammar has no room for most file names, so these values never pass through it."""


class Override(NamedTuple):
    key: str
    value: str

    @classmethod
    def parse(cls, text: str) -> "Override":
        key, equals, value = text.partition("=")
        if not equals:
            hint = shlex.quote(f"data.path={text}") if Path(text).exists() else "epochs=30"
            raise UserError(f"'{text}' is not an override. Write key=value, such as {hint}.")
        override = cls(key.lstrip("+"), value)
        if not override.is_group:
            _check_key(override)
        return override

    @property
    def is_group(self) -> bool:
        return self.key in GROUPS

    @property
    def path(self) -> str | None:
        """The value as a path, without the quotes that someone used to Hydra puts around one."""
        quoted = len(self.value) > 1 and self.value[0] == self.value[-1] and self.value[0] in "'\""
        if self.value == "":
            raise UserError(f"{self.key} is empty. Give it a path.")
        return None if self.value == "null" else self.value[1:-1] if quoted else self.value

    @property
    def absolute_path(self) -> str | None:
        return self.path and str(Path(self.path).expanduser().absolute())

    def __str__(self) -> str:
        return f"{self.key}={self.value}"


def covers(section: str, key: str) -> bool:
    """Whether `key` is `section` or lies below it, by dots or by slashes."""
    return f"{key}.".replace("/", ".").startswith(f"{section}.".replace("/", "."))


def _check_key(override: Override) -> None:
    key, value = override
    if covers("hydra", key):
        raise UserError(f"yolofw has no '{key}'. {hints.for_hydra_key(key, value)}")
    if covers("launcher", key):
        raise UserError(f"{key} says how a sweep's jobs are run. Add -m.")
    if covers("tune", key):
        raise UserError(f"{key} is a setting of `yolofw tune`.")
    if (group := key.replace(".", "/")) in PART_GROUPS:
        raise UserError(f"A part is chosen with a slash: {group}={value}.")
    if "/" in key and (dotted := key.replace("/", ".")).count(".") > 1:
        raise UserError(f"An option is set with dots: {dotted}={value}.")

    leaves = list(_leaves(Config))
    # Below a part, or a setting that is itself a list or mapping, the value's owner checks.
    if any(key == leaf or key.startswith(f"{leaf}.") for leaf in leaves):
        return
    if inside := [leaf for leaf in leaves if leaf.startswith(f"{key}.")]:
        if value.startswith("{"):
            return
        raise UserError(f"'{key}' is a section. Set one of its keys: {', '.join(inside)}.")
    raise UserError(f"There is no key '{key}'. {hints.for_key(key, [*GROUPS, *leaves])}")


def _leaves(section: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in section.model_fields.items():
        inner: Any = field.annotation
        if getattr(inner, "model_config", {}).get("extra") == "forbid":
            yield from _leaves(inner, f"{prefix}{name}.")
        else:
            yield prefix + name
