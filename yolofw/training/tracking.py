"""The `logger` section of a config."""

from typing import Literal

from yolofw.manifest import Settings


class LoggerOptions(Settings):
    name: Literal["none"] = "none"
