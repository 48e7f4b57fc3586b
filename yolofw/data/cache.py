"""The user's cache: downloads, and what was learnt from reading a dataset."""

import logging
import os
import time
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import xxhash

from yolofw import __version__
from yolofw.files import atomic_file

CACHE_VARIABLE = "YOLOFW_CACHE"
CACHE_FORMAT = 3

logger = logging.getLogger(__name__)
_SETTLED_AFTER_NS = 2 * 10**9  # the coarsest file system clock ticks this often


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


def stamp(status: os.stat_result) -> int:
    """A number that any write to a file changes, even one that restores its date.

    Zero for a file that changed just now, and so could change again within one tick of the clock.
    """
    if status.st_ctime_ns > time.time_ns() - _SETTLED_AFTER_NS:
        return 0
    identity = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return xxhash.xxh3_64_intdigest(b"%d %d %d %d" % identity)
