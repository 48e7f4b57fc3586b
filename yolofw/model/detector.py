"""The network that three of the parts make, and the criterion that the other two make."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from yolofw.model.blocks import Conv
from yolofw.model.contracts import HeadSpec, Matches, Predictions, Progress, Targets


class Detector(nn.Module):
    """From RGB images [B, 3, H, W] in 0..1 to predictions, in training and in use alike."""

    def __init__(self, backbone: nn.Module, neck: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.backbone, self.neck, self.head = backbone, neck, head
        self.spec: HeadSpec = head.spec  # type: ignore[assignment]

    def maps(self, images: Tensor) -> list[Tensor]:
        """The head's raw maps: the network alone, without decoding."""
        return self.head(list(self.neck(list(self.backbone(images)))))

    def forward(self, images: Tensor) -> Predictions:
        return self.spec.read(self.maps(images), images.shape[3], images.shape[2])

    def fused(self) -> Self:
        """A copy for inference, with each batch norm folded into its convolution."""
        detector = copy.deepcopy(self).eval()
        for module in list(detector.modules()):
            if isinstance(module, Conv):
                module.fuse()
        return detector.requires_grad_(False)


def as_input(pixels: Tensor) -> Tensor:
    """uint8 [B, H, W, 3] as a detector's input. The memory stays channels-last."""
    return pixels.permute(0, 3, 1, 2).float() / 255


@dataclass(frozen=True)
class Criterion:
    """Assigns, then scores."""

    assigner: Callable[[Predictions, Targets], Matches]
    loss: Callable[[Predictions, Targets, Matches, Progress], dict[str, Tensor]]

    def __call__(
        self, predictions: Predictions, targets: Targets, progress: Progress
    ) -> tuple[dict[str, Tensor], Matches]:
        # Half precision cannot hold pixel coordinates, or the areas of large boxes.
        with torch.autocast(targets.boxes.device.type, enabled=False):
            with torch.no_grad():
                matches = self.assigner(predictions, targets)
            return self.loss(predictions, targets, matches, progress), matches
