"""From a sweep's overrides to its jobs, each one checked."""

import itertools
import math
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from yolofw.errors import IncompatiblePartsError, UserError
from yolofw.experiments.axes import listed_values
from yolofw.experiments.compose import compose, experiment_sweep
from yolofw.experiments.options import MAX_JOBS
from yolofw.experiments.overrides import Override, covers
from yolofw.terminal import progress_bar
from yolofw.training.config import Config

Axes = dict[str, list[str]]
"""Each key's values."""


class Point(NamedTuple):
    varied: list[str]
    """The overrides that set this job apart from the others."""
    config: Config


class Grid(NamedTuple):
    points: list[Point]
    skipped: dict[str, str]
    """Why each impossible combination is so, by its overrides."""


def plan_grid(
    overrides: Sequence[str],
    *,
    base: Mapping[str, Any] | None = None,
    user_conf: Path | None = None,
) -> Grid:
    """Compose every job. Parts that do not fit are skipped; any other mistake refuses all."""
    jobs = expand(overrides, user_conf)
    fixed = set(jobs[0]).intersection(*jobs)
    points: dict[str, Point] = {}
    skipped = {}
    with progress_bar() as bar:
        for job in bar.track(jobs, description="checking jobs"):
            varied = [each for each in job if each not in fixed]
            try:
                config = compose(job, base=base, user_conf=user_conf)
            except IncompatiblePartsError as error:
                skipped[shlex.join(varied)] = str(error)
            except UserError as error:
                place = f"In the job {shlex.join(varied)}: " if varied else ""
                raise UserError(f"{place}{error}") from None
            else:
                points.setdefault(config.model_dump_json(), Point(varied, config))
    if not points:
        raise UserError("\n".join(["No job of this sweep can run.", *set(skipped.values())]))
    return Grid(list(points.values()), skipped)


def expand(overrides: Sequence[str], user_conf: Path | None = None) -> list[list[str]]:
    """Each job's overrides. As in Hydra, the last key varies fastest."""
    typed = _axes(overrides, user_conf)
    grids = [typed]
    if "experiment" in typed:
        grids = []
        for name in typed["experiment"]:
            lines = [_axes(line, user_conf) for line in experiment_sweep(name, user_conf) or [[]]]
            grids += [_overlay(line, lines, typed | {"experiment": [name]}) for line in lines]
    count = sum(math.prod(map(len, axes.values())) for axes in grids)
    if not 0 < count <= MAX_JOBS:
        raise UserError(f"This sweep has {count:,} jobs. A sweep takes from 1 to {MAX_JOBS:,}.")
    return [
        [f"{key}={value}" for key, value in zip(axes, values, strict=True)]
        for axes in grids
        for values in itertools.product(*axes.values())
    ]


def _axes(overrides: Iterable[str], user_conf: Path | None) -> Axes:
    parsed = [Override.parse(text) for text in overrides]
    return {override.key: listed_values(override, user_conf) for override in parsed}


def _overlay(line: Axes, lines: Sequence[Axes], typed: Axes) -> Axes:
    """Typed values replace a line's, but a preset and the options given to it stay together."""
    axes = line | typed
    for key in line.keys() & typed.keys():
        bound = {value for each in lines if _has_options(each, key) for value in each[key]}
        takes_others = not _has_options(line, key)
        axes[key] = [v for v in typed[key] if v in line[key] or (takes_others and v not in bound)]
    return axes


def _has_options(line: Axes, key: str) -> bool:
    return key in line and any(other != key and covers(key, other) for other in line)
