"""From overrides to a config that is known to build."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from yolofw.errors import UserError
from yolofw.experiments import hints
from yolofw.experiments.alphabet import from_ascii, to_ascii
from yolofw.experiments.overrides import PART_GROUPS, PATH_KEYS, Override, covers
from yolofw.runs import Run
from yolofw.structures import Task
from yolofw.training.config import Config

_NOT_INHERITED = ("run_dir", "logger")
"""Someone else's run must not decide where our results are sent."""


def compose(
    overrides: Sequence[str],
    *,
    base: Mapping[str, Any] | None = None,
    user_conf: Path | None = None,
) -> Config:
    """Compose and check a config, without touching any data.

    `base` is an earlier run's config, which takes the place of the defaults. `user_conf` is a
    folder laid out like conf/, with the user's own presets, recipes and experiments.
    """
    parsed = [Override.parse(text) for text in overrides]
    given = {override.key: override for override in parsed}
    wholesale = sorted({"recipe", "experiment"} & given.keys())
    if base is not None and wholesale:
        raise UserError(f"--like and {wholesale[0]}=... each set the whole recipe. Give only one.")
    if base is None and "init" in given and "model" not in given:
        base = _model_of(given["init"].absolute_path)
        if base is not None and wholesale:
            raise UserError(
                f"{wholesale[0]}=... applies to a preset. Name one with model=..., too."
            )

    # Stored values stay out of Hydra, which would expand a `${oc.env:...}` in them.
    inherited = {
        key: value
        for key, value in _flatten(base or {})
        if not any(covers(section, key) for section in (*_NOT_INHERITED, *given))
    }
    parts = [
        Override(group, str(inherited[key]))
        for group in PART_GROUPS
        if (key := f"{group.replace('/', '.')}.name") in inherited
    ]
    values = _compose_with_hydra([*parts, *parsed], user_conf)
    if "experiment" in values:
        raise UserError(f"The file of {given['experiment']} must begin: # @package _global_")
    lines = _sweep_lines(values.pop("sweep", []))
    if lines and not any(all(Override.parse(o).key in given for o in line) for line in lines):
        raise UserError(f"{given['experiment']} is a sweep. Run it with `yolofw train -m`.")
    for key, value in inherited.items():
        *sections, leaf = key.split(".")
        reduce(lambda node, name: node.setdefault(name, {}), sections, values)[leaf] = value
    for key in PATH_KEYS:
        *sections, leaf = key.split(".")
        node = reduce(dict.__getitem__, sections, values)
        if (path := given[key].path if key in given else node[leaf]) is not None:
            node[leaf] = str(Path(str(path)).expanduser().absolute())

    config = Config.parse(values)
    _check(config)
    return config


def config_of(folder: Path | None) -> dict[str, Any] | None:
    """The `base` that --like names."""
    if folder is not None and not Run(folder).exists():
        raise UserError(f"--like takes a run's folder, and there is no config.yaml in {folder}.")
    return None if folder is None else Run(folder).config


def experiment_sweep(name: str, user_conf: Path | None) -> list[list[str]]:
    """The lines of overrides under an experiment's `sweep` key, each a grid of its own."""
    values = _compose_with_hydra([Override("experiment", name)], user_conf, resolve=False)
    return _sweep_lines(values.get("sweep", []))


def _sweep_lines(lines: Any) -> list[list[str]]:
    if not (isinstance(lines, list) and all(isinstance(line, str) for line in lines)):
        raise UserError("An experiment's `sweep` is a list of lines, as in: - model=a,b seed=0,1")
    return [shlex.split(line) for line in lines]


def _compose_with_hydra(
    overrides: list[Override], user_conf: Path | None, *, resolve: bool = True
) -> dict[str, Any]:
    import hydra
    import yaml
    from hydra.core.override_parser.types import Quote, QuotedString
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    from yolofw.experiments import store

    arguments = []
    if user_conf is not None:
        store.check_user_conf(user_conf)
        place = QuotedString(f"file://{user_conf.absolute()}", Quote.single)
        arguments.append(f"hydra.searchpath=[{place.with_quotes()}]")
    for override in overrides:
        key, value = override
        if override.is_group:
            if value not in (known := store.choices(key, user_conf)):
                hint = hints.for_choice(key, value, known)
                raise UserError(f"There is no {key} '{value}'. {hint}")
            arguments.append(str(override))
        elif key in PATH_KEYS:
            arguments.append(f"{key}={'null' if override.path is None else 'given'}")
        else:
            # Keys were checked already, except a part's, which the part checks with better words.
            force = "++" if key.startswith("model.") else ""
            arguments.append(f"{force}{key}={to_ascii(value)}")

    store.fill_store()
    try:
        with hydra.initialize_config_dir(str(store.CONF), version_base="1.3"):
            composed = hydra.compose("train", arguments)
        values: Any = OmegaConf.to_container(composed, resolve=resolve, throw_on_missing=resolve)
    except (hydra.errors.HydraException, OmegaConfBaseException) as error:
        raise UserError(from_ascii(_plainly(error))) from None
    except yaml.YAMLError as error:
        raise UserError(f"A config file is not valid YAML: {error}") from None
    return from_ascii(values)


def _plainly(error: Exception) -> str:
    message = str(error).partition("\n")[0] or str(error.__cause__)
    if message.startswith("Ambiguous value for argument"):
        return f"{message}: several values make a sweep. Add -m, or for one list write [a,b]."
    if override := getattr(error, "override", None):
        return f"Cannot read '{override.lstrip('+')}' ({message}). Put quotes around odd text."
    return message


def _check(config: Config) -> None:
    from yolofw.data.transforms import Transforms
    from yolofw.model.builder import check_architecture

    check_architecture(config.architecture, Task.unnamed(2, config.image_size))
    Transforms(config.augment.transforms)


def _model_of(init: str | None) -> dict[str, Any] | None:
    """The parts and input of the weights that `init` names, if they say what they are."""
    from yolofw.model.weights import read_weights
    from yolofw.training.start import own_weights

    if (file := own_weights(init)) is None:
        return None
    manifest = read_weights(file)[1]
    size = manifest.task.image_size
    name = file.parent.name if file == Run(file.parent).weights else file.stem
    model = manifest.model.model_dump(mode="json") | {"preset": name, "image_size": size}
    return {"model": model, "image_size": size, "fit": manifest.preprocessing.fit}


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted keys down to each setting, and to each option of a part, but not into their values."""
    for name, value in values.items():
        if isinstance(value, Mapping) and prefix in ("", "model."):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
