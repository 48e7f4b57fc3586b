"""A run folder may be a stranger's, so its config alone must not make us use the network."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from yolofw.errors import UserError

if TYPE_CHECKING:
    from yolofw.training.config import Config

FLAG = "--allow-network"

_VARIABLE = "YOLOFW_NETWORK_WITHHELD"


@contextmanager
def network_withheld() -> Iterator[None]:
    """Refuse jobs that need it. Through the environment, for a sweep's processes to do so too."""
    os.environ[_VARIABLE] = "1"
    try:
        yield
    finally:
        os.environ.pop(_VARIABLE, None)


def check_consent(config: "Config", *, has_weights: bool) -> None:
    if _VARIABLE in os.environ and (needs := network_needs(config, has_weights=has_weights)):
        raise UserError(
            f"This run's config would {' and '.join(needs)}. If you want that, resume with {FLAG}."
        )


def network_needs(config: "Config", *, has_weights: bool) -> list[str]:
    """What training would use the network for. With weights in a checkpoint it fetches none."""
    from yolofw.data.cache import cache_folder
    from yolofw.registry import backbones

    needs = ["send its record to W&B"] if config.logger.is_online else []
    name = config.data.name
    if name and not config.data.path and not (cache_folder() / "datasets" / name).exists():
        needs.append(f"download the dataset {name!r}")
    backbone = config.model.backbone
    if not has_weights and backbones[backbone.name].complete(backbone.options).get("pretrained"):
        needs.append("fetch pretrained weights")
    return needs
