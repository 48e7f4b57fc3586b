"""Running a detector in torch."""

import numpy as np
import torch

from yolofw.model.detector import Detector, as_input


class TorchRuntime:
    """A fused, channels-last copy of a detector, on the device where that is."""

    def __init__(self, detector: Detector) -> None:
        self.detector = detector.fused().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.device = next(detector.parameters()).device

    @torch.inference_mode()
    def __call__(self, canvases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        predictions = self.detector(as_input(torch.from_numpy(canvases).to(self.device)))
        return predictions.boxes().cpu().numpy(), predictions.scores().cpu().numpy()
