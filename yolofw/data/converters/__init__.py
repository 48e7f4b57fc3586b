"""Label formats, each read into one dataset type. This module holds all that a new one needs."""

from pathlib import Path
from typing import Protocol, runtime_checkable

from yolofw.data.dataset import Dataset
from yolofw.data.documents import number
from yolofw.data.layout import ImageFinder, split_named
from yolofw.data.reading import Reading
from yolofw.data.source import LabelError, Source

__all__ = [
    "Converter",
    "Dataset",
    "ImageFinder",
    "LabelError",
    "Reading",
    "Source",
    "Writer",
    "number",
    "split_named",
]


class Converter(Protocol):
    """A class that is registered with `yolofw.converters.register`."""

    def recognises(self, source: Source) -> bool:
        """Whether the dataset looks like this format. It is asked of every dataset: be quick."""

    def read(self, source: Source, reading: Reading) -> None:
        """Add every image and object to `reading`."""


@runtime_checkable
class Writer(Protocol):
    """A converter that `yolofw data convert` can also write with."""

    def write(self, dataset: Dataset, folder: Path) -> list[str]:
        """Fill the empty `folder`, and return a sentence for each thing that it cannot hold."""
