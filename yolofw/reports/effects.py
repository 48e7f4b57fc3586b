"""What each swept key does to AP."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from yolofw.reports.comparison import Group
from yolofw.reports.statistics import Estimate, estimate


@dataclass(frozen=True)
class Effect:
    """One value of one key."""

    value: str
    groups: int
    mean: float
    """AP over all the groups with this value, whatever else they differ in."""
    change: Estimate | None
    """From the key's best value, over the groups that differ in nothing else, if there are any."""


def effects_of(groups: Sequence[Group]) -> dict[str, list[Effect]]:
    """For each key that varies, its values, best first."""
    by_key: dict[str, dict[str, dict[frozenset[tuple[str, str]], Group]]] = {}
    for group in groups:
        for key, value in group.overrides.items():
            rest = frozenset(group.overrides.items() - {(key, value)})
            by_key.setdefault(key, {}).setdefault(value, {})[rest] = group
    comparisons = sum(len(values) * (len(values) - 1) // 2 for values in by_key.values())

    effects: dict[str, list[Effect]] = {}
    for key, values in by_key.items():
        means = {
            value: fmean(group.scores["map"].mean for group in holders.values())
            for value, holders in values.items()
        }
        best, *others = sorted(means, key=means.__getitem__, reverse=True)
        effects[key] = [Effect(best, len(values[best]), means[best], None)]
        for value in others:
            matched = [rest for rest in values[value] if rest in values[best]]
            plus, minus = (
                [values[v][rest].samples["map"] for rest in matched] for v in (value, best)
            )
            change = estimate(plus, minus, comparisons) if matched else None
            effects[key].append(Effect(value, len(values[value]), means[value], change))
    return effects
