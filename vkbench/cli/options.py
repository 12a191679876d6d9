"""Reads a command's operands and flags from its signature and docstring."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import Parameter
from pathlib import Path
from types import ModuleType
from typing import Any, get_origin, get_type_hints

from vkbench.cli.values import alternatives
from vkbench.model.target import Target


@dataclass(frozen=True)
class Option:
    parameter: Parameter  # with its annotation resolved
    meaning: str
    short: str | None = None
    of_target: bool = False

    @property
    def name(self) -> str:
        return self.parameter.name

    @property
    def is_operand(self) -> bool:
        return self.parameter.kind is not Parameter.KEYWORD_ONLY

    @property
    def label(self) -> str:
        name = self.name.removesuffix("_")  # as a keyword such as `as` needs
        return name.upper() if self.is_operand else "--" + name.replace("_", "-")

    @property
    def kinds(self) -> tuple[Any, ...]:
        return alternatives(self.parameter.annotation)

    @property
    def is_switch(self) -> bool:
        return self.kinds == (bool,)

    @property
    def value_is_optional(self) -> bool:
        return bool in self.kinds and not self.is_switch

    @property
    def repeats(self) -> bool:
        return any(get_origin(kind) in (tuple, list) for kind in self.kinds)


@dataclass(frozen=True)
class Command:
    name: str
    function: Callable[..., int]
    description: str
    options: tuple[Option, ...]
    # Whether the word after a flag such as --android is the command's own, and not its value.
    is_operand: Callable[[str], bool]
    passes_on: bool = False  # flags that it lacks are operands, meant for another command


def describe(name: str, module: ModuleType) -> Command:
    """A parameter called `target` stands for all of Target's fields."""
    shorts = {flag: letter for letter, flag in getattr(module, "SHORT_FLAGS", {}).items()}
    description, options = _read(module.command, shorts, of_target=False)
    if any(option.name == "target" for option in options):
        options = [option for option in options if option.name != "target"]
        options += _read(Target, {"device": "d"}, of_target=True)[1]
    is_operand = getattr(module, "is_operand", _is_file)
    passes_on = getattr(module, "PASSES_ON", False)
    return Command(name, module.command, description, tuple(options), is_operand, passes_on)


def _is_file(word: str) -> bool:
    return Path(word).is_file()


def _read(
    function: Callable[..., Any], shorts: Mapping[str, str], of_target: bool
) -> tuple[str, list[Option]]:
    description, _, listed = (inspect.getdoc(function) or "").partition("\nArgs:\n")
    entries = re.findall(r"^ {4}\*?(\w+):(.*(?:\n {5}.*)*)", listed, re.MULTILINE)
    meanings = {name: " ".join(text.split()) for name, text in entries}
    hints = get_type_hints(function)
    return description.strip(), [
        Option(
            parameter.replace(annotation=hints[name]),
            meanings.get(name, ""),
            shorts.get(name),
            of_target,
        )
        for name, parameter in inspect.signature(function).parameters.items()
    ]
