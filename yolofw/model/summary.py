"""A detector's size and cost."""

from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from yolofw.model.detector import Detector


@torch.no_grad()
def summarise(detector: Detector, width: int, height: int) -> dict[str, Any]:
    """Parameters with batch norm unfused, two FLOPs a multiply-add, and the head's raw maps."""
    parameters = list(detector.parameters())
    was_training = detector.training
    with FlopCounterMode(display=False) as counter:
        maps = detector.eval().maps(parameters[0].new_zeros(1, 3, height, width))
    detector.train(was_training)
    return {
        "parameters": sum(each.numel() for each in parameters),
        "gflops": counter.get_total_flops() / 1e9,
        "levels": [
            {"stride": level.stride, "channels": channels, "rows": rows, "columns": columns}
            for level, (_, channels, rows, columns) in zip(
                detector.spec.levels, (each.shape for each in maps), strict=True
            )
        ],
    }
