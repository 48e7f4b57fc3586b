"""Choosing the runs that may be compared, and the split to compare them on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from yolofw.errors import UserError, abridged
from yolofw.reports.held_out import has_held_out
from yolofw.reports.naming import Settings, settings_of
from yolofw.runs import Result, Run, find_runs


@dataclass(frozen=True)
class Record:
    """A finished run, with its files read."""

    run: Run
    result: Result
    settings: Settings
    seed: str


@dataclass(frozen=True)
class Selection:
    split: str
    groups: list[list[Record]]
    """Runs that differ only by their seeds."""
    notes: list[str]
    """What the reader of the comparison has to know."""


def select_runs(folders: Sequence[Path], split: str | None = None) -> Selection:
    notes: list[str] = []
    records = _read_finished(_find(folders), notes)
    split = split or _choose_split(records, notes)
    _check_same_data(records, split)
    groups = _group(records, notes)
    if split == "val":
        notes.append(
            "These are validation scores. Each run's best epoch was chosen on the same images, "
            "so they are a little too good. A test split would avoid that."
        )
    if any(record.result.hardware != records[0].result.hardware for record in records):
        notes.append("The runs' hardware differs, so their latencies and times do not compare.")
    return Selection(split, groups, notes)


def _find(folders: Sequence[Path]) -> list[Run]:
    runs: dict[Path, Run] = {}
    for folder in folders:
        if not folder.is_dir():
            raise UserError(
                f"{folder} is not a folder. Give run folders, or folders that hold some."
            )
        if not (found := find_runs(folder)):
            raise UserError(f"There is no run in {folder}. A run's folder holds a config.yaml.")
        runs |= {run.path.resolve(): run for run in found}
    return list(runs.values())


def _read_finished(runs: Sequence[Run], notes: list[str]) -> list[Record]:
    records = []
    left_out: dict[str, list[Run]] = {}
    for run in runs:
        result = run.result
        if result.status != "finished":
            left_out.setdefault(result.status, []).append(run)
        elif not has_held_out(run, "val"):
            left_out.setdefault("lacking the held_out folder", []).append(run)
        else:
            config = run.config
            # Where a dataset lies says nothing. What it holds does.
            trained_on = {"data.fingerprint": result.data_fingerprint.get("train", "")[:8]}
            settings = settings_of(config | trained_on)
            records.append(Record(run, result, settings, str(config.get("seed"))))
    notes += [f"Left out as {why}: {_list(runs)}." for why, runs in left_out.items()]
    if not records:
        hint = "`yolofw resume FOLDER` finishes what was interrupted."
        raise UserError("\n".join(["There is no finished run to compare.", *notes, hint]))
    return records


def _choose_split(records: Sequence[Record], notes: list[str]) -> str:
    untested = [record.run for record in records if not has_held_out(record.run, "test")]
    if 0 < len(untested) < len(records):
        notes.append(f"The test split is not used, as these runs have none: {_list(untested)}.")
    return "val" if untested else "test"


def _check_same_data(records: Sequence[Record], split: str) -> None:
    by_data: dict[str | None, list[Run]] = {}
    for record in records:
        scored = has_held_out(record.run, split)
        fingerprint = record.result.data_fingerprint.get(split) if scored else None
        by_data.setdefault(fingerprint, []).append(record.run)
    if None in by_data:
        raise UserError(
            f"These runs have no record of a {split} split: {_list(by_data[None])}. "
            "Leave them out, or choose another --split."
        )
    if len(by_data) > 1:
        lines = [f"  data {data!s:.8}: {_list(runs)}" for data, runs in by_data.items()]
        raise UserError(
            f"These runs were scored on different {split} images, labels or classes, "
            "so they cannot be ranked.\n" + "\n".join(lines) + "\nCompare each set by itself."
        )


def _group(records: Sequence[Record], notes: list[str]) -> list[list[Record]]:
    groups: dict[frozenset[tuple[str, str]], dict[str, Record]] = {}
    repeats = []
    for record in records:
        by_seed = groups.setdefault(frozenset(record.settings.items()), {})
        if by_seed.setdefault(record.seed, record) is not record:
            repeats.append(record.run)
    if repeats:  # counting them would make seed noise look smaller than it is
        notes.append(f"Left out as repeats of another run's config and seed: {_list(repeats)}.")
    return [list(by_seed.values()) for by_seed in groups.values()]


def _list(runs: Iterable[Run]) -> str:
    return abridged((run.path for run in runs), 5)
