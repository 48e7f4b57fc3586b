"""What to type instead, for someone who mistyped an override or knows another tool's."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from yolofw.errors import nearest, suggest
from yolofw.plugins import PLUGIN_PATH_VARIABLE

_KEYS_OF_OTHER_TOOLS = {
    "amp": "trainer.precision",
    "device": "trainer.accelerator",
    "freeze": "freeze_backbone",
    "learning_rate": "optim.lr",
    "optimizer": "optim.name",
    **dict.fromkeys(("name", "project"), "run_dir"),
    **dict.fromkeys(("pretrained", "weights"), "init"),
}


def for_key(key: str, known: Sequence[str]) -> str:
    """`known` holds groups and dotted keys. Of those that end alike, the first is offered."""
    by_ending = {each.replace("/", ".").rpartition(".")[2]: each for each in reversed(known)}
    spellings = by_ending | {each: each for each in known} | _KEYS_OF_OTHER_TOOLS
    if meant := nearest(key, spellings):
        return f"Did you mean '{spellings[meant]}'?"
    return "`yolofw train --show` prints them all."


def for_choice(group: str, value: str, known: Sequence[str]) -> str:
    path = Path(value)
    if "," in value or "(" in value:
        return "Several values make a sweep. Add -m."
    if group == "data" and (path.exists() or path.suffix or len(path.parts) > 1):
        return f"For a dataset of your own, write {shlex.quote(f'data.path={value}')}."
    if group == "model" and path.suffix in (".cfg", ".weights"):
        return "Open Darknet's files with `yolofw import-darknet`, and give the result as init=."
    if group == "model" and (path.suffix == ".safetensors" or path.is_dir()):
        return f"To fine-tune it, write {shlex.quote(f'init={value}')}."
    if group.startswith("model/") and not nearest(value, known):
        return f"{suggest(value, known)} For a plugin's, name its file in {PLUGIN_PATH_VARIABLE}."
    return suggest(value, known)


def for_hydra_key(key: str, value: str) -> str:
    option = key.rpartition(".")[2]
    if key == "hydra/launcher" and "slurm" in value:
        return "Write launcher=slurm."
    if key == "hydra/launcher" or option in ("n_jobs", "array_parallelism"):
        return "To run several jobs at once, write launcher.jobs=N."
    if key.startswith("hydra.launcher"):
        return f"Write launcher=slurm launcher.{option}={value}."
    if key.startswith(("hydra.sweeper", "hydra/sweeper")):
        return "To search with Optuna, use `yolofw tune`."
    return "To choose the folder, write run_dir=DIR."
