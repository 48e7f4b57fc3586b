"""A split's images at the size that a network takes them, from RAM where they fit."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil

from yolofw.data.images import read_image
from yolofw.data.preprocess import fitted_sizes, resize
from yolofw.manifest import Preprocessing
from yolofw.structures import Split

_SHARE_OF_FREE_MEMORY = 0.4
_RECENT_IMAGES = 64  # kept even without the cache, for the mosaics that share them


class ResizedImages:
    """`images[i]` is image i, resized. The pixels are the same with and without the cache."""

    def __init__(
        self, split: Split, preprocessing: Preprocessing, *, cache: bool, exact: bool = False
    ) -> None:
        """`exact` gives the very pixels that `predict` sees; else JPEGs decode at reduced size."""
        self.files, self.exact = split.files, exact
        self.sizes = fitted_sizes(split, preprocessing)
        self._offsets = np.cumsum([0, *self.sizes.prod(axis=1) * 3])
        self._pixels: np.ndarray | None = None
        self._recent: dict[int, np.ndarray] = {}
        processes = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        room = _SHARE_OF_FREE_MEMORY * psutil.virtual_memory().available / processes
        if cache and self._offsets[-1] <= room:
            self._fill()

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> np.ndarray:
        if self._pixels is not None:
            return self._view(self._pixels, index)
        if index not in self._recent:
            if len(self._recent) == _RECENT_IMAGES:
                del self._recent[next(iter(self._recent))]
            self._recent[index] = self._read(index)
        return self._recent[index]

    def _read(self, index: int) -> np.ndarray:
        width, height = self.sizes[index].tolist()
        image = read_image(self.files[index], None if self.exact else (width, height))
        return resize(image, width, height)

    def _view(self, pixels: np.ndarray, index: int) -> np.ndarray:
        width, height = self.sizes[index]
        return pixels[self._offsets[index] : self._offsets[index + 1]].reshape(height, width, 3)

    def _fill(self) -> None:
        # One block, which forked workers share: they would each copy a list of arrays in time.
        pixels = np.empty(self._offsets[-1], np.uint8)

        def load(index: int) -> None:
            self._view(pixels, index)[:] = self._read(index)

        with ThreadPoolExecutor(min(16, os.cpu_count() or 1)) as pool:
            list(pool.map(load, range(len(self))))
        pixels.flags.writeable = False
        self._pixels = pixels
