"""A comparison as one HTML page that needs no other file, no script and no network."""

from dataclasses import dataclass

import numpy as np

from yolofw.drawing import to_jpeg
from yolofw.metrics.breakdown import CONFUSION_SCORE
from yolofw.reports import charts, tables
from yolofw.reports.analysis import commonest_classes
from yolofw.reports.comparison import Comparison, Group
from yolofw.reports.comparison_charts import charts_of
from yolofw.reports.effects import effects_of
from yolofw.reports.held_out import DRAWN_SCORE, read_held_out, read_sample
from yolofw.reports.naming import differing_keys
from yolofw.reports.pages import render
from yolofw.reports.scores import SHARES_TITLE, TIDE_TITLE

PICTURE_ROWS = 4


@dataclass(frozen=True)
class _Confusion:
    names: list[str]
    counts: list[np.ndarray]
    """For each group shown in detail."""


def to_html(comparison: Comparison) -> str:
    groups, held_out = comparison.groups, comparison.held_out
    detailed = groups[: len(charts.COLOURS)]
    objects = held_out.split.objects
    return render(
        "comparison.html",
        comparison=comparison,
        groups=groups,
        detailed=detailed,
        differences=[comparison.difference(*pair) for pair in tables.listed_pairs(comparison)],
        effects=effects_of(groups),
        figures={title: charts.to_svg(chart) for title, chart in charts_of(groups).values()},
        class_objects=np.bincount(objects.labels[~objects.crowd], None, len(held_out.class_names)),
        class_ap=np.array([group.mean("class_ap") for group in groups]).T,
        confusion=_confusion(comparison, len(detailed)),
        pictures=_pictures(comparison, len(detailed)),
        differing_keys=differing_keys([group.records[0].settings for group in groups]),
        error_titles={"shares": SHARES_TITLE, "tide": TIDE_TITLE},
        colour_of=charts.colour_of,
        tables=tables,
        confusion_score=CONFUSION_SCORE,
        drawn_score=DRAWN_SCORE,
    )


def _confusion(comparison: Comparison, num_groups: int) -> _Confusion:
    class_names = comparison.held_out.class_names
    names = [class_names[label] for label in commonest_classes(comparison.held_out)]
    kept = [*[True] * len(names), len(names) < len(class_names), True]
    return _Confusion(
        [name for name, keep in zip([*names, "(others)", "(nothing)"], kept, strict=True) if keep],
        [group.mean("confusion")[np.ix_(kept, kept)] for group in comparison.groups[:num_groups]],
    )


def _pictures(comparison: Comparison, num_groups: int) -> dict[int, list[bytes]]:
    """For a few images: the labels, and then each group's detections."""
    labels, split = comparison.held_out, comparison.split
    runs = [group.records[_middle_seed(group)].run for group in comparison.groups[:num_groups]]
    samples = {image: read_sample(runs[0], split, image) for image in labels.samples[:PICTURE_ROWS]}
    rows = {image: [labels.draw_labels(image, sample)] for image, sample in samples.items()}
    for run in runs:
        held_out = read_held_out(run, split)
        for image, sample in samples.items():
            rows[image].append(held_out.draw_detections(image, sample))
    return {image: [to_jpeg(each) for each in row] for image, row in rows.items()}


def _middle_seed(group: Group) -> int:
    order = np.argsort(group.samples["map"][:, 0])
    return int(order[len(order) // 2])
