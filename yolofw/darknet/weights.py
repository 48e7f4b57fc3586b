"""The `.weights` file: a header, then each layer's values as float32, with no names or shapes."""

import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np
import torch
from torch import Tensor, nn

from yolofw.errors import UserError
from yolofw.model.blocks import Conv
from yolofw.model.layer_graph import FullyConnected, LocallyConnected

Stored = dict[str, Tensor]
"""One layer's tensors, by their keys in the state dict, in the file's order."""

_FLOAT = np.dtype("<f4")
_VERSION = struct.Struct("<3i")
_EPS = 1e-5


def stored_tensors(detector: nn.Module, name: str, *, transposed: bool = False) -> Stored:
    """Views of what the module called `name` keeps in a file. Writing to them changes it."""
    module = detector.get_submodule(name)
    state = module.state_dict()
    statistics = ["weight", "running_mean", "running_var"]
    if isinstance(module, Conv | FullyConnected):
        norm = [f"norm.{key}" for key in statistics]
        order = ["conv.bias", "norm.bias", *norm, "conv.weight"]
        if isinstance(module, FullyConnected):
            order = [f"cell.{key}" for key in ("conv.bias", "norm.bias", "conv.weight", *norm)]
    elif isinstance(module, nn.Conv2d | nn.Linear | LocallyConnected | nn.BatchNorm2d):
        order = ["bias", *statistics]
    else:
        order = []
    stored = {f"{name}.{key}": state[key] for key in order if key in state}
    return {key: each.movedim(0, -1) if transposed else each for key, each in stored.items()}


def count_floats(layers: Iterable[Stored]) -> int:
    return sum(tensor.numel() for layer in layers for tensor in layer.values())


@dataclass(frozen=True)
class WeightsFile:
    path: Path
    header_bytes: int
    floats: int
    """How many follow the header."""
    transposed: bool
    """Connected layers lie as inputs × outputs, as they did until December 2015."""

    @classmethod
    def open(cls, path: Path) -> Self:
        """Read the header, whose length depends on the version in it."""
        if not path.is_file():
            raise UserError(f"There is no weights file at {path}.")
        with path.open("rb") as file:
            major, minor, _ = _VERSION.unpack(file.read(_VERSION.size).ljust(_VERSION.size, b"\0"))
        counts_in_64_bits = 10 * major + minor >= 2 and major < 1000 and minor < 1000
        header_bytes = _VERSION.size + (8 if counts_in_64_bits else 4)
        size = path.stat().st_size
        floats, odd = divmod(size - header_bytes, _FLOAT.itemsize)
        if floats <= 0 or odd:
            raise UserError(
                f"{path} is not a whole Darknet weights file: its {size:,} bytes are not a header "
                "and float32 values. If it was downloaded, download it again."
            )
        return cls(path, header_bytes, floats, transposed=major > 1000 or minor > 1000)

    def read(self, wanted: Mapping[str, Tensor], start: int = 0) -> Stored:
        """Values shaped like `wanted`, from float number `start` on."""
        found = {}
        with self.path.open("rb") as file:
            file.seek(self.header_bytes + start * _FLOAT.itemsize)
            for key, like in wanted.items():
                values = np.fromfile(file, _FLOAT, like.numel()).astype(np.float32, copy=False)
                if not np.isfinite(values).all():
                    raise UserError(
                        f"{self.path} holds NaN or infinity for '{key}'. "
                        "Its training diverged, or it is damaged."
                    )
                if key.endswith("running_var") and values.min() < 0:
                    raise UserError(
                        f"{self.path} holds a negative variance for '{key}', "
                        "so it belongs to a network with other layers."
                    )
                found[key] = torch.from_numpy(values).view(like.shape)
        return found


def write_weights(file: BinaryIO, detector: nn.Module, names: Iterable[str]) -> None:
    """The modules called `names`, under the header of Darknet 0.2.0 and no images seen."""
    file.write(_VERSION.pack(0, 2, 0) + struct.pack("<Q", 0))
    for name in names:
        for key, tensor in stored_tensors(detector, name).items():
            owner, _, kind = key.rpartition(".")
            if kind == "running_var":  # Darknet's epsilon is fixed
                tensor = tensor + (detector.get_submodule(owner).eps - _EPS)  # type: ignore[operator]
            file.write(tensor.float().numpy(force=True).astype(_FLOAT).tobytes())
