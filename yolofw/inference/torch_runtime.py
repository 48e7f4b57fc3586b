"""Running a detector in torch."""

import numpy as np
import torch

from yolofw.errors import UserError
from yolofw.inference.onednn import accelerate
from yolofw.model.detector import Detector, as_input


class TorchRuntime:
    """A fused, channels-last copy of a detector, on the device where that is.

    It computes in float32. With `half` the network runs in 16 bits, but decoding never does.
    """

    def __init__(self, detector: Detector, half: bool = False) -> None:
        self.detector = detector.fused().to(memory_format=torch.channels_last)
        self.device = next(detector.parameters()).device
        self.half = bool(half)
        if self.device.type == "cpu" and not half:
            accelerate(self.detector)

    @torch.inference_mode()
    def __call__(self, canvases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        images = as_input(torch.from_numpy(canvases).to(self.device))
        with torch.autocast(self.device.type, enabled=self.half):
            predictions = self.detector(images)
        with torch.autocast(self.device.type, enabled=False):  # whatever the caller has set
            return predictions.boxes().cpu().numpy(), predictions.scores().cpu().numpy()


def device_named(name: str | None) -> torch.device:
    """The device of this name, or else the accelerator if there is one."""
    if name is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise UserError(f"torch cannot use the device '{name}' ({reason}). Try cpu.") from None
