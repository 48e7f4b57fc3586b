"""Parts by name: the built-in ones, and those that plugins add."""

import importlib
import inspect
import json
import pkgutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from yolofw.errors import UserError, explain, suggest
from yolofw.plugins import PLUGIN_PATH_VARIABLE, load_plugins

Factory = TypeVar("Factory", bound=Callable[..., Any])


@dataclass(frozen=True)
class Part:
    """A registered class or function. Its keyword-only parameters are the user's options."""

    kind: str
    name: str
    factory: Callable[..., Any]

    @property
    def provider(self) -> str:
        """`yolofw`, or the plugin's file. A notebook has only a module's name."""
        module = self.factory.__module__
        if module.startswith("yolofw."):
            return "yolofw"
        return getattr(sys.modules.get(module), "__file__", None) or module

    @property
    def description(self) -> str:
        return inspect.cleandoc(self.factory.__doc__ or "").partition("\n")[0]

    @property
    def defaults(self) -> dict[str, Any]:
        """Each option's default as plain data; an option that has none is left out."""
        return self._schema.model_construct().model_dump(mode="json", by_alias=True, warnings=False)

    @property
    def option_names(self) -> list[str]:
        return [str(field.alias) for field in self._schema.model_fields.values()]

    def complete(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Check `options`, and return them with the defaults filled in, as plain data."""
        return self._validate(options).model_dump(mode="json", by_alias=True)

    def build(self, *context: Any, **options: Any) -> Any:
        checked = (value for _, value in self._validate(options))
        return self.factory(*context, **dict(zip(self.option_names, checked, strict=True)))

    def _validate(self, options: Mapping[str, Any]) -> BaseModel:
        for option in options:
            if option not in self.option_names:
                hint = suggest(option, self.option_names)
                raise UserError(f"The {self.kind} '{self.name}' has no option '{option}'. {hint}")
        try:
            # By way of JSON, so that the command line, Python and weights files meet one rule.
            return self._schema.model_validate_json(json.dumps(dict(options)))
        except ValidationError as error:
            findings = explain(error, f"model.{self.kind}")
            raise UserError(f"Bad option for the {self.kind} '{self.name}'.\n{findings}") from None

    @cached_property
    def _schema(self) -> type[BaseModel]:
        fields: dict[str, Any] = {}
        for option in inspect.signature(self.factory, eval_str=True).parameters.values():
            if option.kind is option.KEYWORD_ONLY:
                hint = Any if option.annotation is option.empty else option.annotation
                default = ... if option.default is option.empty else option.default
                # Aliased, so that an option may be called `copy` or `json` as pydantic's own are.
                fields[f"option_{option.name}"] = hint, Field(default, alias=option.name)
        if "option_name" in fields:
            raise UserError(f"{self.provider}: an option cannot be called 'name'. Rename it.")
        rules = ConfigDict(strict=True, allow_inf_nan=False)
        return create_model(self.name, __config__=rules, **fields)


class Registry:
    """The parts of one kind. Built-in parts and plugins load at the first look-up."""

    def __init__(self, kind: str, package: str, *context: str) -> None:
        """`context` names what each part is built from: its positional parameters."""
        self.kind = kind
        self._context = context
        self._package = package
        self._parts: dict[str, Part] = {}

    def register(self, name: str) -> Callable[[Factory], Factory]:
        """A decorator that makes a class, or a function that builds one, available as `name`."""
        if not (isinstance(name, str) and name.isidentifier()):
            raise UserError(f'Give the {self.kind} a name of letters, digits and _: register("x").')

        def add(factory: Factory) -> Factory:
            part = Part(self.kind, name, factory)
            self._check_signature(part)
            if part.provider != "yolofw":
                _import_modules(self._package)  # so that a clash is laid at the plugin's door
            earlier = self._parts.get(name, part)
            # The same definition may run again: a notebook's cell, or a file that is also imported.
            if _origin(earlier) != _origin(part):
                raise UserError(
                    f"Two {self.kind} parts are named '{name}': one from {earlier.provider} and "
                    f"one from {part.provider}. Rename one."
                )
            self._parts[name] = part
            return factory

        return add

    def parts(self) -> dict[str, Part]:
        """Every part of this kind, by name."""
        _import_modules(self._package)
        load_plugins()
        return dict(sorted(self._parts.items()))

    def __getitem__(self, name: str) -> Part:
        parts = self.parts()
        if name not in parts:
            raise UserError(
                f"There is no {self.kind} named '{name}'. {suggest(name, parts)} "
                f"If a plugin provides it, install that or name its file in {PLUGIN_PATH_VARIABLE}."
            )
        return parts[name]

    def _check_signature(self, part: Part) -> None:
        signature = inspect.signature(part.factory)
        positional = [p for p in signature.parameters.values() if p.kind < p.KEYWORD_ONLY]
        if any(each.kind is each.VAR_POSITIONAL for each in positional):
            return
        # One with a default is meant as an option, and would be handed the context or nothing.
        if [each.default for each in positional] != [signature.empty] * len(self._context):
            wanted = ", ".join([*self._context, "*", "option=default"])
            raise UserError(
                f"The {self.kind} '{part.name}' must take ({wanted}), with any options after the *."
            )


def _origin(part: Part) -> tuple[str, str]:
    return part.provider, part.factory.__qualname__


@cache
def _import_modules(package: str) -> None:
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        importlib.import_module(f"{package}.{module.name}")


backbones = Registry("backbone", "yolofw.model.backbones", "task")
necks = Registry("neck", "yolofw.model.necks", "inputs")
heads = Registry("head", "yolofw.model.heads", "inputs", "task")
assigners = Registry("assigner", "yolofw.model.assigners", "head")
losses = Registry("loss", "yolofw.model.losses", "head")
converters = Registry("converter", "yolofw.data.converters")

MODEL_REGISTRIES = {each.kind: each for each in (backbones, necks, heads, assigners, losses)}
