"""The `trainer` section of a config: where and in what precision training runs."""

from typing import TYPE_CHECKING, Literal

from pydantic import PositiveInt

from yolofw.manifest import Settings

if TYPE_CHECKING:
    import torch

Precision = Literal["32-true", "bf16-mixed", "16-mixed"]


class TrainerOptions(Settings):
    accelerator: Literal["auto", "cpu", "gpu"] = "auto"
    devices: PositiveInt = 1
    precision: Literal["auto", 32, Precision] = "auto"
    """Auto: mixed precision where the hardware has instructions for it."""
    threads: PositiveInt | None = None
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


def choose_device(options: TrainerOptions) -> "torch.device":
    import torch

    from yolofw.errors import UserError

    found = torch.accelerator.current_accelerator(check_available=True)
    if options.accelerator == "gpu" and found is None:
        raise UserError("torch sees no GPU here. Set trainer.accelerator=auto or cpu.")
    return torch.device("cpu") if found is None or options.accelerator == "cpu" else found
