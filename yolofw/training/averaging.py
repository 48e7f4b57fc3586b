"""A moving average of a detector's weights and batch-norm statistics."""

import copy

import torch
from torch import Tensor, nn

from yolofw.model.detector import Detector


class Average(nn.Module):
    """Validated and saved in the live detector's place, so nothing is ever swapped."""

    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = copy.deepcopy(detector).eval().requires_grad_(False)
        self._pairs: tuple[list[Tensor], list[Tensor]] | None = None

    @torch.no_grad()
    def update(self, live: Detector, decay: float) -> None:
        if self._pairs is None:  # not sooner: moving to a device replaces the buffers
            self._pairs = _floats(self.detector), _floats(live)
        torch._foreach_lerp_(*self._pairs, 1 - decay)


def _floats(detector: Detector) -> list[Tensor]:
    return [each for each in detector.state_dict().values() if each.is_floating_point()]
