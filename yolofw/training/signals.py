"""Ctrl-C and SIGTERM as exceptions with the usual exit codes, so that a job can tidy up."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SECONDS_TO_TIDY_UP = 3

_received: list[tuple[int, float]] = []


@contextmanager
def raising_signals() -> Iterator[None]:
    """Within the block, SIGINT raises KeyboardInterrupt and SIGTERM raises SystemExit(143)."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    # torch's loader takes over SIGCHLD, and never gives it back.
    numbers = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGCHLD")]
    before = {number: signal.getsignal(number) for number in numbers}
    try:
        for number in (signal.SIGINT, signal.SIGTERM):
            if before[number] != signal.SIG_IGN:
                signal.signal(number, _handle)
        with blaming_signals():
            yield
    finally:
        for number, handler in before.items():
            if handler is not None:
                signal.signal(number, handler)
        _received.clear()


@contextmanager
def blaming_signals() -> Iterator[None]:
    """An exception from a signal can land anywhere, and come out as some other error."""
    try:
        yield
    except Exception:
        raise_if_signalled()
        raise


def raise_if_signalled() -> None:
    """Raise a signal's exception again, for Python drops one that lands in a destructor."""
    if _received:
        number = _received[0][0]
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def _handle(number: int, frame: object) -> None:
    # A launcher passes on a signal that the terminal has already sent to us all.
    if _received and time.monotonic() - _received[-1][1] < _SECONDS_TO_TIDY_UP:
        return
    _received.append((number, time.monotonic()))
    if hasattr(signal, "SIGCHLD"):  # torch would raise for each worker that the signal ended
        signal.signal(signal.SIGCHLD, lambda *_: None)
    raise_if_signalled()
