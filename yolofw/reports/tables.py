"""A comparison's tables, for the terminal, Markdown and CSV."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from yolofw.files import as_csv
from yolofw.metrics.scores import MAIN_SCORES
from yolofw.reports.analysis import COMPARED_SCORES
from yolofw.reports.comparison import Comparison, Group
from yolofw.reports.scores import SHARES_TITLE, TIDE_TITLE
from yolofw.reports.statistics import Estimate
from yolofw.terminal import cell, console, print_table

MAX_LISTED_PAIRS = 15
SCORE_HEADER = [MAIN_SCORES[key] for key in COMPARED_SCORES]
COST_HEADER = ["parameters", "GFLOPs", "latency", "training"]


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def with_margin(estimate: Estimate, sign: str = "") -> str:
    margin = "" if estimate.margin is None else f" ± {estimate.margin:.3f}"
    return f"{estimate.mean:{sign}.3f}{margin}"


def cost_cells(group: Group) -> list[str]:
    formats = {
        "parameters": lambda count: f"{count / 1e6:.2f} M",
        "gflops": "{:.2f}".format,
        "latency_ms": "{:.1f} ms".format,
        "seconds": lambda seconds: str(timedelta(seconds=round(seconds))),
    }
    return ["-" if cost is None else formats[key](cost) for key, cost in group.costs.items()]


def listed_pairs(comparison: Comparison) -> list[tuple[Group, Group]]:
    """All the pairs, or where they are too many to read, those with the best group."""
    pairs = comparison.pairs
    return (
        pairs if len(pairs) <= MAX_LISTED_PAIRS else [p for p in pairs if comparison.reference in p]
    )


def scores_title(comparison: Comparison) -> str:
    images = len(comparison.held_out.split)
    return (
        f"Scores on {images} {comparison.split} images: mean ± 95% interval over seeds and images"
    )


def differences_title(comparison: Comparison) -> str:
    count, listed = len(comparison.pairs), len(listed_pairs(comparison))
    title = "Differences in AP, paired on the same images: mean ± 95% interval"
    if count > 1:
        title += f", widened for {count} comparisons"
    return title if listed == count else f"{title} (only the best group's are listed)"


def tables(comparison: Comparison) -> list[Table]:
    groups = comparison.groups
    differences = [comparison.difference(*pair) for pair in listed_pairs(comparison)]
    scores = [[g.name, str(len(g.records)), *map(with_margin, g.scores.values())] for g in groups]
    verdicts = [
        [d.a.name, d.b.name, with_margin(d.scores["map"], "+"), d.verdict] for d in differences
    ]

    def errors(title: str, part: str) -> Table:
        rows = [[group.name, *map(cell, group.breakdown[part].values())] for group in groups]
        return Table(title, ["group", *groups[0].breakdown[part]], rows)

    every = [
        Table(scores_title(comparison), ["group", "runs", *SCORE_HEADER], scores),
        Table("Cost", ["group", *COST_HEADER], [[g.name, *cost_cells(g)] for g in groups]),
        errors(SHARES_TITLE, "shares"),
        errors(TIDE_TITLE, "tide"),
        Table(differences_title(comparison), ["group", "against", "AP", "verdict"], verdicts),
    ]
    return [table for table in every if table.rows]


def print_comparison(comparison: Comparison) -> None:
    for table in tables(comparison):
        console().print(table.title)
        print_table(table.header, table.rows)
    for note in comparison.notes:
        console().print(note)


def to_markdown(comparison: Comparison) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(text.split()))

    blocks = []
    for table in tables(comparison):
        rows = [table.header, ["---"] * len(table.header), *table.rows]
        blocks += [table.title, "\n".join(f"| {' | '.join(map(escape, row))} |" for row in rows)]
    return "\n\n".join([*blocks, *map(escape, comparison.notes)]) + "\n"


def to_csv(comparison: Comparison) -> str:
    """A row a group, at full precision, with its difference from the baseline or the best."""
    rows = []
    for group in comparison.groups:
        row: dict[str, Any] = {"group": group.name, "split": comparison.split}
        row["runs"] = len(group.records)
        for key, score in group.scores.items():
            row |= _interval_columns(key, score.interval(lowest=0.0))
        row |= group.costs
        if group is not comparison.reference:
            ap = comparison.difference(group, comparison.reference).scores["map"]
            row |= {"against": comparison.reference.name, "verdict": ap.verdict}
            row |= _interval_columns("difference", ap.interval(lowest=-1.0))
        rows.append({key: _never_a_formula(value) for key, value in row.items()})
    return as_csv(rows)


def _interval_columns(key: str, interval: dict[str, float | None]) -> dict[str, float | None]:
    return {key: interval["mean"], f"{key}_low": interval["low"], f"{key}_high": interval["high"]}


def _never_a_formula(value: Any) -> Any:
    """Spreadsheets run a cell that starts with one of these signs, unless a quote comes first."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
