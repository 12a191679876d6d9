"""The text of --help. Fire's own goes through a pager to stderr, and knows no short flags."""

import textwrap
from collections.abc import Mapping, Sequence
from inspect import Parameter
from pathlib import Path
from typing import Literal, get_args, get_origin

from vkbench.cli.options import Command, Option

WIDTH = 80
MEANING_COLUMN = 28
_VALUE_NAMES = {
    "android": "SERIAL",
    "budget": "SECONDS",
    "clear": "NAME",
    "config": "FILE",
    "device": "N|NAME",
    "hosts": "FILE",
    "out": "DIR",
    "scheduler": "ADDRESS",
    "ssh": "HOST",
    "trace": "FILE",
    "units": "SIZE,TIME",
}


def overview(commands: Mapping[str, str]) -> str:
    rows = "\n".join(f"  {name:<9}{summary}" for name, summary in commands.items())
    return (
        "Usage: vkbench COMMAND [FLAGS]\n\nGPU microbenchmarks on Vulkan.\n\n"
        f"Commands:\n{rows}\n\n"
        "`vkbench COMMAND --help` shows its flags, and `vkbench --version` the version."
    )


def command_help(command: Command) -> str:
    operands = [option for option in command.options if option.is_operand]
    flags = [option for option in command.options if not option.is_operand]
    usage = " ".join(["Usage: vkbench", command.name, *map(_operand, operands), "[FLAGS]"])
    parts = [
        usage,
        *map(_paragraph, command.description.split("\n\n")),
        _section("Arguments", operands),
        _section("Flags", [option for option in flags if not option.of_target]),
        _section("Where to measure", [option for option in flags if option.of_target]),
    ]
    return "\n\n".join(part for part in parts if part)


def _paragraph(text: str) -> str:
    """Indented lines are examples, and keep their shape."""
    indented = any(line.startswith(" ") for line in text.splitlines())
    return text if indented else textwrap.fill(text, WIDTH, break_on_hyphens=False)


def _operand(option: Option) -> str:
    if option.parameter.kind is Parameter.VAR_POSITIONAL:
        return f"[{option.label}...]"
    return option.label if option.parameter.default is Parameter.empty else f"[{option.label}]"


def _section(title: str, options: Sequence[Option]) -> str:
    return "\n".join([f"{title}:", *map(_entry, options)]) if options else ""


def _entry(option: Option) -> str:
    head = f"  {option.label}"
    if not option.is_operand:
        short = f"-{option.short}, " if option.short else "    "
        head = f"  {short}{option.label} {_value_name(option)}".rstrip()
    margin = " " * MEANING_COLUMN
    text = f"{option.meaning} {_default(option)}".strip()
    body = textwrap.fill(
        text, WIDTH, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False
    )
    fits = len(head) + 2 <= MEANING_COLUMN
    return head + body[len(head) :] if fits or not body else f"{head}\n{body}"


def _value_name(option: Option) -> str:
    kind = option.kinds[0]
    if option.is_switch:
        return ""
    if get_origin(kind) is Literal:
        return "|".join(map(str, get_args(kind)))
    by_kind = {int: "N", float: "NUMBER", Path: "PATH", tuple: "A,B,..."}
    name = _VALUE_NAMES.get(option.name) or by_kind.get(get_origin(kind) or kind, "VALUE")
    return f"[{name}]" if option.value_is_optional else name


def _default(option: Option) -> str:
    value = option.parameter.default
    if value in (Parameter.empty, None, (), "") or isinstance(value, bool):
        return ""
    items = value if isinstance(value, tuple | list) else [value]
    shown = ",".join(f"{item:g}" if isinstance(item, float) else str(item) for item in items)
    return f"Default: {shown}." if shown else ""
