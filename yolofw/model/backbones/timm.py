"""Any timm network that gives feature maps."""

from typing import Any

import torch.nn.functional as F
from pydantic import NonNegativeInt
from torch import Tensor, nn

from yolofw.errors import UserError, import_extra, suggest
from yolofw.model.blocks import Normalise
from yolofw.registry import backbones
from yolofw.structures import Task


@backbones.register("timm")
class Timm(nn.Module):
    """A network of the timm library, with its ImageNet weights and its own normalisation."""

    def __init__(
        self,
        task: Task,
        *,
        network: str = "resnet18.a1_in1k",
        pretrained: bool = True,
        finest_stride: NonNegativeInt = 8,
    ) -> None:
        super().__init__()
        timm = import_extra("timm", "timm")
        # timm also takes `hf-hub:` and `local-dir:` names, which would let a weights file fetch.
        if ":" in network or not timm.is_model(network):
            hint = suggest(network, timm.list_models())
            raise UserError(f"timm has no network '{network}'. {hint}")
        family = network.partition(".")[0]
        if network != family and network not in (tagged := timm.list_pretrained(f"{family}.*")):
            raise UserError(f"timm has no weights called '{network}'. {suggest(network, tagged)}")
        self.name, self.pretrained = network, pretrained
        fixed = getattr(timm.get_pretrained_cfg(network), "fixed_input_size", False)
        self.side = task.image_size if fixed else None
        try:
            self.network = self._create(pretrained=False)
        except (RuntimeError, TypeError, AssertionError) as error:
            raise UserError(
                f"timm's '{network}' gives no feature maps at {task.image_size} px: {error}\n"
                "Choose another model.backbone.network."
            ) from None
        strides = self.network.feature_info.reduction()
        if finest_stride > strides[-1]:
            raise UserError(
                f"timm's '{network}' has no map of stride {finest_stride} or more. "
                f"Set model.backbone.finest_stride={strides[-1]}."
            )
        last_at = {stride: index for index, stride in enumerate(strides)}
        self.taps = [index for stride, index in last_at.items() if stride >= finest_stride]
        self.channels_last = getattr(self.network, "output_fmt", "NCHW") == "NHWC"
        recorded = self.network.pretrained_cfg
        self.normalise = Normalise(recorded["mean"], recorded["std"])

    def load_pretrained(self) -> None:
        """Training calls this at a fresh start. Loading saved weights never does."""
        if not self.pretrained:
            return
        try:
            source = self._create(pretrained=True)
        except Exception as error:  # the hub's client has many, with no common base
            raise UserError(
                f"Could not get the ImageNet weights of '{self.name}': {error}\n"
                "To start without them, set model.backbone.pretrained=false."
            ) from error
        self.network.load_state_dict(source.state_dict())

    def forward(self, images: Tensor) -> list[Tensor]:
        rows, columns = images.shape[2:]
        x = self.normalise(images)
        if self.side:
            if max(rows, columns) > self.side:
                raise UserError(
                    f"timm's '{self.name}' was built for {self.side} px and takes no larger input. "
                    "Train without multi-scale, and predict at the trained size."
                )
            x = F.pad(x, (0, self.side - columns, 0, self.side - rows))
        maps = self.network(x)
        maps = [maps[i].permute(0, 3, 1, 2) if self.channels_last else maps[i] for i in self.taps]
        if side := self.side:
            maps = [
                m[..., : m.shape[2] * rows // side, : m.shape[3] * columns // side] for m in maps
            ]
        return maps

    def _create(self, *, pretrained: bool) -> Any:
        # timm drops an argument that is None.
        return import_extra("timm", "timm").create_model(
            self.name, features_only=True, pretrained=pretrained, img_size=self.side
        )
