"""A comparison's charts, as SVG. They hold no user's text: a group is its number and colour."""

import io
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from yolofw.metrics.precision import COCO_RECALLS
from yolofw.reports.comparison import Group

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c564b")
"""For the groups that are shown in detail. Most are Okabe and Ito's, safe for the colour-blind."""
_GREY = "#8a8f98"
_STYLE: dict[Any, Any] = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.edgecolor": _GREY,
    "grid.color": "#eceef1",
    "font.size": 9,
    "svg.hashsalt": "yolofw",  # the same runs give the same page
}

Chart = Callable[[Axes, Sequence[Group]], None]


def colour_of(place: int) -> str:
    return COLOURS[place] if place < len(COLOURS) else _GREY


def to_svg(chart: Chart, groups: Sequence[Group]) -> bytes:
    content = io.BytesIO()
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(4.6, 3.2), layout="constrained")
        chart(figure.subplots(), groups)
        figure.savefig(content, format="svg", metadata={"Date": None})
    return content.getvalue()


def accuracy_against_latency(axes: Axes, groups: Sequence[Group]) -> None:
    for place, group in reversed(list(enumerate(groups))):
        ap, latency = group.scores["map"], group.costs["latency_ms"]
        if latency is not None:
            colour = colour_of(place)
            axes.errorbar(latency, ap.mean, ap.margin, color=colour, elinewidth=1)
            badge = {"boxstyle": "circle,pad=0.25", "facecolor": colour, "edgecolor": "white"}
            number = str(place + 1)
            axes.text(latency, ap.mean, number, bbox=badge, c="w", size=7, ha="center", va="center")
    axes.margins(0.1)
    bottom, top = axes.get_ylim()
    axes.set(xlabel="latency (ms)", ylabel="AP", xlim=(0, None), ylim=(max(bottom, 0), min(top, 1)))


def learning_curves(column: str, label: str) -> Chart:
    """A column of `metrics.csv`: the mean of each group's seeds, in a band from least to most."""

    def chart(axes: Axes, groups: Sequence[Group]) -> None:
        for colour, group in zip(COLOURS, groups, strict=False):
            by_epoch: dict[float, list[float]] = {}
            for record in group.records:
                for row in record.run.history:
                    if column in row and "epoch" in row:
                        by_epoch.setdefault(row["epoch"], []).append(row[column])
            epochs = sorted(by_epoch)
            least, mean, most = (
                [summary(by_epoch[epoch]) for epoch in epochs] for summary in (min, fmean, max)
            )
            axes.fill_between(epochs, least, most, color=colour, alpha=0.18, linewidth=0)
            axes.plot(epochs, mean, color=colour, marker="." if len(epochs) < 15 else None)
        axes.set(xlabel="epoch", ylabel=label, ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))

    return chart


def precision_against_recall(axes: Axes, groups: Sequence[Group]) -> None:
    for colour, group in zip(COLOURS, groups, strict=False):
        axes.plot(COCO_RECALLS, group.mean("precision"), color=colour)
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
