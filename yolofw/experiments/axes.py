"""Hydra's sweep syntax: the values that one override stands for."""

import itertools
import re
from pathlib import Path

from hydra.core.override_parser import types
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from yolofw.errors import UserError
from yolofw.experiments import store
from yolofw.experiments.alphabet import from_ascii, to_ascii
from yolofw.experiments.options import MAX_JOBS
from yolofw.experiments.overrides import PATH_KEYS, Override


def parse_with_hydra(key: str, value: str) -> types.Override:
    try:
        return OverridesParser.create().parse_override(f"{key}={to_ascii(value)}")
    except HydraException as error:
        cause = str(error).partition("\n")[0]
        raise UserError(
            f"Cannot read '{key}={value}' ({cause}). Put quotes around odd text."
        ) from None


def listed_values(override: Override, user_conf: Path | None) -> list[str]:
    """Each value of `a,b`, `choice()`, `range()` or `glob()` as it would be typed alone."""
    if override.key in PATH_KEYS:
        return _paths(override)
    parsed = parse_with_hydra(*override)
    if not parsed.is_sweep_override():
        return [override.value]
    if parsed.is_interval_sweep():
        raise UserError(f"{override} has no end of values. List some, or use `yolofw tune`.")

    if isinstance(pattern := parsed.value(), types.Glob):
        if not override.is_group:
            raise UserError(f"{override}: glob() chooses among presets or parts, as in model=.")
        values = pattern.filter(store.choices(override.key, user_conf))
    else:
        try:
            values = list(itertools.islice(parsed.sweep_string_iterator(), MAX_JOBS + 1))
        except (HydraException, ValueError) as error:
            raise UserError(f"Cannot read '{override}' ({error}).") from None
        if parsed.is_range_sweep() and any("." in value for value in values):
            values = [str(float(f"{float(value):.12g}")) for value in values]  # not 0.30000000004
    if not values:
        raise UserError(f"{override} stands for no value at all.")
    if len(values) > MAX_JOBS:
        raise UserError(f"{override} stands for over {MAX_JOBS:,} values, which is the limit.")
    return list(dict.fromkeys(map(from_ascii, values)))


def _paths(override: Override) -> list[str]:
    """Commas part paths, unless they are in quotes or in the name of something that exists."""
    path = override.path
    if path is None or override.key == "run_dir" or Path(path).expanduser().exists():
        return [override.value]
    listed = re.sub(r"^choice\((.*)\)$", r"\1", override.value)
    return re.findall(r"""'[^']*'|"[^"]*"|[^,]+""", listed) or [override.value]
