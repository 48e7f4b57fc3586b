"""One training's life: claim a folder, work in it, and leave a true status whatever happens.

One process has the job: its folder, status, log, tracker and listeners. It trains by itself, or
starts a rank for each device. Under torchrun or srun the ranks exist, and the first has the job.
"""

import logging
import shlex
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import torch

from yolofw.errors import RunFailedError, UserError
from yolofw.runs import Result, Row, Run, new_folder
from yolofw.training import admission, consent, provenance
from yolofw.training.config import Config
from yolofw.training.devices import using_threads
from yolofw.training.distributed import gather, joined
from yolofw.training.failures import explaining_failures
from yolofw.training.fitting import fit, fit_as_rank, introduce, prepare
from yolofw.training.journal import Journal, keeping_journal
from yolofw.training.launcher import launch
from yolofw.training.module import DetectionModule
from yolofw.training.progress import describe_epoch
from yolofw.training.recorder import Listener
from yolofw.training.signals import blaming_signals, raising_signals
from yolofw.training.tracking import check_tracker, tracked
from yolofw.training.world import World, launched_world

logger = logging.getLogger(__name__)


def start(config: Config, listeners: Sequence[Listener] = ()) -> Run:
    """Train in `config.run_dir`, which must hold no run, or else in a new folder under runs/."""
    return _take_part(config, None, listeners)


def resume(run: Run, listeners: Sequence[Listener] = ()) -> Run:
    """Train from the last whole epoch, or from the start if the folder holds only a config."""
    if run.result.status == "finished":
        return run
    admission.check_no_links(run)
    return _take_part(Config.parse(run.config), run, listeners)


def _take_part(config: Config, resumed: Run | None, listeners: Sequence[Listener]) -> Run:
    world = launched_world()
    with raising_signals(), torch.random.fork_rng(devices=[]):
        if world.size == 1:
            admission.check_devices(config)
            with using_threads(config.trainer, sharers=config.trainer.devices):
                return _lead(config, resumed, world, listeners)

        trainer = config.trainer.model_copy(update={"devices": world.size})
        config = config.model_copy(update={"trainer": trainer})
        with using_threads(trainer), joined(world, trainer):
            if len(set(gather(config.model_dump_json(exclude={"run_dir"})))) > 1:
                raise UserError(
                    f"The {world.size} tasks that were started together train one model, but "
                    "their configs differ. For separate runs, start each as one task."
                )
            run = _follow(config, world) if world.rank else _lead(config, resumed, world, listeners)
            gather("result.json is final")
        return run


def _follow(config: Config, world: World) -> Run:
    verdict = gather(None)[0]
    if not isinstance(verdict, Run):
        raise UserError(f"The first rank refused the job: {verdict}")
    with explaining_failures():
        fit_as_rank(config, verdict, world, lambda row: None)
    return verdict


def _lead(config: Config, resumed: Run | None, world: World, listeners: Sequence[Listener]) -> Run:
    began, devices = time.perf_counter(), config.trainer.devices
    with keeping_journal() as journal, ExitStack() as held:
        try:
            run, module = _claim(config, resumed, held)
        except UserError as error:
            gather(str(error))
            raise
        gather(run)
        journal.attach(run.log_file)
        config = config.model_copy(update={"run_dir": str(run.path)})
        earlier, result = run.result, Result(status="running")
        with ExitStack() as tracking, _reporting(run, result, config, journal):
            try:
                introduce(module, run, result)
                provenance.warn_of_changes(earlier, result)
                provenance.write_file_lists(run, config, module.feed.dataset)
                run.write_result(result.model_copy(update={"seconds": earlier.seconds}))
                track = tracking.enter_context(tracked(config, run))

                def listen(row: Row) -> None:
                    logger.info(describe_epoch(row, config.epochs))
                    for listener in (track, *listeners):
                        listener(row)

                if devices == 1:
                    outcome = fit(module, run, listen)
                elif world.size == 1:
                    outcome = launch(run, devices, listen)
                else:
                    outcome = fit_as_rank(config, run, world, listen)
                vars(result).update(outcome)
            finally:
                result.seconds = earlier.seconds + time.perf_counter() - began
    return run


def _claim(config: Config, resumed: Run | None, held: ExitStack) -> tuple[Run, DetectionModule]:
    """Check all that can be checked, and hold the folder. A new one is made only after that."""
    if resumed:
        held.enter_context(resumed.locked())
        if resumed.result.status == "finished":
            raise UserError(f"Another process has just finished {resumed.path}.")
        resumed.remove_partial_files()
    elif config.run_dir:
        admission.check_vacant(Run(Path(config.run_dir)))
    has_weights = resumed is not None and resumed.checkpoint.exists()
    consent.check_consent(config, has_weights=has_weights)
    check_tracker(config.logger)
    admission.check_batch_memory(config)
    if resumed and not has_weights:
        admission.check_model_memory(config)
    # Several ranks each load the images for themselves.
    uncached = {"cache": False} if config.trainer.devices > 1 else {}
    with explaining_failures(files=False):
        module = prepare(config.model_copy(update=uncached), resumed, World())
    if resumed:
        return resumed, module

    run = Run(Path(config.run_dir or new_folder(config.model.preset)))
    held.enter_context(run.locked())
    admission.check_vacant(run)  # again, now that nobody else can be starting one
    run.write_config(config.model_dump(mode="json") | {"run_dir": None})
    return run, module


@contextmanager
def _reporting(run: Run, result: Result, config: Config, journal: Journal) -> Iterator[None]:
    """Write the status that the block earns."""
    try:
        with blaming_signals(), explaining_failures():
            yield
            run.write_result(result.model_copy(update={"status": "finished"}))
    except BaseException as error:
        if isinstance(error, Exception):
            result.status, result.error = "failed", str(error) or repr(error)
            is_explained = isinstance(error, RunFailedError | UserError)
            journal.note(str(error) if is_explained else traceback.format_exc())
        else:
            result.status = "interrupted"
            logger.warning(f"Interrupted. To go on: {_resume_command(run, config)}")
        with suppress(OSError):  # a full disk is the likely error, and must not hide itself
            run.write_result(result)
        raise


def _resume_command(run: Run, config: Config) -> str:
    needs = consent.network_needs(config, has_weights=run.checkpoint.exists())
    flags = [consent.FLAG] if needs else []
    return shlex.join(["yolofw", "resume", *flags, str(run.path.absolute())])
