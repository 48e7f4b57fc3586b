"""The program of one rank that `launcher.py` starts. It never ends by itself."""

import os
import signal
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection

from yolofw.errors import RunFailedError, UserError

_SECONDS_FOR_THE_CAUSE_TO_REPORT = 5


def main(line: Connection) -> None:
    # Before the slow imports: without its parent, a rank would write to a folder that is unlocked.
    watcher = threading.Thread(target=_end_with_parent, daemon=True)
    watcher.start()

    from yolofw.training.config import Config
    from yolofw.training.distributed import joined
    from yolofw.training.failures import LostRankError, explaining_failures
    from yolofw.training.fitting import fit_as_rank

    def report(row: object) -> None:
        line.send(("row", row))
        line.recv()

    run, world = line.recv()
    try:
        config = Config.parse(run.config)
        with explaining_failures(), joined(world, config.trainer):
            outcome = fit_as_rank(config, run, world, report)
        if world.rank == 0:
            line.send(("outcome", outcome))
    except (RunFailedError, UserError) as error:
        if isinstance(error, LostRankError):
            time.sleep(_SECONDS_FOR_THE_CAUSE_TO_REPORT)
        line.send(("error", error))
    except Exception:
        line.send(("error", RunFailedError(f"Rank {world.rank} failed.\n{traceback.format_exc()}")))
    watcher.join()


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.killpg(os.getpid(), signal.SIGKILL)  # this rank and its loader workers


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])))
