"""A sweep as a SLURM job array, through submitit."""

import logging
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from time import sleep
from typing import Any

from pydantic import BaseModel

from yolofw.errors import UserError, import_extra
from yolofw.experiments import processes
from yolofw.experiments.board import Board
from yolofw.experiments.folders import PLAN_FORMAT, read_plan, write_plan
from yolofw.experiments.options import LauncherOptions
from yolofw.runs import Run
from yolofw.training.config import Config

logger = logging.getLogger(__name__)

_SUBMITTED_FILE = "submitted.json"
_CPUS_PER_DEVICE = 4
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 1, 30


class _Submitted(BaseModel):
    format: int = PLAN_FORMAT
    ids: dict[str, str] = {}
    """SLURM's latest id for each job, by the name of its folder."""


class Task:
    """What runs on a node. Training has its own process, and leaves the signals to submitit."""

    def __call__(self, run: Run) -> None:
        processes.run_jobs([run])
        if run.result.status != "finished":
            raise SystemExit(1)  # so that SLURM's accounts and mails tell the truth

    def checkpoint(self, run: Run) -> Any:
        """What to requeue at the time limit or on pre-emption. The run folder holds the state."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, run)


def check_cluster() -> None:
    import_extra("submitit", "slurm")
    if not shutil.which("sbatch"):
        raise UserError(
            "There is no sbatch here. Run this on the cluster's login node, or set launcher=local."
        )


def check_none_queued(folder: Path) -> None:
    ids = _read_submitted(folder).ids
    if ids and shutil.which("squeue") and (live := _queue().keys() & ids.values()):
        raise UserError(f"SLURM still has jobs of this sweep. First: {_cancel_command(live)}")


def run_jobs(runs: Sequence[Run], options: LauncherOptions, folder: Path, board: Board) -> None:
    """Submit the runs that are not in the queue already, and follow them all to their ends."""
    check_cluster()
    submitted, queue = _read_submitted(folder), _queue()
    if fresh := [run for run in runs if submitted.ids.get(run.path.name) not in queue]:
        submitted.ids |= _submit(fresh, options, folder)
        write_plan(folder / _SUBMITTED_FILE, submitted)
    following = {submitted.ids[run.path.name]: run for run in runs}
    logger.info(
        f"SLURM has the jobs, and they go on if you leave. To stop them: "
        f"{_cancel_command(set(following))}"
    )

    pause: float = _FIRST_POLL_SECONDS
    while following:
        sleep(pause)
        pause = min(pause * 1.2, _LONGEST_POLL_SECONDS)
        try:
            queue = _queue()
        except UserError as error:  # a busy controller misses a call now and then
            logger.warning(error)
            continue
        for job_id, run in list(following.items()):
            if job_id not in queue:
                if run.result.status == "running" or not run.result_file.exists():
                    processes.record_failure(run, f"SLURM ended job {job_id}. See {folder}")
                board.end(following.pop(job_id))
            elif queue[job_id] == "RUNNING":
                board.advance(run, len(run.history))


def sbatch_parameters(options: LauncherOptions, configs: Sequence[Config]) -> dict[str, Any]:
    """One task on one node: a job starts its own ranks."""
    trainers = [config.trainer for config in configs]
    devices = max(trainer.devices for trainer in trainers)
    gpus = options.gpus_per_node
    if gpus is None and any(trainer.accelerator != "cpu" for trainer in trainers):
        gpus = devices
    parameters = {
        **options.model_dump(include={"partition", "account", "qos", "constraint"}),
        "job_name": "yolofw",
        "ntasks_per_node": 1,
        "gpus_per_node": gpus,
        "cpus_per_task": options.cpus_per_task or _CPUS_PER_DEVICE * devices,
        "mem": options.mem_gb and f"{round(options.mem_gb * 1024)}M",
        "time": options.timeout_min,
        "array_parallelism": options.jobs or len(configs),
        "stderr_to_stdout": True,
        "additional_parameters": {"requeue": True, **options.additional_parameters},
    }
    return {key: value for key, value in parameters.items() if value}


def _submit(runs: Sequence[Run], options: LauncherOptions, folder: Path) -> dict[str, str]:
    from submitit import SlurmExecutor
    from submitit.core.utils import FailedJobError

    if "%" in str(folder):
        raise UserError(f"SLURM reads the % in {folder} as a pattern. Rename that folder.")
    executor = SlurmExecutor(folder, max_num_timeout=options.max_num_timeout)
    configs = [Config.parse(run.config) for run in runs]
    executor.update_parameters(**sbatch_parameters(options, configs))
    try:
        jobs = executor.map_array(Task(), runs)
    except FailedJobError as error:
        raise UserError(
            f"SLURM refused the jobs: {error}\nChange the launcher.* settings as you resume "
            f"{folder.parent}. For nodes without GPUs, set launcher.gpus_per_node=0."
        ) from None
    return {run.path.name: job.job_id for run, job in zip(runs, jobs, strict=True)}


def _queue() -> dict[str, str]:
    """The state of each of the user's live jobs. submitit asks sacct, which some lack."""
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i %T"]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    if answer.returncode:
        raise UserError(f"squeue failed: {answer.stderr.strip()}")
    return dict(line.split() for line in answer.stdout.splitlines())


def _read_submitted(folder: Path) -> _Submitted:
    file = folder / _SUBMITTED_FILE
    return read_plan(file, _Submitted) if file.exists() else _Submitted()


def _cancel_command(ids: set[str]) -> str:
    return " ".join(["scancel", *sorted({each.partition("_")[0] for each in ids})])
