"""A comparison's charts. A group is its number and colour, counted from the best."""

from collections.abc import Sequence
from functools import partial
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from yolofw.metrics.precision import COCO_RECALLS
from yolofw.reports.charts import COLOURS, Chart, colour_of, to_svg
from yolofw.reports.comparison import Group


def charts_of(groups: Sequence[Group]) -> dict[str, tuple[str, Chart]]:
    """Each chart's title and drawing, by a name that suits a file."""
    return {
        "ap_by_latency": (
            "Accuracy against latency",
            partial(_accuracy_against, "latency_ms", "latency (ms)", groups),
        ),
        "ap_by_gflops": (
            "Accuracy against arithmetic",
            partial(_accuracy_against, "gflops", "GFLOPs an image", groups),
        ),
        "ap_by_epoch": (
            "Validation AP while training",
            partial(_learning_curves, "map", "AP", groups),
        ),
        "loss_by_epoch": (
            "Training loss, which compares only within one loss",
            partial(_learning_curves, "loss", "loss", groups),
        ),
        "precision_by_recall": (
            "Precision against recall, at IoU 0.5",
            partial(_precision_against_recall, groups),
        ),
    }


def figure_files(groups: Sequence[Group]) -> dict[str, bytes]:
    """The charts to stand on their own, each with its title and the best groups' names."""
    legend = [f"{place}  {group.name}" for place, group in enumerate(groups[: len(COLOURS)], 1)]
    return {
        f"{name}.svg": to_svg(chart, title, legend)
        for name, (title, chart) in charts_of(groups).items()
    }


def _accuracy_against(key: str, label: str, groups: Sequence[Group], axes: Axes) -> None:
    for place, group in reversed(list(enumerate(groups))):
        ap, cost = group.scores["map"], group.costs[key]
        if cost is not None:
            colour = colour_of(place)
            axes.errorbar(cost, ap.mean, ap.margin, color=colour, elinewidth=1, capsize=6)
            badge = {"boxstyle": "circle,pad=0.25", "facecolor": colour, "edgecolor": "white"}
            number = str(place + 1)
            axes.text(cost, ap.mean, number, bbox=badge, c="w", size=7, ha="center", va="center")
    axes.margins(0.1)
    bottom, top = axes.get_ylim()
    axes.set(xlabel=label, ylabel="AP", xlim=(0, None), ylim=(max(bottom, 0), min(top, 1)))


def _learning_curves(column: str, label: str, groups: Sequence[Group], axes: Axes) -> None:
    """A column of `metrics.csv`: the mean of each group's seeds, in a band from least to most."""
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


def _precision_against_recall(groups: Sequence[Group], axes: Axes) -> None:
    for colour, group in zip(COLOURS, groups, strict=False):
        axes.plot(COCO_RECALLS, group.mean("precision"), color=colour)
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
