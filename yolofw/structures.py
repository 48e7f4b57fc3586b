"""The plain types that travel between the layers. Boxes are float32 x1, y1, x2, y2 in pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass(frozen=True)
class Task:
    """What a detector is built for."""

    class_names: tuple[str, ...]
    image_size: int

    @property
    def num_classes(self) -> int:
        return len(self.class_names)

    @classmethod
    def unnamed(cls, num_classes: int, image_size: int) -> Self:
        return cls(tuple(str(label) for label in range(num_classes)), image_size)


@dataclass(frozen=True)
class FeatureSpec:
    """One feature map, as the next part needs to know it."""

    channels: int
    stride: int


@dataclass(frozen=True, eq=False)
class Objects:
    """Labelled objects, as columns of equal length."""

    boxes: np.ndarray
    labels: np.ndarray
    difficult: np.ndarray
    """VOC's flag: VOC's scores count such an object neither for nor against a detector."""
    crowd: np.ndarray
    """COCO's flag: a region of many objects, in which a detection is no mistake."""
    areas: np.ndarray
    """What sorts an object into small, medium or large. COCO gives its mask's area."""

    @classmethod
    def of(
        cls, boxes: Any, labels: Any, difficult: Any = False, crowd: Any = False, areas: Any = None
    ) -> Self:
        """From lists or arrays. Unless given, no flag is set and an area is the box's."""
        boxes = np.asarray(boxes, np.float32).reshape(-1, 4)
        if areas is None:
            areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1, dtype=np.float64)
        return cls(
            boxes,
            np.asarray(labels, np.int64),
            np.full(len(boxes), difficult, bool),
            np.full(len(boxes), crowd, bool),
            np.asarray(areas, np.float64),
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        parts = parts or [cls.of([], [])]
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    @property
    def trainable(self) -> np.ndarray:
        """For each, whether to train on it: not a crowd, not difficult, not without area."""
        has_area = (self.boxes[:, 2:] > self.boxes[:, :2]).all(axis=1)
        return has_area & ~(self.crowd | self.difficult)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))


@dataclass(frozen=True, eq=False)
class Split:
    """Images and their objects. All is in arrays, so forked workers share the memory."""

    files: np.ndarray
    """[I] absolute paths."""
    sizes: np.ndarray
    """[I, 2] width and height, after EXIF rotation."""
    image_ids: np.ndarray
    """[I] the ids that COCO results refer to."""
    offsets: np.ndarray
    """[I + 1] image i owns the objects from offsets[i] up to offsets[i + 1]."""
    objects: Objects

    @classmethod
    def of(cls, files: Any, sizes: Any, objects: Sequence[Objects], image_ids: Any = None) -> Self:
        """From one entry an image."""
        return cls(
            np.array([str(file) for file in files], str),
            np.asarray(sizes, np.int64).reshape(-1, 2),
            np.arange(1, len(files) + 1) if image_ids is None else np.asarray(image_ids),
            np.cumsum([0, *map(len, objects)]),
            Objects.concatenate(objects),
        )

    def __len__(self) -> int:
        return len(self.files)

    def objects_of(self, image: int) -> Objects:
        return self.objects[self.offsets[image] : self.offsets[image + 1]]

    @property
    def owners(self) -> np.ndarray:
        """For each object, the index of its image."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))


@dataclass(frozen=True, eq=False)
class Detections:
    """What a detector found in one image, best first, in that image's pixels."""

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    class_names: tuple[str, ...] = field(default=(), repr=False)
    image: np.ndarray | None = field(default=None, repr=False)
    """The RGB image, where it was kept for drawing."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: int | slice | np.ndarray) -> Self:
        """Some of the detections, as in `found[found.scores > 0.5]`. One still has its axis."""
        rows = np.array([rows]) if isinstance(rows, int | np.integer) else rows
        columns = self.boxes[rows], self.scores[rows], self.labels[rows]
        return type(self)(*columns, self.class_names, self.image)

    @property
    def names(self) -> list[str]:
        return [self.class_names[label] for label in self.labels]

    def to_json(self) -> list[dict[str, Any]]:
        """A record for each detection, as `yolofw predict --json` prints it."""
        boxes = self.boxes.astype(np.float64).round(3).tolist()
        scores = self.scores.astype(np.float64).round(7).tolist()
        rows = zip(boxes, scores, self.labels.tolist(), self.names, strict=True)
        return [dict(zip(("box", "score", "label", "name"), row, strict=True)) for row in rows]

    def draw(self) -> "Image":
        """The image with each box, its class and its score drawn on it."""
        from yolofw.drawing import draw_boxes

        if self.image is None:
            raise ValueError("These detections hold no image to draw on.")
        return draw_boxes(self.image, self.boxes, self.labels, self.class_names, self.scores)

    def _repr_png_(self) -> bytes | None:
        return None if self.image is None else self.draw()._repr_png_()
