"""Train YOLO v1 to v8 on one pipeline, and learn which differences are real."""

import importlib
import os
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# These libraries call home unless told otherwise before they are imported.
os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")
os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

# The public API loads on first use, so that `import yolofw` and `--help` do not wait for torch.
_EXPORTS = {
    "errors": ["IncompatiblePartsError", "RunFailedError", "UserError"],
    "experiments.jobs": ["train"],
    "inference.loading": ["load"],
    "model.contracts": ["HeadSpec", "Matches", "Predictions", "Progress", "Targets"],
    "registry": ["assigners", "backbones", "converters", "heads", "losses", "necks"],
    "runs": ["Run"],
    "structures": ["Detections", "FeatureSpec", "Task"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}

if TYPE_CHECKING:
    from yolofw.errors import IncompatiblePartsError, RunFailedError, UserError
    from yolofw.experiments.jobs import train
    from yolofw.inference.loading import load
    from yolofw.model.contracts import HeadSpec, Matches, Predictions, Progress, Targets
    from yolofw.registry import assigners, backbones, converters, heads, losses, necks
    from yolofw.runs import Run
    from yolofw.structures import Detections, FeatureSpec, Task

__all__ = [
    "Detections",
    "FeatureSpec",
    "HeadSpec",
    "IncompatiblePartsError",
    "Matches",
    "Predictions",
    "Progress",
    "Run",
    "RunFailedError",
    "Targets",
    "Task",
    "UserError",
    "assigners",
    "backbones",
    "converters",
    "heads",
    "load",
    "losses",
    "necks",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'yolofw' has no attribute {name!r}")
    return getattr(importlib.import_module(f"yolofw.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
