"""The `trainer` section of a config: where and in what precision training runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from pydantic import Field, PositiveInt

from yolofw.errors import UserError
from yolofw.schemas import Settings

if TYPE_CHECKING:
    import torch

Precision = Literal["32-true", "bf16-mixed", "16-mixed"]


class TrainerOptions(Settings):
    accelerator: Literal["auto", "cpu", "gpu"] = "auto"
    devices: PositiveInt = 1
    """How many of this machine's to use. Under torchrun or srun, each task takes one."""
    sync_batch_norm: bool = True
    """Take batch norm's statistics over all devices, as one device would."""
    precision: Literal["auto", 32, Precision] = "auto"
    """Auto: mixed precision where the hardware has instructions for it."""
    threads: int | None = Field(default=None, ge=1, le=1024)
    """CPU threads of each process. Null: torch's choice."""


def has_fast_bfloat16(device: "torch.device") -> bool:
    import torch

    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def choose_precision(options: TrainerOptions, device: "torch.device") -> Precision:
    if options.precision != "auto":
        return "32-true" if options.precision == 32 else options.precision
    if has_fast_bfloat16(device):
        return "bf16-mixed"
    return "16-mixed" if device.type == "cuda" else "32-true"


def choose_device(options: TrainerOptions, local_rank: int = 0) -> "torch.device":
    import torch

    found = torch.accelerator.current_accelerator(check_available=True)
    if options.accelerator == "gpu" and found is None:
        raise UserError("torch sees no GPU here. Set trainer.accelerator=auto or cpu.")
    if found is None or options.accelerator == "cpu":
        return torch.device("cpu")
    # SLURM may show each task only its own GPU.
    return torch.device(found.type, local_rank % torch.accelerator.device_count())


@contextmanager
def using_threads(options: TrainerOptions, sharers: int = 1) -> Iterator[None]:
    """Set torch's threads for the block: as the config says, or a share of what there are."""
    import torch

    before = torch.get_num_threads()
    wanted = options.threads or max(before // sharers, 1)
    torch.set_num_threads(wanted)
    try:
        yield
    finally:
        torch.set_num_threads(before)
