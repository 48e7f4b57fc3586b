"""All that a user can choose from."""

from typing import Any

import yaml

from yolofw import registry
from yolofw.experiments.store import CONF, choices


def catalogue() -> dict[str, dict[str, Any]]:
    """Each preset's choice of parts, and each kind's parts."""
    found: dict[str, dict[str, Any]] = {
        "presets": {name: _preset(name) for name in choices("model")}
    }
    for kind in ("backbones", "necks", "heads", "assigners", "losses", "converters"):
        found[kind] = {
            name: {
                "description": part.description,
                "options": {option: part.defaults.get(option) for option in part.option_names},
                "provider": part.provider,
            }
            for name, part in getattr(registry, kind).parts().items()
        }
    return found


def _preset(name: str) -> dict[str, str]:
    entries = yaml.safe_load((CONF / "model" / f"{name}.yaml").read_bytes())["defaults"]
    return {kind: part for entry in entries if entry != "_self_" for kind, part in entry.items()}
