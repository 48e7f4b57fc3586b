"""`last.ckpt`: a safetensors file, so reading it runs nothing and takes no more than it holds.

Schedules, data order and chance follow from the epoch, so they need no place in it. Nor does it
hold anything of Lightning's, or of the number of devices.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

import torch
from pydantic import Field, model_validator
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from yolofw.errors import UserError
from yolofw.manifest import Manifest
from yolofw.model.tensor_file import write_tensors
from yolofw.model.weights import outline_stored
from yolofw.schemas import Settings, parse_record

CHECKPOINT_FORMAT = 1

_HEADER_KEY = "yolofw_checkpoint"
_WAY_OUT = "Put back a good copy, or delete it to train again from the first epoch."


class Header(Settings):
    format: int = CHECKPOINT_FORMAT
    manifest: Manifest
    history: list[dict[Annotated[str, Field(pattern="^[a-z]")], int | float | None]]
    """A row for each finished epoch."""
    data_fingerprint: dict[str, str]
    scaler: dict[str, int | float]
    """The state of float16's loss scaling, where that is in use."""

    @model_validator(mode="after")
    def _has_whole_rows(self) -> Self:
        epochs = [row.get("epoch") for row in self.history if "map" in row]
        if not epochs or epochs != list(range(1, len(self.history) + 1)):
            raise ValueError("its history is not a row for each epoch")
        return self


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    header: Header
    tensors: dict[str, Tensor]
    """Each under `weights/`, `average/` or `optimiser/`."""

    def write(self) -> None:
        stored = {name: _as_stored(tensor) for name, tensor in self.tensors.items()}
        write_tensors(self.path, stored, {_HEADER_KEY: self.header.model_dump_json()})

    def part(self, name: str) -> dict[str, Tensor]:
        items = ((key.partition("/"), tensor) for key, tensor in self.tensors.items())
        return {key: tensor for (part, _, key), tensor in items if part == name}

    def check_fit(self, name: str, wanted: Mapping[str, Tensor]) -> None:
        stored = self.part(name)
        for key in sorted(wanted.keys() | stored.keys()):
            if key not in wanted or key not in stored or wanted[key].shape != stored[key].shape:
                raise UserError(
                    f"{self.path} does not fit this run, first at '{name}/{key}'. It is damaged, "
                    "or the config, a plugin or the kind of device has changed."
                )

    @torch.no_grad()
    def restore_optimiser(self, optimiser: torch.optim.Optimizer, network: nn.Module) -> None:
        """Fill a state that the optimiser laid out itself: fused kernels trust what they get."""
        stepped = {key.rpartition("/")[0] for key in self.part("optimiser")}
        for weight in network.parameters():
            weight.grad = torch.zeros_like(weight) if weight.requires_grad else None
        for group in optimiser.param_groups:
            group["lr"] = 0.0
        optimiser.step()
        optimiser.zero_grad()
        for name, weight in network.named_parameters():
            if name not in stepped:  # it has never had a gradient
                optimiser.state.pop(weight, None)

        state = optimiser_state(optimiser, network)
        self.check_fit("optimiser", state)
        for key, tensor in self.part("optimiser").items():
            state[key].copy_(tensor)


def optimiser_state(optimiser: torch.optim.Optimizer, network: nn.Module) -> dict[str, Tensor]:
    return {
        f"{name}/{key}": tensor
        for name, weight in network.named_parameters()
        for key, tensor in optimiser.state.get(weight, {}).items()
    }


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        with safe_open(path, "pt") as file:
            text = (file.metadata() or {}).get(_HEADER_KEY)
            if text is None:
                raise UserError(f"{path} holds tensors, but is not a checkpoint. {_WAY_OUT}")
            header = parse_record(Header, text, path, _WAY_OUT)
            tensors = {name: _as_used(file.get_tensor(name)) for name in list(file.keys())}
    except SafetensorError:
        raise UserError(f"{path} is cut short, or is not a yolofw checkpoint. {_WAY_OUT}") from None
    checkpoint = Checkpoint(path, header, tensors)
    # Shapes first: a manifest must not make us allocate more than its file holds.
    outline = outline_stored(header.manifest, path, path.stat().st_size).state_dict()
    for name in ("weights", "average"):
        checkpoint.check_fit(name, outline)
    return checkpoint


def _as_stored(tensor: Tensor) -> Tensor:
    """Channels last, as convolutions lie in memory, so that saving transposes nothing."""
    return tensor.movedim(1, -1) if tensor.ndim == 4 else tensor


def _as_used(tensor: Tensor) -> Tensor:
    return tensor.movedim(-1, 1) if tensor.ndim == 4 else tensor
