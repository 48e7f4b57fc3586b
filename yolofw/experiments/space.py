"""What a search may try, read from overrides in Hydra's syntax."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from hydra.core.override_parser.types import IntervalSweep, RangeSweep
from pydantic import BaseModel

from yolofw.errors import UserError
from yolofw.experiments.axes import listed_values, parse_with_hydra
from yolofw.experiments.overrides import PATH_KEYS, Override

if TYPE_CHECKING:
    import optuna


class Span(BaseModel):
    """Numbers between two ends, both included. Whole numbers, if the ends are."""

    low: int | float
    high: int | float
    step: int = 1
    log: bool = False


class Space(BaseModel):
    fixed: list[str]
    open: dict[str, Span | list[str]]

    @classmethod
    def parse(cls, overrides: Iterable[Override], user_conf: Path | None = None) -> Self:
        space = cls(fixed=[], open={})
        for override in overrides:
            key, values = override.key, _span(override) or listed_values(override, user_conf)
            if key in PATH_KEYS and isinstance(values, list):  # to be resumed from anywhere
                values = [Override(key, each).absolute_path or "null" for each in values]
            if isinstance(values, list) and len(values) == 1:
                space.fixed.append(f"{key}={values[0]}")
            else:
                space.open[key] = values
        if not space.open:
            raise UserError(
                "There is nothing to search. Give a range or a choice, such as "
                "'optim.lr=interval(0.001,0.01)' or model/neck=fpn,pan."
            )
        return space

    def draw(self, trial: "optuna.Trial") -> dict[str, Any]:
        """The trial's parameters: new ones, or those that it had before it was cut short."""
        for key, values in self.open.items():
            if isinstance(values, list):
                trial.suggest_categorical(key, values)
            elif isinstance(values.low, int):
                trial.suggest_int(
                    key, values.low, int(values.high), step=values.step, log=values.log
                )
            else:
                trial.suggest_float(key, values.low, values.high, log=values.log)
        return trial.params

    def overrides(self, parameters: Mapping[str, Any]) -> list[str]:
        return [*self.fixed, *spelt(parameters)]

    def extremes(self) -> Iterator[dict[str, Any]]:
        """Points that between them hold every choice, and both ends of every span."""
        ends: dict[str, list[Any]] = {
            key: values if isinstance(values, list) else [values.low, values.high]
            for key, values in self.open.items()
        }
        first = {key: values[0] for key, values in ends.items()}
        yield first
        yield from (first | {key: value} for key, values in ends.items() for value in values[1:])


def spelt(parameters: Mapping[str, Any]) -> list[str]:
    """As overrides. Trials train on these short numbers too, so the best can be repeated."""
    return [
        f"{key}={float(f'{value:.5g}') if isinstance(value, float) else value}"
        for key, value in parameters.items()
    ]


def _span(override: Override) -> Span | None:
    """Unlike choices, a span lets the sampler learn from one value about its neighbours."""
    sweep: Any = None if override.key in PATH_KEYS else parse_with_hydra(*override).value()
    if isinstance(sweep, IntervalSweep) and sweep.start is not None and sweep.end is not None:
        span = Span(low=sweep.start, high=sweep.end, log="log" in sweep.tags)
    elif isinstance(sweep, RangeSweep) and sweep.step and isinstance(ints := sweep.range(), range):
        if not ints:
            return None
        low, high = sorted((ints[0], ints[-1]))
        span = Span(low=low, high=high, step=abs(ints.step))
    else:
        return None
    if span.low >= span.high or (span.log and span.low <= 0):
        raise UserError(f"{override}: give the lower end first, and with log, ends above zero.")
    return span
