"""What a converter finds in label files, before it is held against the images."""

import re
from array import array
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from yolofw.data.dataset import Problem
from yolofw.data.source import LabelError
from yolofw.errors import UserError
from yolofw.manifest import MAX_CLASSES

MAX_NAME_LENGTH = 500
MAX_OBJECTS_PER_IMAGE = 100_000

ROW = np.dtype(
    [
        ("image", "f8"),
        ("label", "f8"),
        ("box", "f8", 4),
        ("line", "f8"),
        ("difficult", "f8"),
        ("crowd", "f8"),
        ("area", "f8"),
    ]
)
_NOT_TEXT = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]")

Key = TypeVar("Key", bound=Hashable)


class ListedImage(NamedTuple):
    file: str
    label_file: str | None
    split: str | None
    size: tuple[float, float] | None
    image_id: int | None


@dataclass
class Reading:
    """A converter adds images and objects to this, and reports what it cannot read.

    Boxes are checked against their images afterwards, the same way for every format.
    """

    in_fractions: bool = False
    """Boxes are shares of the image's width and height, and not pixels."""
    row_name: str | None = None
    """What `line` counts, in a format whose objects have no lines of their own."""
    labels: dict[str, int] = field(default_factory=dict)
    """Each class's label, by its name."""
    sort_classes: bool = False
    """The files give the classes no order, so they are put in the order of their names."""
    category_ids: dict[str, int] = field(default_factory=dict)
    images: list[ListedImage] = field(default_factory=list)
    spoiled: list[int] = field(default_factory=list)
    """The images of which an object could not be read."""
    problems: list[Problem] = field(default_factory=list)
    values: array = field(default_factory=lambda: array("d"))

    @property
    def rows(self) -> np.ndarray:
        """The objects, as records of the type `ROW`."""
        return np.frombuffer(self.values, ROW)

    def label(self, name: str) -> int:
        """The label of the class `name`, which is added if it is new."""
        if name not in self.labels:
            name = tidy_name(name)
            if not name or len(name) > MAX_NAME_LENGTH:
                raise LabelError(f"a class name must have 1 to {MAX_NAME_LENGTH} characters")
            if name not in self.labels and len(self.labels) >= MAX_CLASSES:
                raise UserError(f"The dataset has more than the limit of {MAX_CLASSES:,} classes.")
        return self.labels.setdefault(name, len(self.labels))

    def declare(self, names: Mapping[Key, str], file: str) -> dict[Key, int]:
        """Add a file's list of classes, and get the label for each of that file's class ids."""
        labels: dict[Key, int] = {}
        taken = set()
        for key, name in names.items():
            if tidy_name(name) in taken:
                message = f"two classes are named '{name}'; the second is now '{name}_{key}'"
                self.report("repeated_class", file, message)
                name = f"{name}_{key}"
            taken.add(tidy_name(name))
            labels[key] = self.label(name)
        return labels

    def add_image(
        self,
        file: str,
        label_file: str | None,
        split: str | None = None,
        *,
        size: tuple[Any, Any] | None = None,
        image_id: int | None = None,
    ) -> int:
        """Add an image, and get the number by which its objects are added.

        `split` is train, val, test or None. `size` is the width and height that the labels claim.
        """
        if not (isinstance(image_id, int) and abs(image_id) < 2**63):
            image_id = None
        try:
            size = size and (float(size[0]), float(size[1]))
        except (TypeError, ValueError, OverflowError):
            size = None  # the image itself is trusted in any case
        self.images.append(ListedImage(file, label_file, split, size, image_id))
        return len(self.images) - 1

    def add_object(
        self,
        image: int,
        label: int,
        box: Sequence[float],
        line: int = 0,
        *,
        difficult: bool = False,
        crowd: bool = False,
        area: float | None = None,
    ) -> None:
        """`box` is x1, y1, x2, y2, measured from the image's top left corner."""
        x1, y1, x2, y2 = box
        area = -1 if area is None else area
        self.values.fromlist([image, label, x1, y1, x2, y2, line, difficult, crowd, area])

    def report(
        self, kind: str, file: str, message: str, line: int | None = None, *, fatal: bool = False
    ) -> None:
        self.problems.append(Problem(kind, file, message, line, fatal))

    def reject(self, image: int, message: object, line: int = 0, kind: str = "bad_row") -> None:
        """Report an object of `image` that cannot be right."""
        self.spoiled.append(image)
        self.problems.append(self.row_problem(kind, image, str(message), line, fatal=True))

    def pass_over(self, image: int, shape: str, line: int = 0) -> None:
        """Report a point, a line or another shape that stands for no box."""
        message = f"a '{shape:.40}' has no box, and is left out"
        self.problems.append(self.row_problem("unused_shape", image, message, line, fatal=False))

    def row_problem(self, kind: str, image: int, message: str, line: int, fatal: bool) -> Problem:
        listed = self.images[image]
        if self.row_name:
            message, line = f"{self.row_name} {line}: {message}", 0
        return Problem(kind, listed.label_file or listed.file, message, line or None, fatal)

    @contextmanager
    def blaming(self, file: str, kind: str = "bad_file", line: int | None = None) -> Iterator[None]:
        """Report a `LabelError` from the block as a fault of `file`, and carry on after it."""
        try:
            yield
        except LabelError as error:
            self.report(kind, file, str(error), error.line or line, fatal=True)


def tidy_name(name: str) -> str:
    """A class name on one line, without characters that a label file could not hold."""
    return " ".join(_NOT_TEXT.sub(" ", name).split())


def bounds(points: Sequence[float]) -> tuple[float, float, float, float]:
    """The box around x, y, x, y, ..., or one of NaN if any of them is not finite."""
    if len(points) < 4 or len(points) % 2:
        raise LabelError(f"an outline of {len(points)} numbers is not a list of points")
    xs, ys = points[::2], points[1::2]
    poison = sum(points) * 0  # min and max pass over NaN
    return min(xs) + poison, min(ys), max(xs), max(ys)
