"""Inside a job's own process. The warm process that jobs are forked from imports this."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Mapping
from multiprocessing.connection import Connection

from yolofw.errors import UserError, describe
from yolofw.runs import Row, Run

OUTPUT_FILE = "output.log"


def work(run: Run, environment: Mapping[str, str], sharers: int, sweep: Connection) -> None:
    """Finish `run`. Send each epoch's row, which is answered with whether to go on, or an error."""
    _leave_terminal(run)
    os.environ.clear()
    os.environ.update(environment)
    multiprocessing.set_start_method(None, force=True)  # loader workers start as in a lone run
    threading.Thread(target=_end_with_sweep, daemon=True).start()

    def report(row: Row) -> None:
        try:
            sweep.send(row)
            go_on = sweep.recv()
        except (EOFError, OSError):
            go_on = False
        if not go_on:
            sys.exit(128 + signal.SIGTERM)

    try:
        import torch

        from yolofw.training.job import resume

        if sharers > 1:
            torch.set_num_threads(max(1, torch.get_num_threads() // sharers))
            os.environ["OMP_NUM_THREADS"] = str(torch.get_num_threads())
        _wait_for_lock(run)
        resume(run, [report])
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except Exception as error:
        traceback.print_exc()
        sweep.send(describe(error))
        sys.exit(1)


def _leave_terminal(run: Run) -> None:
    """Ctrl-C is for the sweep, which then signals each job once."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the warm process ignores these two
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform != "win32":
        os.setpgrp()
    with (run.path / OUTPUT_FILE).open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())


def _end_with_sweep() -> None:
    """A sweep that is killed outright cannot stop its jobs, and they would hold the GPUs."""
    sweep = multiprocessing.parent_process()
    assert sweep is not None
    sweep.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _wait_for_lock(run: Run) -> None:
    """The job of a sweep that was just killed may still be closing its files."""
    while True:
        try:
            with run.locked():
                return
        except UserError:
            time.sleep(0.5)
