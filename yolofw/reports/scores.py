"""One model's scores and errors, for the terminal."""

from typing import Any

from yolofw.metrics.scores import MAIN_SCORES, OBJECT_SIZES
from yolofw.terminal import cell, console, print_table

SHARES_TITLE = "Each class's top detections, by kind (as in the YOLOv1 paper)"
TIDE_TITLE = "AP50 to be gained by repairing one kind of error (TIDE)"


def print_scores(scores: dict[str, Any]) -> None:
    """A row for all classes together, and one for each class that has objects."""
    classes = {name: each for name, each in scores["per_class"].items() if each["objects"]}
    overall = scores | {"objects": sum(each["objects"] for each in classes.values())}
    rows = [
        [name, each["objects"], *(each[key] for key in MAIN_SCORES)]
        for name, each in [("all", overall), *classes.items()]
    ]
    print_table(["class", "objects", *MAIN_SCORES.values()], rows)
    sizes = ", ".join(f"{size} {cell(scores[f'map_{size}'])}" for size in OBJECT_SIZES)
    console().print(f"AP is COCO's, over IoU 0.50 to 0.95. By object size: {sizes}.")


def print_breakdown(breakdown: dict[str, Any]) -> None:
    for title, kinds in ((SHARES_TITLE, breakdown["shares"]), (TIDE_TITLE, breakdown["tide"])):
        console().print(f"\n{title}")
        print_table(list(kinds), [list(kinds.values())])
