"""A sweep's folder: a run folder for each job, and `sweep.json`, which lists them."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field

from yolofw.errors import UserError
from yolofw.experiments import processes, slurm
from yolofw.experiments.board import Board
from yolofw.experiments.folders import (
    PLAN_FORMAT,
    SWEEP_FILE,
    claim_folder,
    create_job,
    job_name,
    read_plan,
    resume_command,
    write_plan,
)
from yolofw.experiments.grid import plan_grid
from yolofw.experiments.jobs import check_inputs, check_resumable
from yolofw.experiments.options import LauncherOptions, take_section
from yolofw.experiments.overrides import Override
from yolofw.runs import Row, Run
from yolofw.training.signals import raising_signals

logger = logging.getLogger(__name__)


class SweepJob(BaseModel):
    folder: str = Field(pattern=r"^\w[\w.-]*$")
    overrides: list[str]
    """Those that set it apart. Its whole config is in its folder."""


class SweepPlan(BaseModel):
    format: int = PLAN_FORMAT
    launcher: LauncherOptions
    jobs: list[SweepJob]
    skipped: dict[str, str]
    """Why each impossible combination is so, by its overrides."""


@dataclass(frozen=True)
class Sweep:
    path: Path
    plan: SweepPlan

    @classmethod
    def create(
        cls,
        overrides: Sequence[str],
        *,
        base: Mapping[str, Any] | None = None,
        user_conf: Path | None = None,
    ) -> Self:
        """Check every job, and only then write anything."""
        launcher, overrides = take_section("launcher", LauncherOptions(), overrides)
        typed = dict(map(Override.parse, overrides))
        if launcher.name == "slurm":
            slurm.check_cluster()
        points, skipped = plan_grid(overrides, base=base, user_conf=user_conf)
        check_inputs(point.config for point in points)

        folder = claim_folder(points[0].config.run_dir, typed.get("experiment", "sweep"))
        with Run(folder).locked():
            jobs = [
                SweepJob(folder=job_name(number, point.varied), overrides=point.varied)
                for number, point in enumerate(points)
            ]
            for job in jobs:
                if Run(folder / job.folder).result_file.exists():
                    raise UserError(f"{folder} holds runs already. Choose another run_dir.")
            for job, point in zip(jobs, points, strict=True):
                create_job(folder / job.folder, point.config)
            plan = SweepPlan(launcher=launcher, jobs=jobs, skipped=skipped)
            write_plan(folder / SWEEP_FILE, plan)
        for varied, reason in skipped.items():
            logger.warning(f"Skipping {varied}: {reason}")
        return cls(folder, plan)

    @classmethod
    def open(cls, folder: Path, overrides: Sequence[str] = ()) -> Self:
        """An earlier sweep, with other launcher settings if `overrides` has any."""
        plan = read_plan(folder / SWEEP_FILE, SweepPlan)
        plan.launcher, others = take_section("launcher", plan.launcher, overrides)
        if others:
            raise UserError(f"A resumed sweep takes only launcher settings, and not {others[0]}.")
        return cls(folder.absolute(), plan)

    @property
    def runs(self) -> list[Run]:
        return [Run(self.path / job.folder) for job in self.plan.jobs]

    def resume_command(self) -> str:
        return resume_command(self.path, filter(Run.exists, self.runs))

    def finish(self) -> None:
        """Run each job that is not finished. One that failed earlier gets another try."""
        with Run(self.path).locked(), raising_signals():
            unfinished = [run for run in self.runs if run.result.status != "finished"]
            if not unfinished:
                return
            for run in unfinished:
                check_resumable(run)
            write_plan(self.path / SWEEP_FILE, self.plan)  # the launcher's settings may be new
            total, launcher = len(self.runs), self.plan.launcher
            logger.info(f"{len(unfinished)} of {total} jobs to run, in {self.path}")
            board = Board(total, total - len(unfinished))
            with board.shown(self.resume_command):
                if launcher.name == "slurm":
                    slurm.run_jobs(unfinished, launcher, self.path / "slurm", board)
                else:
                    slurm.check_none_queued(self.path / "slurm")
                    _run_here(unfinished, launcher.jobs or 1, board)


def _run_here(runs: Sequence[Run], at_once: int, board: Board) -> None:
    def announced() -> Iterator[Run]:
        for run in runs:
            board.advance(run, 0)
            yield run

    def on_epoch(run: Run, row: Row) -> bool:
        board.advance(run, row["epoch"])
        return True

    processes.run_jobs(announced(), at_once, on_epoch, board.end)
