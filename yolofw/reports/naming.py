"""Which runs are the same experiment, and short names for those that are not."""

import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

Settings = dict[str, str]
"""A config's dotted keys, with their values as they would be typed."""

_BESIDE_THE_POINT = {
    *("seed", "run_dir", "workers", "logger", "launcher", "tune"),
    *("data.path", "data.images"),
}
_SET_BY_RECIPE = (
    *("recipe.*", "optim.*", "schedule.*", "average.*", "augment.*", "fit", "*batch_size"),
    *("model.head.anchors", "model.head.prior", "model.*.batch_norm"),
)
_LONGEST_VALUE = 40


def settings_of(config: Mapping[str, Any]) -> Settings:
    """All in a config that can change the result, the seed aside."""
    return dict(_flatten(config, ""))


def differing_keys(groups: Sequence[Settings]) -> list[str]:
    """The keys on which the groups disagree, with choices ahead of plain options."""
    keys = dict.fromkeys(key for settings in groups for key in settings)
    differing = [key for key in keys if len({settings.get(key) for settings in groups}) > 1]
    return sorted(differing, key=lambda key: not _follows_from(key))


def distinguishing_overrides(groups: Sequence[Settings]) -> list[Settings]:
    """For each group, the overrides that set it apart.

    An option that follows from a choice, as a backbone's width does from the preset, is named
    only if it also varies among the groups that made the same choice.
    """
    keys = differing_keys(groups)
    choices = [key for key in keys if _follows_from(key)]
    overrides: list[Settings] = [{} for _ in groups]
    for key in keys:
        made = [_choices_behind(key, settings, choices) for settings in groups]
        values: dict[tuple[str | None, ...], set[str | None]] = {}
        for chosen, settings in zip(made, groups, strict=True):
            values.setdefault(chosen, set()).add(settings.get(key))
        for chosen, settings, own in zip(made, groups, overrides, strict=True):
            if key in settings and len(values[chosen]) > 1:
                own[_as_override(key)] = _shorten(settings[key])
    return overrides


def name_of(overrides: Settings, settings: Settings) -> str:
    shown = overrides or {"model": settings.get("model.preset", "unnamed")}
    return " ".join(f"{key}={value}" for key, value in shown.items())


def _choices_behind(key: str, settings: Settings, choices: Sequence[str]) -> tuple[str | None, ...]:
    """What a group chose, among the choices that set `key`."""
    behind = [choice for choice in choices if _sets(choice, key)]
    if settings.get("recipe.name") == "paper" and _sets("recipe.name", key):
        behind.append("model.preset")  # each version has its own paper
    return tuple(settings.get(choice) for choice in behind)


def _sets(choice: str, key: str) -> bool:
    return key != choice and any(fnmatchcase(key, pattern) for pattern in _follows_from(choice))


def _follows_from(key: str) -> list[str]:
    """Patterns of the keys that are set by making this choice; none if it is a plain option."""
    if key == "model.preset":
        return ["model.*", "fit"]
    if key == "recipe.name":
        return list(_SET_BY_RECIPE)
    return [key.removesuffix("name") + "*"] if key.endswith(".name") else []


def _as_override(key: str) -> str:
    if key in ("model.preset", "recipe.name"):
        return key.partition(".")[0]
    if key.startswith("model.") and key.endswith(".name") and key.count(".") == 2:
        return key.removesuffix(".name").replace(".", "/")
    return key


def _flatten(config: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for name, value in config.items():
        key = prefix + _as_typed(name)
        if key in _BESIDE_THE_POINT:
            continue
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{key}.")
        else:
            yield key, _as_typed(value)


def _as_typed(value: Any) -> str:
    if isinstance(value, str) and value.isprintable():
        return value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(value, separators=(",", ":"), default=str)


def _shorten(value: str) -> str:
    if len(value) <= _LONGEST_VALUE:
        return value
    return f"{value[:12]}…{value[-20:]}#{zlib.crc32(value.encode()):08x}"
