"""Which optimiser takes which weights."""

from collections import defaultdict
from typing import Any

import torch
from torch import nn

from yolofw.model.detector import Detector
from yolofw.training.config import OptimOptions
from yolofw.training.muon import MuonWithAdamW

_USUAL_DECAY = {"muon": 0.05, "adamw": 0.05, "sgd": 5e-4}
_MUON_LIMIT_ON_CPU = 128
_MUON_LIMIT_ON_GPU = 2048
_ORDINARY_FAN_IN = 128


def build_optimiser(
    detector: Detector, options: OptimOptions, *, fused: bool
) -> torch.optim.Optimizer:
    """Each group has a `rate_share`, by which the schedule's learning rate is to be multiplied."""
    usual_decay = _USUAL_DECAY[options.name]
    decay = usual_decay if options.weight_decay is None else options.weight_decay
    unnormalised = {
        module
        for module in detector.head.modules()
        if isinstance(module, nn.Conv2d | nn.Linear) and module.bias is not None
    }

    groups: dict[tuple[tuple[str, float], ...], list[nn.Parameter]] = defaultdict(list)
    for name, weight in detector.named_parameters():
        if not weight.requires_grad:
            continue
        module = detector.get_submodule(name.rpartition(".")[0])
        settings = {"weight_decay": decay if weight.ndim > 1 else 0.0, "rate_share": 1.0}
        if weight.ndim > 1 and options.name != "sgd":
            if module in unnormalised:
                # Adam moves every weight alike, so an output moves in proportion to its fan-in.
                settings["rate_share"] = min(_ORDINARY_FAN_IN / weight[0].numel(), 1)
            elif options.name == "muon" and _suits_muon(module):
                usual_limit = _MUON_LIMIT_ON_CPU if weight.is_cpu else _MUON_LIMIT_ON_GPU
                settings["muon_limit"] = options.muon_limit or usual_limit
                settings["muon_momentum"] = options.momentum
        groups[tuple(settings.items())].append(weight)

    listed: list[dict[str, Any]] = [dict(key, params=weights) for key, weights in groups.items()]
    if options.name == "sgd":
        return torch.optim.SGD(listed, momentum=options.momentum, nesterov=options.nesterov)
    adam = MuonWithAdamW if options.name == "muon" else torch.optim.AdamW
    return adam(listed, betas=(options.momentum, 0.999), fused=fused)


def _suits_muon(module: nn.Module) -> bool:
    """A dense convolution, and not the one on the image."""
    return isinstance(module, nn.Conv2d) and module.groups == 1 and module.in_channels > 3
