"""A search's folder: `search.json`, Optuna's study in SQLite, and a run folder for each trial."""

import logging
import shlex
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import optuna
from optuna.trial import FrozenTrial, TrialState
from pydantic import BaseModel
from sqlalchemy import URL

from yolofw.errors import IncompatiblePartsError, UserError
from yolofw.experiments import processes
from yolofw.experiments.board import Board
from yolofw.experiments.compose import compose, config_of
from yolofw.experiments.folders import (
    PLAN_FORMAT,
    SEARCH_FILE,
    claim_folder,
    create_job,
    read_plan,
    resume_command,
    write_plan,
)
from yolofw.experiments.jobs import check_inputs, check_resumable
from yolofw.experiments.options import LauncherOptions, TuneOptions, take_section
from yolofw.experiments.overrides import Override
from yolofw.experiments.space import Space, spelt
from yolofw.runs import Row, Run
from yolofw.training.config import Config
from yolofw.training.signals import raising_signals

logger = logging.getLogger(__name__)

STUDY_NAME = "yolofw"
_TRIALS_BEFORE_PRUNING = 4


class SearchPlan(BaseModel):
    format: int = PLAN_FORMAT
    tune: TuneOptions
    launcher: LauncherOptions
    space: Space
    like: Path | None = None
    user_conf: Path | None = None

    def compose(self, parameters: Mapping[str, Any]) -> Config:
        overrides = self.space.overrides(parameters)
        return compose(overrides, base=config_of(self.like), user_conf=self.user_conf)

    def command(self, parameters: Mapping[str, Any]) -> str:
        """What trains these parameters again."""
        flags = {"--like": self.like, "--config-dir": self.user_conf}
        given = [str(word) for flag in flags.items() if flag[1] for word in flag]
        return shlex.join(["yolofw", "train", *given, *self.space.overrides(parameters)])


class Search:
    def __init__(self, path: Path, plan: SearchPlan) -> None:
        self.path, self.plan = path, plan
        self._at_work: dict[Run, optuna.Trial] = {}
        self._pruned: set[Run] = set()

    @classmethod
    def create(
        cls, overrides: Sequence[str], *, like: Path | None = None, user_conf: Path | None = None
    ) -> Self:
        """Check each choice and the ends of each range, and only then write anything."""
        tune, launcher, overrides = _take_settings(TuneOptions(), LauncherOptions(), overrides)
        typed = {each.key: each for each in map(Override.parse, overrides)}
        run_dir = typed.pop("run_dir", Override("run_dir", "null")).absolute_path
        plan = SearchPlan(
            tune=tune,
            launcher=launcher,
            space=Space.parse(typed.values(), user_conf),
            like=like and like.absolute(),
            user_conf=user_conf and user_conf.absolute(),
        )
        check_inputs(_extreme_configs(plan))
        folder = claim_folder(run_dir, "search")
        folder.mkdir(parents=True, exist_ok=True)
        write_plan(folder / SEARCH_FILE, plan)
        return cls(folder, plan)

    @classmethod
    def open(cls, folder: Path, overrides: Sequence[str] = ()) -> Self:
        """An earlier search, with more trials or jobs at once if `overrides` says so."""
        plan = read_plan(folder / SEARCH_FILE, SearchPlan)
        tune, plan.launcher, others = _take_settings(plan.tune, plan.launcher, overrides)
        if others or tune.metric != plan.tune.metric:
            raise UserError(
                "A resumed search keeps its ranges and its metric. It takes settings such as "
                "tune.trials and launcher.jobs."
            )
        plan.tune = tune
        return cls(folder.absolute(), plan)

    @cached_property
    def study(self) -> optuna.Study:
        return optuna.create_study(
            storage=self._storage,
            study_name=STUDY_NAME,
            direction="maximize",
            pruner=optuna.pruners.MedianPruner(_TRIALS_BEFORE_PRUNING),
            load_if_exists=True,
        )

    def run_of(self, trial: FrozenTrial | optuna.Trial) -> Run:
        return Run(self.path / f"trial-{trial.number:03}")

    def finish(self) -> None:
        """Go on with the trials that were cut short, and then ask for new ones."""
        with Run(self.path).locked(), raising_signals():
            write_plan(self.path / SEARCH_FILE, self.plan)
            trials = self.study.trials
            total = max(self.plan.tune.trials, len(trials))
            done = sum(trial.state.is_finished() for trial in trials)
            logger.info(f"{total - done} of {total} trials to run, in {self.path}")
            self._board = Board(total, done)
            with self._board.shown(lambda: resume_command(self.path, self._at_work)):
                at_once = self.plan.launcher.jobs or 1
                processes.run_jobs(self._runs(), at_once, self._judge, self._conclude)

    @cached_property
    def _storage(self) -> optuna.storages.RDBStorage:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        address = URL.create("sqlite", database=str(self.path / "study.db"))
        return optuna.storages.RDBStorage(address.render_as_string())

    def _trials(self) -> Iterator[optuna.Trial]:
        known, study_id = len(self.study.trials), self._storage.get_study_id_from_name(STUDY_NAME)
        for number in range(max(self.plan.tune.trials, known)):
            # A seed for each trial, or a resumed search would draw its first points again.
            seed = zlib.crc32(f"{self.plan.tune.seed} {number}".encode())
            self.study.sampler = optuna.samplers.TPESampler(seed=seed)
            if number >= known:
                yield self.study.ask()
                continue
            trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, number)
            if self._storage.get_trial(trial_id).state == TrialState.RUNNING:
                yield optuna.Trial(self.study, trial_id)

    def _runs(self) -> Iterator[Run]:
        for trial in self._trials():
            run, parameters = self.run_of(trial), self.plan.space.draw(trial)
            finished = self.study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
            if twin := next((each for each in finished if each.params == parameters), None):
                trial.set_user_attr("note", f"as trial {twin.number}")
                self.study.tell(trial, twin.value)
                self._board.count(f"{run.path.name} would repeat trial {twin.number}")
                continue
            try:
                if not run.exists():
                    create_job(run.path, self.plan.compose(parameters))
            except UserError as error:
                trial.set_user_attr("note", str(error))
                self.study.tell(trial, state=TrialState.FAIL)
                self._board.count(f"Skipping {shlex.join(spelt(parameters))}: {error}")
                continue
            check_resumable(run)
            self._at_work[run] = trial
            self._board.advance(run, 0)
            yield run

    def _judge(self, run: Run, row: Row) -> bool:
        trial, score = self._at_work[run], row[self.plan.tune.metric]
        self._board.advance(run, row["epoch"])
        if score is None:
            return True
        trial.report(score, row["epoch"])
        # Early scores say little, and after the last epoch there is no time left to save.
        is_time = 1 / 3 <= row["epoch"] / run.config["epochs"] < 1
        if self.plan.tune.prune and is_time and trial.should_prune():
            self._pruned.add(run)
        return run not in self._pruned

    def _conclude(self, run: Run) -> None:
        trial, result = self._at_work.pop(run), run.result
        score = (result.metrics or {}).get(self.plan.tune.metric)
        if run in self._pruned:
            self.study.tell(trial, state=TrialState.PRUNED)
        elif result.status == "finished" and score is not None:
            self.study.tell(trial, score)
        else:
            trial.set_user_attr("note", result.error or result.status)
            self.study.tell(trial, state=TrialState.FAIL)
        self._board.end(run, "was pruned" if run in self._pruned else None)


def _take_settings(
    tune: TuneOptions, launcher: LauncherOptions, overrides: Sequence[str]
) -> tuple[TuneOptions, LauncherOptions, list[str]]:
    tune, others = take_section("tune", tune, overrides)
    launcher, others = take_section("launcher", launcher, others)
    if launcher.name != "local":
        raise UserError(
            "A search runs on one machine. On a cluster, start it inside a job, "
            "with launcher.jobs set to that job's number of GPUs."
        )
    return tune, launcher, others


def _extreme_configs(plan: SearchPlan) -> Iterator[Config]:
    has_choices = any(key.startswith("model") for key in plan.space.open)
    for parameters in plan.space.extremes():
        try:
            yield plan.compose(parameters)
        except IncompatiblePartsError:
            if not has_choices:  # with them, the part may fit beside another
                raise
        except UserError as error:
            raise UserError(f"At {shlex.join(spelt(parameters))}: {error}") from None
