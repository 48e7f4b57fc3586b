"""The errors that users see without a traceback, and help in wording them."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class UserError(Exception):
    """A mistake that the user can mend. The message names the cause and the fix. Exit code 2."""


class IncompatiblePartsError(UserError):
    """Parts that are each valid but cannot be trained together. A sweep skips such a job."""


class RunFailedError(Exception):
    """Work that started and went wrong, for a reason that the message explains. Exit code 1."""


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is likely a misspelling of, whatever its case."""
    known = {choice.casefold(): choice for choice in choices}
    found = difflib.get_close_matches(word.casefold(), known, n=1)
    return known[found[0]] if found else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or else lists them."""
    known = sorted(choices)
    if meant := nearest(word, known):
        return f"Did you mean '{meant}'?"
    return f"Choose from: {abridged(known, 40)}." if known else "There are none."


def abridged(items: Iterable[object], most: int) -> str:
    """The first few, and how many more there are."""
    words = [str(item) for item in items]
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if words[most:] else "")


def describe(error: Exception) -> str:
    """Our own errors speak for themselves. Any other needs its type."""
    is_ours = isinstance(error, UserError | RunFailedError)
    return str(error) if is_ours else f"{type(error).__name__}: {error}"


def explain(error: "ValidationError", prefix: str = "") -> str:
    """Pydantic's findings, one a line, each under the dotted key that a user would type."""
    lines = []
    for finding in error.errors():
        key = ".".join(str(step) for step in (prefix, *finding["loc"]) if step != "")
        message = finding["msg"].removeprefix("Value error, ")
        if isinstance(finding["input"], str | int | float) and finding["loc"]:
            message += f" (got {finding['input']!r:.60})"
        lines.append(f"{key}: {message}" if key else message)
    return "\n".join(lines)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(
            f"This needs {error.name}, which is not installed. "
            f"In yolofw's checkout, run: pip install '.[{extra}]'"
        ) from error
