"""The text of a cfg file: named sections of keys and values."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from yolofw.errors import UserError

MAX_TEXT_BYTES = 2**20

_ALIASES = {"network": "net", "conv": "convolutional", "max": "maxpool", "conn": "connected"}


@dataclass
class Section:
    """One [section]. It notes which keys are read, so that none is ignored unawares."""

    name: str
    place: str
    values: dict[str, str] = field(default_factory=dict)
    _read: set[str] = field(default_factory=set)

    def text(self, key: str, default: str | None = None) -> str:
        self._read.add(key)
        value = self.values.get(key, default)
        if value is None:
            self.refuse(f"it has no '{key}'. Add that key")
        return value

    def numbers(self, key: str, default: float | None = None) -> list[float]:
        value = self.text(key, None if default is None else str(default))
        try:
            numbers = [float(each) for each in value.removesuffix(",").split(",")]
        except ValueError:
            numbers = [math.nan]
        if not all(abs(each) < 2**31 for each in numbers):
            self.refuse(f"'{key}' must hold numbers, and is {value!r:.60}")
        return numbers

    def integers(self, key: str, default: int | None = None) -> list[int]:
        numbers = self.numbers(key, default)
        if not all(each.is_integer() for each in numbers):
            self.refuse(f"'{key}' must hold whole numbers, and is {self.values[key]!r:.60}")
        return [int(each) for each in numbers]

    def number(self, key: str, default: float | None = None) -> float:
        return self._single(key, self.numbers(key, default))

    def integer(self, key: str, default: int | None = None) -> int:
        return int(self._single(key, self.integers(key, default)))

    def flag(self, key: str) -> bool:
        return self.integer(key, 0) != 0

    def require(self, key: str, only: int, default: int | None = None) -> None:
        """Refuse a key unless it has the one value that is implemented."""
        value = self.integer(key, only if default is None else default)
        if value != only:
            self.refuse(f"{key}={value} is not implemented, only {key}={only}")

    def finish(self, harmless: Collection[str] = ()) -> None:
        """Refuse the first key that was neither read nor known to leave the outputs alone."""
        for key in self.values:
            if key not in self._read and key not in harmless:
                self.refuse(
                    f"the key {key!r:.60} is not implemented. "
                    "If it does not change the network's outputs, delete its line"
                )

    def refuse(self, reason: str) -> NoReturn:
        raise UserError(f"{self.place}, [{self.name:.60}]: {reason}.")

    def _single(self, key: str, numbers: list[float] | list[int]) -> float:
        if len(numbers) > 1:
            self.refuse(f"'{key}' must hold one number, and holds {len(numbers)}")
        return numbers[0]


def read_limited(path: Path) -> bytes:
    """A cfg or a list of names. These are small, and weights given in their place are not."""
    with path.open("rb") as file:
        content = file.read(MAX_TEXT_BYTES + 1)
    if len(content) > MAX_TEXT_BYTES:
        raise UserError(
            f"{path} is over {MAX_TEXT_BYTES >> 20} MiB, too large for a cfg or a list of names. "
            "The cfg comes first, then the weights."
        )
    return content


def read_sections(path: Path) -> list[Section]:
    sections: list[Section] = []
    # Only comments can hold more than ASCII, and they come in any encoding.
    text = read_limited(path).decode("utf-8-sig", errors="replace")
    for number, raw in enumerate(text.split("\n"), start=1):
        line = "".join(raw.partition("#")[0].split())
        if not line or line.startswith(";"):
            continue
        place = f"{path}, line {number}"
        key, equals, value = line.partition("=")
        if line.startswith("[") and line.endswith("]") and line.isprintable():
            sections.append(Section(_ALIASES.get(line[1:-1], line[1:-1]), place))
        elif sections and equals:
            sections[-1].values.setdefault(key, value)  # Darknet, too, takes a repeated key's first
        else:
            raise UserError(
                f"{place}: expected [section] or key=value under one, but found {line!r:.60}. "
                "A cfg is UTF-8 text that starts with [net]."
            )
    return sections


def format_sections(sections: Iterable[tuple[str, Mapping[str, object]]]) -> str:
    return "\n".join(
        f"[{name}]\n" + "".join(f"{key}={_format(value)}\n" for key, value in values.items())
        for name, values in sections
    )


def _format(value: object) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_format, value))
    return f"{value:.9g}" if isinstance(value, float | bool) else str(value)
