"""A dataset's check as one HTML page that needs no other file, no script and no network."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator
from PIL import Image

from yolofw.data.check import Findings
from yolofw.data.dataset import Dataset, Problem
from yolofw.data.images import read_image
from yolofw.drawing import class_colour, to_jpeg
from yolofw.files import write_atomically
from yolofw.ops.boxes import to_centred, to_xywh
from yolofw.reports.charts import COLOURS, to_svg
from yolofw.reports.pages import render
from yolofw.structures import Split

PICTURES_PER_SPLIT = 12
PROBLEMS_PER_KIND = 200
BOXES_PER_PICTURE = 300
_PICTURE_SIDE = 480


@dataclass(frozen=True)
class _Picture:
    name: str
    jpeg: bytes
    count: int
    boxes: list[tuple[list[float], int, bool]]
    """Left, top, width and height in per cent; the label; whether it is difficult or a crowd."""


def write_data_page(
    findings: Findings, title: str, path: Path, coverage: dict[str, Any] | None = None
) -> None:
    dataset = findings.dataset
    by_kind: dict[tuple[str, bool], list[Problem]] = defaultdict(list)
    for problem in findings.problems:
        by_kind[problem.kind, problem.fatal].append(problem)
    page = render(
        "data.html",
        title=Path(title).absolute().name,
        dataset=dataset,
        counts=findings.counts(),
        balance=findings.balance(),
        most=np.max(sum(findings.class_counts.values()), initial=1),
        coverage=coverage,
        problems=by_kind,
        errors=sum(problem.fatal for problem in findings.problems),
        shown=PROBLEMS_PER_KIND,
        figures=_figures(dataset),
        gallery={name: _gallery(split) for name, split in dataset.splits.items()},
        colour=lambda label: f"rgb{class_colour(label)}",
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, page.encode(errors="replace"))  # a file's name need not be Unicode


def _figures(dataset: Dataset) -> dict[str, bytes]:
    """Charts of all splits together."""
    splits = dataset.splits.values()
    if not any(len(split.objects) for split in splits):
        return {}
    x, y, width, height = np.concatenate([to_centred(_shares(split)) for split in splits]).T
    sides = np.sqrt(np.concatenate([split.objects.areas for split in splits])).clip(min=1)
    per_image = np.concatenate([np.diff(split.offsets) for split in splits])

    def shapes(axes: Axes) -> None:
        _density(axes, width, height)
        axes.set(xlabel="width, as a share of the image", ylabel="height")

    def centres(axes: Axes) -> None:
        _density(axes, x, y)
        axes.set(xlabel="x, as a share of the image", ylabel="y", ylim=(1, 0))

    def sizes(axes: Axes) -> None:
        axes.hist(sides, np.geomspace(1, sides.max() + 1, 50).tolist(), color=COLOURS[0])
        axes.set(xscale="log", xlabel="square root of the area, in pixels", ylabel="boxes")
        axes.xaxis.set_major_formatter("{x:g}")

    def crowding(axes: Axes) -> None:
        step = per_image.max() // 60 + 1
        edges = np.arange(-0.5, per_image.max() + step, step)
        axes.hist(per_image, edges.tolist(), color=COLOURS[0])
        axes.set(xlabel="boxes in an image", ylabel="images")
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))

    charts = {"Sizes": sizes, "Boxes per image": crowding, "Shapes": shapes, "Centres": centres}
    return {title: to_svg(chart) for title, chart in charts.items()}


def _density(axes: Axes, across: np.ndarray, down: np.ndarray) -> None:
    counts, _, _ = np.histogram2d(down, across, 40, [[0, 1], [0, 1]])
    style: dict[str, Any] = {"cmap": "Blues", "origin": "lower", "interpolation": "nearest"}
    image = axes.imshow(counts, norm=PowerNorm(0.5, vmin=0), extent=(0, 1, 0, 1), **style)
    axes.figure.colorbar(image, label="boxes")
    axes.grid(False)


def _shares(split: Split) -> np.ndarray:
    return split.objects.boxes / np.tile(split.sizes[split.owners], 2)


def _gallery(split: Split) -> list[_Picture]:
    """Images from all over the split. The browser draws the boxes, in a font for any language."""
    pictures = []
    for index in np.unique(np.linspace(0, len(split) - 1, PICTURES_PER_SPLIT).astype(int)):
        size = split.sizes[index]
        wanted = size * _PICTURE_SIDE // size.max()
        image = Image.fromarray(read_image(split.files[index], at_least=tuple(wanted)))
        image.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
        objects = split.objects_of(index)
        drawn = objects[:BOXES_PER_PICTURE]
        places = (to_xywh(drawn.boxes) / np.tile(size, 2) * 100).round(2).tolist()
        boxes = zip(places, drawn.labels.tolist(), drawn.difficult | drawn.crowd, strict=True)
        name = Path(split.files[index]).name
        pictures.append(_Picture(name, to_jpeg(image), len(objects), list(boxes)))
    return pictures
