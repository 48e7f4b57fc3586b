"""What an exported model says about itself, and what its runtimes share. No torch here."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict

from yolofw.errors import UserError
from yolofw.inference.predictor import Runtime
from yolofw.manifest import Manifest
from yolofw.schemas import Settings, parse_record

EXPORT_FORMAT = 1
METADATA_KEY = "yolofw"
SUFFIXES = {"onnx": ".onnx", "openvino": ".xml"}


class Decoding(Settings):
    """What turns a raw export's maps into boxes and scores."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    description: dict[str, Any]
    """For a person who writes the decoder for a board."""
    graph: bytes
    """The same as a small ONNX model, which is what yolofw runs."""


class ExportInfo(Settings):
    format: int = EXPORT_FORMAT
    manifest: Manifest
    dynamic_batch: bool = False
    decoding: Decoding | None = None
    """Present if the graph ends at the head's raw maps."""

    @classmethod
    def parse(cls, text: str | None, source: Path) -> Self:
        if text is None:
            raise UserError(
                f"yolofw did not export {source}: it names no classes and no preprocessing. "
                "Make one with yolofw export."
            )
        return parse_record(cls, text, f"The metadata in {source}")


def one_at_a_time(runtime: Runtime, canvases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Run a batch through a graph whose batch size is fixed at one."""
    if len(canvases) == 1:
        return runtime(canvases)
    boxes, scores = zip(*(runtime(canvas[None]) for canvas in canvases), strict=True)
    return np.concatenate(boxes), np.concatenate(scores)


def as_graph_input(canvases: np.ndarray) -> np.ndarray:
    """uint8 [B, H, W, 3] as an exported graph takes it: float32 [B, 3, H, W] in 0..1."""
    return np.divide(np.ascontiguousarray(canvases.transpose(0, 3, 1, 2)), np.float32(255))


def thread_count() -> int:
    """OMP_NUM_THREADS, so that one setting holds for every runtime; 0 leaves it to them."""
    setting = os.environ.get("OMP_NUM_THREADS", "")
    return int(setting) if setting.isdecimal() else 0


@contextmanager
def refusing(what: str) -> Iterator[None]:
    """Runtimes share no error type, and put the cause at the end of a long message."""
    try:
        yield
    except (UserError, OSError):
        raise
    except Exception as error:
        raise UserError(f"{what}: {' '.join(str(error).split())[-300:]}") from error
