"""What a run was made with."""

import logging
import os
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
from yolofw.data.dataset import Dataset
from yolofw.files import write_atomically
from yolofw.runs import Result, Run
from yolofw.training.config import Config

logger = logging.getLogger(__name__)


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


def warn_of_changes(earlier: Result, now: Result) -> None:
    """Say so if a resumed run cannot be expected to end bit for bit as it would have."""
    before, after = earlier.versions | earlier.hardware, now.versions | now.hardware
    keys = [
        key for key in after if key != "memory_gb" and before.get(key, after[key]) != after[key]
    ]
    if keys:
        changes = ", ".join(f"{key} {before[key]!r:.40} to {after[key]!r}" for key in keys)
        logger.warning(f"Changed since the run began, which may move its numbers: {changes}.")


def file_lists(config: Config, dataset: Dataset) -> dict[str, list[str]]:
    """Each split's images, from the dataset's folder, or else from one that holds them all."""
    files = {name: split.files.tolist() for name, split in dataset.splits.items()}
    ends = [end(each) for each in files.values() for end in (min, max)]
    shared = Path(os.path.commonpath([Path(file).parent for file in ends]))
    given = Path(config.data.path or shared).resolve()
    root = given if given.is_dir() else given.parent
    prefix = f"{root if shared.is_relative_to(root) else shared}{os.sep}"
    return {name: [file.removeprefix(prefix) for file in each] for name, each in files.items()}


def write_file_lists(run: Run, config: Config, dataset: Dataset) -> None:
    for name, files in file_lists(config, dataset).items():
        run.split_list(name).parent.mkdir(exist_ok=True)
        text = "".join(f"{file}\n" for file in files)
        write_atomically(run.split_list(name), text.encode(errors="surrogateescape"))
