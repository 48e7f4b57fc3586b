"""Writing a dataset in another format."""

import tempfile
from pathlib import Path

from yolofw.data.converters import Writer
from yolofw.data.dataset import Dataset
from yolofw.errors import UserError
from yolofw.registry import converters


def check_target(folder: Path, format_name: str, source: Path | None = None) -> Writer:
    """The writer of a format, once it is sure that writing to `folder` would harm nothing."""
    writer = converters[format_name].build()
    if not isinstance(writer, Writer):
        able = [
            name for name, part in converters.parts().items() if isinstance(part.build(), Writer)
        ]
        raise UserError(
            f"The format {format_name} can only be read. Choose from: {', '.join(able)}."
        )
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise UserError(f"{folder} exists, and nothing is ever overwritten. Name a new folder.")
    if source and folder.resolve().is_relative_to(source.resolve()):
        raise UserError(f"{folder} is inside the dataset, which is never changed. Name another.")
    return writer


def write_dataset(dataset: Dataset, folder: Path, format_name: str) -> list[str]:
    """Write a new folder, whole or not at all. Returns what the format could not hold."""
    writer, folder = check_target(folder, format_name), folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".converting-", dir=folder.parent) as temporary:
        staged = Path(temporary) / "dataset"
        staged.mkdir()
        notes = writer.write(dataset, staged)
        if folder.exists():
            folder.rmdir()  # fails if anything was put there meanwhile
        staged.rename(folder)
    return notes
