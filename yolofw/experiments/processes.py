"""Jobs on this machine, each in a process of its own: none can leak into the next, or end the rest.

Importing torch and Lightning takes seconds, so jobs are forked from a process that has done only
that. It has computed nothing, as neither OpenMP's threads nor CUDA survive a fork.
"""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from multiprocessing import forkserver
from multiprocessing.connection import wait
from types import ModuleType
from typing import Any
from unittest.mock import patch

from yolofw.experiments import worker
from yolofw.runs import Row, Run
from yolofw.training.config import Config
from yolofw.training.tracking import tracked

_FORKS = sys.platform == "linux"  # macOS's system libraries are not safe to fork
_CONTEXT: Any = multiprocessing.get_context("forkserver" if _FORKS else "spawn")
_PRELOADED = [worker.__name__, "yolofw.training.job"]
_STOPPING = signal.SIGINT, signal.SIGTERM
_STOPPED = {code for number in _STOPPING for code in (-number, 128 + number)}
_GRACE_SECONDS = 60


def run_jobs(
    runs: Iterable[Run],
    at_once: int = 1,
    on_epoch: Callable[[Run, Row], bool] = lambda run, row: True,
    on_end: Callable[[Run], None] = lambda run: None,
) -> None:
    """Finish each run, taking the next only once there is room for it.

    `on_epoch` says whether the job is to go on. An exception here stops the jobs, too.
    """
    waiting = iter(runs)
    jobs: dict[int, _Job] = {}
    try:
        while True:
            for slot in range(at_once):
                if slot not in jobs and (run := next(waiting, None)):
                    jobs[slot] = _Job(run, slot, at_once)
            if not jobs:
                return
            wait([each for job in jobs.values() for each in (job.pipe, job.process.sentinel)])
            for slot, job in list(jobs.items()):
                alive = job.process.is_alive()  # asked first, so that its last words are heard
                job.answer(on_epoch)
                if not alive:
                    jobs.pop(slot).conclude()
                    on_end(job.run)
    finally:
        _stop([job.process for job in jobs.values()])


def gpus_for(slot: int, devices: int, visible: list[str]) -> list[str]:
    """The GPUs of the job in `slot`: its own, until there are more jobs than sets of GPUs."""
    first = slot % max(1, len(visible) // devices) * devices
    return visible[first : first + devices]


def record_failure(run: Run, error: str) -> None:
    """For a job that could not say so itself, nor close its tracker's run."""
    result = run.result
    if result.status not in ("finished", "failed"):
        run.write_result(result.model_copy(update={"status": "failed", "error": error}))
        with tracked(Config.parse(run.config), run):
            pass
    elif result.status == "failed":
        run.write_result(result.model_copy(update={"error": error}))


def _warm_up() -> None:
    _CONTEXT.set_forkserver_preload(_PRELOADED)
    # It would otherwise look for modules in the working directory, and not where we do.
    search_path = os.pathsep.join(filter(None, sys.path))
    # It ends when we do. If a signal to us all ended it sooner, the jobs would seem to have died.
    ignored = *_STOPPING, signal.SIGUSR2  # SLURM's warning of the time limit
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in ignored}
    try:
        with patch.dict(os.environ, PYTHONSAFEPATH="1", PYTHONPATH=search_path):
            forkserver.ensure_running()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


class _Job:
    def __init__(self, run: Run, slot: int, at_once: int) -> None:
        self.run, self.error = run, ""
        environment = dict(os.environ)
        if at_once > 1 and (visible := _visible_gpus()):
            own = gpus_for(slot, Config.parse(run.config).trainer.devices, visible)
            environment["CUDA_VISIBLE_DEVICES"] = ",".join(own)
        if _FORKS:
            _warm_up()
        self.pipe, far_end = _CONTEXT.Pipe()
        self.process = _CONTEXT.Process(
            target=worker.work, args=(run, environment, at_once, far_end)
        )
        # With the main module hidden, the job does not run the user's script a second time.
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            with closing(far_end):
                self.process.start()
        finally:
            sys.modules["__main__"] = main

    def answer(self, on_epoch: Callable[[Run, Row], bool]) -> None:
        while self.pipe.poll():
            try:
                message = self.pipe.recv()
            except (EOFError, ConnectionError):
                self.process.join(0.1)  # it is on its way out
                return
            if isinstance(message, str):
                self.error = message
            else:
                go_on = on_epoch(self.run, message)
                with suppress(ConnectionError):
                    self.pipe.send(go_on)

    def conclude(self) -> None:
        code = self.process.exitcode
        self.process.close()
        self.pipe.close()
        if code not in (0, *_STOPPED):
            record_failure(self.run, self.error or _describe_exit(code))


def _visible_gpus() -> list[str]:
    import torch

    count = torch.cuda.device_count()
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    return named.split(",")[:count] if named else [str(index) for index in range(count)]


def _describe_exit(code: int) -> str:
    if code > 0:
        return f"Its process ended with exit code {code}."
    name = signal.Signals(-code).name
    hint = " It probably ran out of memory: lower micro_batch_size, or set cache=false."
    return f"Its process was killed by {name}.{hint if name == 'SIGKILL' else ''}"


def _stop(processes: list[Any]) -> None:
    try:
        for process in processes:
            process.terminate()
        for process in processes:
            process.join(_GRACE_SECONDS)
    finally:  # at a second Ctrl-C, too
        for process in processes:
            process.kill()
