"""What a run was made with."""

import platform
import subprocess
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cv2
import psutil
import torch

import yolofw


def versions() -> dict[str, str]:
    libraries = ("torch", "pytorch-lightning", "torchmetrics", "numpy", "pillow", "albumentations")
    found = {"yolofw": yolofw.__version__, "python": platform.python_version()}
    checkout = Path(yolofw.__file__).parents[1]
    if (checkout / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "-C", str(checkout), "describe", "--always", "--dirty"]
            found["commit"] = subprocess.check_output(command, text=True).strip()
    return found | {name: version(name) for name in libraries} | {"opencv": cv2.__version__}


def hardware(device: torch.device) -> dict[str, Any]:
    cpu = f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "cpu": cpu,
        "threads": torch.get_num_threads(),
        "memory_gb": round(psutil.virtual_memory().total / 2**30),
    }
