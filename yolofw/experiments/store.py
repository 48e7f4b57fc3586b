"""What Hydra can choose from: the files in conf/, and a node for each registered part."""

from pathlib import Path

from hydra.core.config_store import ConfigStore
from omegaconf import MISSING, OmegaConf
from pydantic_core import to_jsonable_python

import yolofw
from yolofw.errors import UserError
from yolofw.registry import MODEL_REGISTRIES
from yolofw.training.config import Config

_PACKAGE = Path(yolofw.__file__).parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def choices(group: str, user_conf: Path | None = None) -> list[str]:
    """The names that `group=` takes."""
    folders = [root / group for root in (CONF, user_conf) if root]
    names = {file.stem for folder in folders for file in folder.glob("[!_]*.yaml")}
    registry = MODEL_REGISTRIES.get(group.removeprefix("model/"))
    return sorted(names.union(registry.parts() if registry else ()))


def fill_store() -> None:
    store = ConfigStore.instance()
    defaults = {
        name: to_jsonable_python(field.default)
        for name, field in Config.model_fields.items()
        if not field.is_required()
    }
    store.store("defaults", defaults)
    store.store("_neutral", defaults["augment"], group="augment")
    for kind, registry in MODEL_REGISTRIES.items():
        for name, part in registry.parts().items():
            if (CONF / "model" / kind / f"{name}.yaml").exists():
                raise UserError(
                    f"The {kind} '{name}' from {part.provider} has the name of a built-in variant. "
                    "Rename it."
                )
            options = {option: part.defaults.get(option, MISSING) for option in part.option_names}
            store.store(name, {"name": name, **options}, group=f"model/{kind}")
    OmegaConf.register_new_resolver("demo_or", _demo_or, replace=True)


def check_user_conf(folder: Path) -> None:
    """Hydra would prefer a built-in file to the user's file of the same name, without a word."""
    if not folder.is_dir():
        raise UserError(f"--config-dir: there is no folder {folder}.")
    for file in folder.rglob("*.yaml"):
        if (CONF / file.relative_to(folder)).exists():
            raise UserError(f"{file} has the name of a built-in config. Rename it.")


def _demo_or(demo: object, otherwise: object, *, _root_: dict) -> object:
    """`${demo_or:A,B}` is A on the generated pictures, and B on a dataset."""
    return demo if _root_["data"]["path"] is None and _root_["data"]["name"] is None else otherwise
