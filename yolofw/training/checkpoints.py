"""`last.ckpt`: replaced atomically, and read without running anything in it."""

from pathlib import Path
from typing import Any

import torch
from pytorch_lightning.plugins.io import CheckpointIO

from yolofw.errors import UserError
from yolofw.files import atomic_file

CHECKPOINT_FORMAT = 1


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        found = int(checkpoint["format"])
    except Exception as error:  # a foreign or cut file can fail in any way
        raise UserError(f"{path} is damaged, or is not a yolofw checkpoint.") from error
    if found > CHECKPOINT_FORMAT:
        raise UserError(f"{path} has the newer format version {found}. Upgrade yolofw.")
    return checkpoint


class AtomicCheckpoints(CheckpointIO):
    """Lightning's own writes in place across file systems, and swallows a PermissionError."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, **_: Any) -> None:  # type: ignore[override]
        with atomic_file(Path(path)) as file:
            torch.save({"format": CHECKPOINT_FORMAT, **checkpoint}, file)

    def load_checkpoint(self, path: Any, **_: Any) -> dict[str, Any]:  # type: ignore[override]
        return read_checkpoint(Path(path))

    def remove_checkpoint(self, path: Any) -> None:
        Path(path).unlink(missing_ok=True)
