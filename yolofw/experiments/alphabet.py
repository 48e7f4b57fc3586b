"""Hydra's grammar takes only ASCII outside quotes, and no quotes around a mapping's keys.

So other letters, as in `data.classes={宠物:[猫,狗]}`, pass through it under stand-ins.
"""

import re
from typing import Any


def to_ascii(text: str) -> str:
    return re.sub(r"[^\x00-\x7f]", lambda letter: f"__U+{ord(letter[0]):X}__", text)


def from_ascii(value: Any) -> Any:
    """Text, or lists and mappings of it, with the letters put back."""
    if isinstance(value, str):
        return re.sub(
            r"__U\+((?:10|[0-9A-F])?[0-9A-F]{2,4})__", lambda code: chr(int(code[1], 16)), value
        )
    if isinstance(value, dict):
        return {from_ascii(key): from_ascii(each) for key, each in value.items()}
    return [from_ascii(each) for each in value] if isinstance(value, list) else value
