"""The look of every chart, and its way to SVG."""

import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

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
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "svg.hashsalt": "yolofw",  # the same runs give the same page
    "svg.fonttype": "none",  # the viewer has fonts for any language
    "text.parse_math": False,  # a user's $ is only a $
}

Chart = Callable[[Axes], None]


def colour_of(place: int) -> str:
    return COLOURS[place] if place < len(COLOURS) else _GREY


def to_svg(chart: Chart, title: str = "", legend: Sequence[str] = ()) -> bytes:
    """`legend` names the colours, in their order."""
    content = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it only measures the text
        figure = Figure(figsize=(4.6, 3.2), layout="constrained")
        chart(axes := figure.subplots())
        axes.set_title(title, loc="left")
        if legend:
            marks = [Patch(color=colour_of(i), label=name) for i, name in enumerate(legend)]
            figure.legend(handles=marks, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        figure.savefig(content, format="svg", bbox_inches="tight", metadata={"Date": None})
    return content.getvalue()
