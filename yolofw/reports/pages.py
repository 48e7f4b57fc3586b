"""Filling in the HTML templates. Every value is escaped, so users' text stays text."""

import base64
from typing import Any

import jinja2

from yolofw import __version__
from yolofw.reports.tables import with_margin
from yolofw.terminal import cell


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("yolofw.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "base64": lambda content: base64.b64encode(content).decode(),
        "cell": cell,
        "thousands": "{:,}".format,
        "with_margin": with_margin,
    }
    return environment.get_template(template).render(version=__version__, **values)
