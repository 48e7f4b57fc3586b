"""Several devices of one machine: a process for each, watched by the process that has the job.

Lightning's launcher would run the whole command line again, which breaks sweeps and notebooks.
Each rank here runs `rank.py`, and takes its config from the run folder.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import Any

import torch

from yolofw.errors import RunFailedError
from yolofw.runs import Run
from yolofw.terminal import console
from yolofw.training.failures import USE_LESS_MEMORY
from yolofw.training.recorder import Listener
from yolofw.training.world import World

_SECONDS_BETWEEN_LOOKS = 0.2


@dataclass(frozen=True)
class _Rank:
    number: int
    process: subprocess.Popen[bytes]
    line: Connection


def launch(run: Run, devices: int, listener: Listener) -> dict[str, Any]:
    """`fit`, on several devices. The listener is called here, while the ranks wait for it."""
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        stack.callback(console(stderr=True).show_cursor)  # a killed progress bar leaves it hidden
        place = f"file://{Path(scratch, 'meeting')}"  # a file, so that no port is opened for it
        worlds = (World(rank, devices, rank, devices, place) for rank in range(devices))
        return _watch([stack.enter_context(_started(run, world)) for world in worlds], listener)


def _watch(ranks: list[_Rank], listener: Listener) -> dict[str, Any]:
    while True:
        # A dead rank's loader workers hold its line open, so look at the process as well.
        dead = [rank for rank in ranks if rank.process.poll()]
        ready = wait([rank.line for rank in ranks], _SECONDS_BETWEEN_LOOKS)
        for rank in (each for each in ranks if each.line in ready):
            try:
                kind, content = rank.line.recv()
            except (EOFError, ConnectionError):
                raise _death(rank) from None
            if kind == "error":
                raise content
            if kind == "outcome":
                return content
            listener(content)
            with suppress(ConnectionError):  # the next look finds out why
                rank.line.send("go on")
        if dead:
            raise _death(dead[0])


def _death(rank: _Rank) -> RunFailedError:
    code = rank.process.wait()
    cause = f"exited with code {code}" if code >= 0 else f"got {signal.Signals(-code).name}"
    advice = f" If memory ran out: {USE_LESS_MEMORY}" if code == -signal.SIGKILL else ""
    return RunFailedError(f"Training stopped: rank {rank.number} {cause}.{advice}")


@contextmanager
def _started(run: Run, world: World) -> Iterator[_Rank]:
    loopback = socket.if_indextoname(1)
    environment = {"GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": loopback, **os.environ}
    environment["OMP_NUM_THREADS"] = str(torch.get_num_threads())
    environment["LOCAL_WORLD_SIZE"] = str(world.local_size)
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)  # with -P: our modules, and no others
    line, far_end = Pipe()
    with line, far_end:
        command = [sys.executable, "-P", "-m", "yolofw.training.rank", str(far_end.fileno())]
        line.send((run, world))
        with subprocess.Popen(
            command,
            stdin=subprocess.PIPE,  # it closes when we die, however that happens
            env=environment,
            pass_fds=[far_end.fileno()],
            start_new_session=True,  # Ctrl-C is for us alone
        ) as process:
            try:
                far_end.close()
                yield _Rank(world.rank, process, line)
            finally:
                with suppress(ProcessLookupError):  # safe at any moment, as files appear whole
                    os.killpg(process.pid, signal.SIGKILL)
