"""The folders of runs, sweeps and searches: making one, and telling which is which."""

import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import BaseModel

from yolofw.errors import UserError
from yolofw.files import write_atomically
from yolofw.runs import Run, new_folder
from yolofw.schemas import Record, parse_record
from yolofw.training import consent
from yolofw.training.config import Config

SWEEP_FILE, SEARCH_FILE = "sweep.json", "search.json"
PLAN_FORMAT = 1


def kind_of(folder: Path) -> str | None:
    markers = {"sweep": folder / SWEEP_FILE, "search": folder / SEARCH_FILE}
    markers["run"] = Run(folder).config_file
    return next((kind for kind, marker in markers.items() if marker.is_file()), None)


def check_vacant(run_dir: str | None) -> None:
    if run_dir is not None and (kind := kind_of(Path(run_dir))):
        raise UserError(
            f"{run_dir} already holds a {kind}. Choose another run_dir, or finish that one with "
            "`yolofw resume`."
        )


def claim_folder(run_dir: str | None, name: str) -> Path:
    """`run_dir` if it is free, or without one a new folder under runs/."""
    check_vacant(run_dir)
    return Path(run_dir or new_folder(name))


def job_name(number: int, varied: Sequence[str]) -> str:
    """Such as 003-yolov8n-lr0.01-seed2: a name that needs no quotes in a shell or an override."""
    words = [f"{number:03}"]
    for override in varied:
        key, _, value = override.partition("=")
        speaks_for_itself = value[:1].isalpha() and value not in ("true", "false", "null")
        words.append(("" if speaks_for_itself else key.rpartition(".")[2]) + Path(value).name)
    return re.sub(r"[^\w.-]+", "_", "-".join(words), flags=re.ASCII)[:80].rstrip(".")


def create_job(folder: Path, config: Config) -> Run:
    """A run that holds only its config, ready for any process to take up."""
    options = config.logger
    if options.name == "wandb" and options.group is None:
        options = options.model_copy(update={"group": folder.parent.name})
    config = config.model_copy(update={"run_dir": None, "logger": options})
    folder.mkdir(exist_ok=True)
    (run := Run(folder)).write_config(config.model_dump(mode="json"))
    return run


def write_plan(file: Path, plan: BaseModel) -> None:
    write_atomically(file, plan.model_dump_json(indent=2) + "\n")


def read_plan(file: Path, kind: type[Record]) -> Record:
    return parse_record(kind, file.read_bytes(), file)


def resume_command(folder: Path, runs: Iterable[Run]) -> str:
    """With leave to use the network, if one of `runs` would."""
    configs = (Config.parse(run.config) for run in runs)
    online = any(consent.network_needs(config, has_weights=False) for config in configs)
    return shlex.join(["yolofw", "resume", *[consent.FLAG] * online, str(folder)])
