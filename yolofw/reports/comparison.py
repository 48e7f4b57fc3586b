"""Groups of runs, and which of the differences between them are real."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from yolofw.errors import UserError, suggest
from yolofw.metrics.breakdown import name_kinds
from yolofw.metrics.precision import mean_of_defined, plain
from yolofw.reports.analysis import COMPARED_SCORES, Analysis
from yolofw.reports.held_out import HeldOut, read_held_out
from yolofw.reports.naming import Settings, distinguishing_overrides, name_of
from yolofw.reports.selection import Record, select_runs
from yolofw.reports.statistics import Estimate, estimate
from yolofw.runs import Run
from yolofw.terminal import progress_bar

COSTS = ("parameters", "gflops", "latency_ms", "seconds")
FEW_IMAGES = 20
MAX_GROUPS_IN_PAIRS = 200


@dataclass(frozen=True, eq=False)
class Group:
    """Runs that differ only by their seeds."""

    name: str
    overrides: Settings
    records: Sequence[Record]
    analyses: Sequence[Analysis]

    @cached_property
    def samples(self) -> dict[str, np.ndarray]:
        """For each score [seeds, 1 + resamples]."""
        return {k: np.array([each.scores[k] for each in self.analyses]) for k in COMPARED_SCORES}

    @cached_property
    def scores(self) -> dict[str, Estimate]:
        return {key: estimate([samples]) for key, samples in self.samples.items()}

    @cached_property
    def costs(self) -> dict[str, float | None]:
        """Medians, as one run on a busy machine would spoil a mean."""
        costs: dict[str, float | None] = {}
        for key in COSTS:
            known = [v for each in self.records if (v := getattr(each.result, key)) is not None]
            costs[key] = float(np.median(known)) if known else None
        if costs["parameters"] is not None:
            costs["parameters"] = round(costs["parameters"])
        return costs

    @property
    def breakdown(self) -> dict[str, Any]:
        return name_kinds(self.mean("shares"), self.mean("tide"))

    @property
    def best_run(self) -> Run:
        """The seed to use: by validation AP, so that its test score is not flattered."""
        return max(self.records, key=lambda each: (each.result.metrics or {}).get("map") or 0).run

    def mean(self, part: str) -> np.ndarray:
        """One of `Analysis`'s arrays, averaged over the seeds."""
        return mean_of_defined(np.array([getattr(each, part) for each in self.analyses]), axis=0)


@dataclass(frozen=True)
class Difference:
    """`a` less `b`. The verdict is on `a`, by AP."""

    a: Group
    b: Group
    scores: dict[str, Estimate]

    @property
    def verdict(self) -> str:
        return self.scores["map"].verdict


@dataclass(frozen=True)
class Comparison:
    split: str
    held_out: HeldOut
    """One run's, for the labels that all share."""
    groups: Sequence[Group]
    """Best first."""
    baseline: Group | None
    notes: Sequence[str]

    @property
    def reference(self) -> Group:
        return self.baseline or self.groups[0]

    @cached_property
    def pairs(self) -> list[tuple[Group, Group]]:
        if self.baseline is None:
            return list(combinations(self.groups, 2))
        return [(group, self.baseline) for group in self.groups if group is not self.baseline]

    def difference(self, a: Group, b: Group) -> Difference:
        scores = {
            key: estimate([a.samples[key]], [b.samples[key]], comparisons=len(self.pairs))
            for key in COMPARED_SCORES
        }
        return Difference(a, b, scores)

    def to_json(self) -> dict[str, Any]:
        return {
            "split": self.split,
            "images": len(self.held_out.split),
            "groups": [self._group_json(group) for group in self.groups],
            "differences": [_difference_json(self.difference(*pair)) for pair in self.pairs],
            "notes": list(self.notes),
        }

    def _group_json(self, group: Group) -> dict[str, Any]:
        class_ap = zip(self.held_out.class_names, group.mean("class_ap"), strict=True)
        return {
            "name": group.name,
            "runs": len(group.records),
            **{key: score.interval(lowest=0.0) for key, score in group.scores.items()},
            **group.costs,
            "per_class": {name: {"map": plain(ap)} for name, ap in class_ap},
            "errors": group.breakdown,
            "folders": [str(record.run.path) for record in group.records],
        }


def compare(
    folders: Sequence[Path], split: str | None = None, baseline: str | None = None
) -> Comparison:
    """Compare the finished runs in and below `folders`: all in pairs, or each with `baseline`."""
    selection = select_runs(folders, split)
    settings = [records[0].settings for records in selection.groups]
    overrides = distinguishing_overrides(settings)
    names = list(map(name_of, overrides, settings))
    _check_baseline(baseline, names)
    held_out = read_held_out(selection.groups[0][0].run, selection.split)
    if held_out.split.objects.crowd.all():
        raise UserError(f"The runs' {selection.split} split has no labelled objects to score.")

    groups = []
    with progress_bar() as progress:
        task = progress.add_task("Scoring runs", total=sum(map(len, selection.groups)))
        for name, own, records in zip(names, overrides, selection.groups, strict=True):
            analyses = [Analysis.of(read_held_out(each.run, selection.split)) for each in records]
            groups.append(Group(name, own, records, analyses))
            progress.advance(task, len(records))
    groups.sort(key=lambda group: -group.scores["map"].mean)
    chosen = next((group for group in groups if group.name == baseline), None)
    notes = [*_limits_of(groups, len(held_out.split)), *selection.notes]
    return Comparison(selection.split, held_out, groups, chosen, notes)


def _check_baseline(baseline: str | None, names: Sequence[str]) -> None:
    if baseline is not None and baseline not in names:
        raise UserError(f"No group is named '{baseline}'. {suggest(baseline, names)}")
    if baseline is None and len(names) > MAX_GROUPS_IN_PAIRS:
        raise UserError(
            f"There are {len(names)} groups, and at most {MAX_GROUPS_IN_PAIRS} are compared in "
            f"pairs. Give fewer folders, or a group to compare with: --baseline '{names[0]}'"
        )


def _limits_of(groups: Sequence[Group], images: int) -> list[str]:
    notes = []
    if single := sum(len(group.records) == 1 for group in groups):
        notes.append(
            f"A group with one seed ({single} of {len(groups)} here) gets no interval and no "
            "verdict: nothing shows how far another seed would move its score. "
            "Train with: -m seed=0,1,2"
        )
    if any(len(group.records) == 2 for group in groups):
        notes.append("Two seeds give wide intervals. A third narrows them a great deal.")
    if images < FEW_IMAGES:
        notes.append(f"{images} images are too few to show well how others would change a score.")
    return notes


def _difference_json(difference: Difference) -> dict[str, Any]:
    ap = difference.scores["map"]
    return {
        "a": difference.a.name,
        "b": difference.b.name,
        **{key: score.interval(lowest=-1.0) for key, score in difference.scores.items()},
        "verdict": difference.verdict,
        "noise": {"seeds": ap.seed_noise, "images": ap.image_noise},
    }
