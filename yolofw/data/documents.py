"""XML, JSON and YAML, parsed within limits. Each function raises `LabelError` on a bad file."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import accumulate, chain, repeat
from typing import Any
from xml.etree import ElementTree

import yaml

from yolofw.data.source import MAX_LABEL_BYTES, MAX_SMALL_FILE_BYTES, LabelError, Source, decode

MAX_YAML_BYTES = 2 << 20
MAX_LIST_BYTES = 512 << 20

_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]{0,80}encoding=["'](?!(?i:utf))([\w-]+)""")


def read_xml(
    source: Source, file: str, tag: str, limit: int = MAX_SMALL_FILE_BYTES
) -> tuple[ElementTree.Element, Iterator[int]]:
    """The root element, and the line of each element whose name matches the pattern `tag`."""
    content = source.content(file, limit)
    declared = _DECLARED_ENCODING.match(content)
    text = decode(content, declared[1].decode() if declared else None)
    # Only these two can make a small file grow. Refusing them here keeps the fast C parser.
    if "<!ENTITY" in text or "<!ATTLIST" in text:
        raise LabelError("it declares XML entities or attribute lists, which labels never need")
    body = text.lstrip()
    try:
        root = ElementTree.fromstring(body)
    except ElementTree.ParseError as error:
        line = error.position[0] + text.count("\n", 0, len(text) - len(body))
        raise LabelError(f"it is not valid XML: {str(error).partition(': ')[0]}", line) from None
    except ValueError:
        raise LabelError("it is not valid XML") from None
    if root.tag.startswith("{"):
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]  # without the namespace
    if "<!--" in text:
        text = re.sub(r"(?s)<!--.*?(?:-->|\Z)", lambda note: "\n" * note[0].count("\n"), text)
    gaps = [gap.count("\n") for gap in re.split(rf"<(?:{tag})(?=[\s/>])", text)]
    gaps[0] += 1
    return root, chain(accumulate(gaps), repeat(0))


def read_json(source: Source, file: str, shrink: Callable[[dict], Any] | None = None) -> Any:
    """`shrink` replaces each object as it is parsed, so that what is unused is never piled up."""
    try:
        return json.loads(source.text(file, MAX_LABEL_BYTES), object_hook=shrink)
    except json.JSONDecodeError as error:
        raise LabelError(f"it is not valid JSON: {error.msg}", error.lineno) from None
    except (RecursionError, ValueError):
        raise LabelError("it is nested too deeply, or holds an endless number") from None


def read_yaml(source: Source, file: str) -> Any:
    """Every value stays text, so that a class may be called `no` or `1`. Aliases are not copied."""
    try:
        return yaml.load(source.text(file, MAX_YAML_BYTES).expandtabs(2), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        hint = ". Put Windows paths in single quotes" if "escape" in str(error.problem) else ""
        raise LabelError(f"it is not valid YAML: {error.problem}{hint}", line) from None
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        raise LabelError("it is not valid YAML") from None


def read_lines(source: Source, file: str, limit: int = MAX_LIST_BYTES) -> list[tuple[int, str]]:
    """The number and the stripped text of each line that is not blank or a comment."""
    lines = enumerate(map(str.strip, source.text(file, limit).split("\n")), 1)
    return [(number, line) for number, line in lines if line and line[0] != "#"]


def number(value: object, what: str) -> float:
    """A number, or text that holds one."""
    try:
        return float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        if value is None:
            raise LabelError(f"{what} is missing") from None
        hint = ". Use a decimal point" if re.fullmatch(r"\s*-?\d+,\d+\s*", str(value)) else ""
        raise LabelError(f"{what} is {value!r:.40}, which is not a number{hint}") from None


def flag(value: object) -> bool:
    """A flag, however a tool spells it."""
    return str(value).strip().lower() in ("1", "1.0", "true", "yes")
