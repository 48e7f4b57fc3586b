"""A job's messages, for the terminal and for `train.log`."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


class Journal(logging.Handler):
    """Keeps messages until there is a file for them."""

    def __init__(self) -> None:
        super().__init__()
        self._file: Path | None = None
        self._waiting = ""

    def attach(self, file: Path) -> None:
        self._file = file

    def emit(self, record: logging.LogRecord) -> None:
        self.note(self.format(record))

    def note(self, text: str) -> None:
        """Add a line to the file alone."""
        self._waiting += f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {text}\n"
        if self._file is not None:
            # The next checkpoint reports a full disk, and in better words.
            with suppress(OSError), self._file.open("ab") as file:
                file.write(self._waiting.encode(errors="backslashreplace"))
            self._waiting = ""


@contextmanager
def keeping_journal() -> Iterator[Journal]:
    """Where the caller has not set up logging, as in a notebook, show the messages too."""
    logger, journal = logging.getLogger("yolofw"), Journal()
    handlers = [journal] if logger.hasHandlers() else [journal, logging.StreamHandler()]
    level = logger.level
    logger.setLevel(level or logging.INFO)
    for handler in handlers:
        logger.addHandler(handler)
    try:
        yield journal
    finally:
        logger.setLevel(level)
        for handler in handlers:
            logger.removeHandler(handler)
