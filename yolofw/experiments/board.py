"""Live progress of many jobs: a bar for all, one for each at work, and a line as each ends."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import TaskID

from yolofw.experiments.worker import OUTPUT_FILE
from yolofw.runs import Run
from yolofw.terminal import cell, progress_bar

logger = logging.getLogger(__name__)


class Board:
    def __init__(self, total: int, done: int) -> None:
        self.total, self.done = total, done
        self.bar = progress_bar()
        self.whole = self.bar.add_task("all jobs", total=total, completed=done)
        self.tasks: dict[Run, TaskID] = {}

    @contextmanager
    def shown(self, resume_command: Callable[[], str]) -> Iterator[None]:
        try:
            self.bar.start()
            yield
        except (KeyboardInterrupt, SystemExit):
            self._say(f"Stopped. To go on: {resume_command()}")
            raise
        finally:
            self.bar.stop()

    def advance(self, run: Run, epoch: int) -> None:
        if run not in self.tasks:
            self.tasks[run] = self.bar.add_task(run.path.name, total=run.config["epochs"])
            self._say(f"{run.path.name} started")
        self.bar.update(self.tasks[run], completed=epoch)

    def end(self, run: Run, outcome: str | None = None) -> None:
        if run in self.tasks:
            self.bar.remove_task(self.tasks.pop(run))
        self.count(f"{run.path.name} {outcome or _outcome(run)}")

    def count(self, news: str) -> None:
        self.done += 1
        self.bar.update(self.whole, completed=self.done)
        self._say(f"[{self.done}/{self.total}] {news}")

    def _say(self, message: str) -> None:
        if self.bar.disable:
            logger.info(message)
        else:  # above the bars, which a log handler would write across
            self.bar.console.print(message, soft_wrap=True)


def _outcome(run: Run) -> str:
    result = run.result
    if result.status == "finished":
        return f"finished in {result.seconds:.0f} s, AP {cell((result.metrics or {}).get('map'))}"
    if result.status == "failed":
        return f"failed: {result.error}\n  See {run.path / OUTPUT_FILE}"
    return "was interrupted"
