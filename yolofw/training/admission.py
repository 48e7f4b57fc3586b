"""Reasons to refuse a job, all found before it writes anything."""

import math
import os
from pathlib import Path

import psutil
import torch

from yolofw.data.dataset import Dataset
from yolofw.errors import UserError
from yolofw.model.builder import outline_detector
from yolofw.runs import Run
from yolofw.structures import Task
from yolofw.training.config import Config
from yolofw.training.devices import choose_device
from yolofw.training.failures import USE_LESS_MEMORY
from yolofw.training.feed import accumulation
from yolofw.training.provenance import file_lists

_CPU_RANKS_ON_ANY_MACHINE = 8


def check_vacant(run: Run) -> None:
    taken = run.config_file, run.result_file, run.history_file, run.weights, run.checkpoint
    if any(file.exists() for file in taken):
        raise UserError(
            f"{run.path} already holds a run. Choose another run_dir, or finish that one with "
            "`yolofw resume`."
        )


def check_no_links(run: Run) -> None:
    """Through a link, a stranger's folder could have us read or write any other file."""
    for path in run.path.rglob("*"):
        is_trackers = run.path / "wandb" in path.parents  # W&B makes links, and replaces them
        if not is_trackers and (path.is_symlink() or not (path.is_file() or path.is_dir())):
            raise UserError(f"{path} is a link or a device. Replace it by a plain file to resume.")


def check_devices(config: Config) -> None:
    """Whether this machine can run the ranks that we are to start on it."""
    wanted, device = config.trainer.devices, choose_device(config.trainer)
    if device.type == "cpu":
        present, room = (
            f"{os.cpu_count()} cores",
            max(os.cpu_count() or 1, _CPU_RANKS_ON_ANY_MACHINE),
        )
    else:
        room = torch.accelerator.device_count()
        present = f"{room} GPU(s)"
    if wanted > room:
        raise UserError(
            f"trainer.devices is {wanted}, and this machine has {present}. Lower it, or use "
            "torchrun or srun to train on several machines."
        )


def check_batch_memory(config: Config) -> None:
    devices = config.trainer.devices
    images = config.batch_size // devices // accumulation(config, devices)
    side = (
        config.image_size
        * max(config.augment.multi_scale or [1])
        * max(config.augment.start_scale or 1, 1)
    )
    _check_memory(images * side**2 * 3 * 5, "A batch", USE_LESS_MEMORY)  # as bytes, then as floats
    order = (config.steps_per_epoch or 0) * config.batch_size * 3 * 8
    _check_memory(order, "An epoch's order", "Lower steps_per_epoch.")


def check_model_memory(config: Config) -> None:
    """For a config that comes without weights to vouch for its model's size."""
    outline = outline_detector(config.architecture, Task.unnamed(1, config.image_size))
    weights = sum(each.numel() for each in outline.parameters())
    _check_memory(weights * 4 * 4, "The model", "Choose a smaller one.")  # with optimiser and all


def check_same_data(run: Run, before: dict[str, str], config: Config, dataset: Dataset) -> None:
    """`before` holds the fingerprints that the run began with, if it has begun."""
    now = dataset.fingerprints
    if changed := [name for name in before | now if before and before.get(name) != now.get(name)]:
        lists = file_lists(config, dataset)
        reasons = (_difference(name, run.split_list(name), lists.get(name, [])) for name in changed)
        raise UserError(
            f"The data has changed since {run.path} began, so it cannot be resumed.\n"
            f"{''.join(reasons)}Put the data back as it was, or start a new run with "
            "`yolofw train --like`."
        )


def _difference(name: str, record: Path, files: list[str]) -> str:
    recorded = record.read_text("utf-8", "surrogateescape").splitlines() if record.exists() else []
    kinds = {"gone": set(recorded) - set(files), "new": set(files) - set(recorded)}
    found = [f"{len(each):,} {kind}, such as {min(each)!r}" for kind, each in kinds.items() if each]
    same_files = "the same image files, but other pixels, labels or class names"
    return f"  {name}: {'; '.join(found) or same_files}\n"


def _check_memory(needed: float, what: str, advice: str) -> None:
    present = psutil.virtual_memory().total
    if needed > present:
        raise UserError(
            f"{what} needs at least {math.ceil(needed / 2**30):,} GB, and this machine has "
            f"{present / 2**30:.0f} GB. {advice}"
        )
