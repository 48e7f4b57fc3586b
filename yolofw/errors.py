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


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or else lists them."""
    known = sorted(choices)
    if nearest := difflib.get_close_matches(word, known, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(known)}." if known else "There are none."


def abridged(items: Iterable[object], most: int) -> str:
    """The first few, and how many more there are."""
    words = [str(item) for item in items]
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if words[most:] else "")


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
