"""The user's cache: downloads, and what was learnt from reading a dataset."""

import logging
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import xxhash

from yolofw import __version__
from yolofw.files import atomic_file

CACHE_VARIABLE = "YOLOFW_CACHE"
CACHE_FORMAT = 2

logger = logging.getLogger(__name__)


def cache_folder() -> Path:
    """Where all that can be fetched or worked out again is kept. It may not exist yet."""
    chosen = os.environ.get(CACHE_VARIABLE)
    return Path(chosen).expanduser().resolve() if chosen else platformdirs.user_cache_path("yolofw")


def recall(key: object) -> dict[str, np.ndarray] | None:
    """The arrays that were remembered under `key`, unless they are gone or damaged."""
    try:
        with _file(key).open("rb") as file:
            return dict(np.load(file, allow_pickle=False))
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None


def remember(key: object, **arrays: Any) -> None:
    """Keep arrays for `recall`. A cache that cannot be written costs only time."""
    try:
        _file(key).parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(_file(key)) as file:
            np.savez(file, **arrays)
    except OSError as error:
        logger.warning("Nothing is cached (%s). Set %s to another folder.", error, CACHE_VARIABLE)


def _file(key: object) -> Path:
    name = xxhash.xxh3_128_hexdigest(ascii((CACHE_FORMAT, __version__, key)).encode())
    return cache_folder() / "readings" / f"{name}.npz"
