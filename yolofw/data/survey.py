"""Opening every image once, for its true size, a hash of its bytes, and whether it decodes."""

import os
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import xxhash

from yolofw.data.cache import recall, remember, stamp
from yolofw.data.images import UnreadableImageError, image_bytes, measure
from yolofw.terminal import progress_bar

_CHUNK = 256
_THREADS_PAY_ABOVE_BYTES = 10_000  # smaller files spend their time in Python, holding its lock


class Survey(NamedTuple):
    sizes: np.ndarray
    """[I, 2] width and height; zero for an image that cannot be read."""
    digests: np.ndarray
    failures: dict[int, str]
    """Why, for each such image."""


def survey(files: Sequence[str], root: str) -> Survey:
    """An image is not opened again while it is, like a file to git, untouched since last time."""
    keys, lengths = np.array([_key_and_length(file) for file in files], np.uint64).reshape(-1, 2).T
    facts = np.zeros((len(files), 3), np.uint64)  # width, height, digest
    if (known := recall(("images", root))) and len(known["keys"]):
        rows = np.searchsorted(known["keys"], keys).clip(max=len(known["keys"]) - 1)
        facts = known["facts"][rows] * (known["keys"][rows] == keys)[:, None]
    failures: dict[int, str] = {}

    def examine(chunk: list[int]) -> None:
        for index in chunk:
            try:
                content = image_bytes(files[index])
                facts[index] = *measure(content, files[index]), xxhash.xxh3_64_intdigest(content)
            except UnreadableImageError as error:
                failures[index] = error.reason

    if unknown := np.flatnonzero(facts[:, 0] == 0).tolist():
        chunks = [unknown[start : start + _CHUNK] for start in range(0, len(unknown), _CHUNK)]
        large = lengths[unknown].mean() > _THREADS_PAY_ABOVE_BYTES
        threads = min(16, os.cpu_count() or 1) if large else 1
        with progress_bar() as bar, ThreadPoolExecutor(threads) as pool, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")  # they name no file, and stop nothing
            task = bar.add_task("Checking images", total=len(unknown))
            for chunk, _ in zip(chunks, pool.map(examine, chunks), strict=True):
                bar.advance(task, len(chunk))
        if (settled := keys != 0).any():
            order = np.argsort(keys[settled])
            remember(("images", root), keys=keys[settled][order], facts=facts[settled][order])
    return Survey(facts[:, :2].astype(np.int64), facts[:, 2], dict(sorted(failures.items())))


def _key_and_length(file: str) -> tuple[int, int]:
    """The key is zero for a file that cannot be remembered."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except (OSError, ValueError):
        return 0, 0
    seed = stamp(status)
    return seed and xxhash.xxh3_64_intdigest(os.fsencode(file), seed), status.st_size
