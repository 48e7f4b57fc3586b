"""Where each prediction slot sits. Slots run by level, row, column and place in the cell."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Level:
    """One output map of a head."""

    stride: int
    anchors: tuple[tuple[float, float], ...] = ()
    """Width and height in pixels, one for each slot of a cell; none for an anchor-free head."""
    scale_xy: float = 1.0
    """How many cells wide the range of an anchor's predicted centre is."""


@dataclass(frozen=True)
class Slots:
    """The geometry of slots in any arrangement: every property has the table's leading axes."""

    table: Tensor

    @property
    def cell(self) -> Tensor:
        """[..., 2] column and row."""
        return self.table[..., 0:2]

    @property
    def cell_size(self) -> Tensor:
        """[..., 2] in pixels: the stride, unless the head pools to a fixed grid."""
        return self.table[..., 2:4]

    @property
    def anchor(self) -> Tensor:
        """[..., 2] in pixels."""
        return self.table[..., 4:6]

    @property
    def image_size(self) -> Tensor:
        """[..., 2] the input's width and height."""
        return self.table[..., 6:8]

    @property
    def scale_xy(self) -> Tensor:
        """[..., 1]"""
        return self.table[..., 8:9]

    @property
    def level(self) -> Tensor:
        """[...]"""
        return self.table[..., 9]

    @property
    def point(self) -> Tensor:
        """[..., 2] the cell's centre in pixels."""
        return (self.cell + 0.5) * self.cell_size

    def in_cell(self, points: Tensor) -> Tensor:
        """Pixels [..., 2] as offsets from the cell's top left corner, in cells."""
        return points / self.cell_size - self.cell

    def __getitem__(self, slot: Tensor) -> Self:
        return type(self)(self.table[slot])


@dataclass(frozen=True)
class Grid:
    """All N slots of one input size."""

    width: int
    height: int
    shapes: tuple[tuple[int, int], ...]
    """Rows and columns of each level."""
    per_cell: int
    slots: Slots

    @classmethod
    def of(
        cls, levels: tuple[Level, ...], per_cell: int, maps: list[Tensor], width: int, height: int
    ) -> Self:
        width, height = int(width), int(height)
        shapes = tuple((int(each.shape[2]), int(each.shape[3])) for each in maps)
        table = torch.from_numpy(_table(levels, per_cell, shapes, width, height))
        slots = Slots(table.to(maps[0].device, non_blocking=True))
        return cls(width, height, shapes, per_cell, slots)

    @property
    def counts(self) -> list[int]:
        """The number of slots on each level."""
        return [rows * columns * self.per_cell for rows, columns in self.shapes]

    def in_cells(self, level: int, points: Tensor) -> tuple[Tensor, Tensor]:
        """Pixels [..., 2] as fractional column and row on a level."""
        rows, columns = self.shapes[level]
        return points[..., 0] / (self.width / columns), points[..., 1] / (self.height / rows)

    def slots_at(self, level: int, column: Tensor, row: Tensor) -> Tensor:
        """[..., per_cell] the slots of the cell that holds a position, or of the nearest cell."""
        rows, columns = self.shapes[level]
        cell = row.long().clamp(0, rows - 1) * columns + column.long().clamp(0, columns - 1)
        places = torch.arange(self.per_cell, device=cell.device)
        return sum(self.counts[:level]) + cell[..., None] * self.per_cell + places


# In NumPy, so that the cache never holds a tensor from a trace or from inference mode.
@lru_cache(maxsize=32)
def _table(
    levels: tuple[Level, ...],
    per_cell: int,
    shapes: tuple[tuple[int, int], ...],
    width: int,
    height: int,
) -> np.ndarray:
    tables = []
    for index, (level, (rows, columns)) in enumerate(zip(levels, shapes, strict=True)):
        table = np.empty((rows, columns, per_cell, 10), np.float32)
        table[..., 0] = np.arange(columns)[:, None]
        table[..., 1] = np.arange(rows)[:, None, None]
        table[..., 2:4] = cell_size = width / columns, height / rows
        table[..., 4:6] = level.anchors or cell_size
        table[..., 6:] = width, height, level.scale_xy, index
        tables.append(table.reshape(-1, 10))
    return np.concatenate(tables)
