"""Binds a command line through Fire, without running anything.

Fire would run a command before it noticed a misspelt flag, misread `-w46` and `--all NAME`, and
keep only the last of a repeated flag. So it is given one spelling, `--name=value`, and a recorder.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from functools import partial
from inspect import Parameter, Signature
from itertools import takewhile
from typing import Any

from vkbench.cli.options import Command, Option
from vkbench.cli.values import convert
from vkbench.model.errors import UsageError
from vkbench.model.target import Target

# Starts each word that Fire is handed, so that it takes none for syntax. No argument can hold it.
_MARK = "\0"
_FLAG = re.compile(r"--.|-[A-Za-z]")


def asks_for_help(words: Sequence[str]) -> bool:
    return any(word in ("-h", "--help") for word in takewhile(lambda word: word != "--", words))


def suggestion(word: str, known: Iterable[str]) -> str | None:
    known = list(known)
    close = [name for name in known if len(word) > 3 and name.startswith(word)]
    close = close or get_close_matches(word.casefold(), known, n=1, cutoff=0.7)
    return f"did you mean {close[0]}?" if close else None


def bind(command: Command, words: Sequence[str]) -> Callable[[], int]:
    """The command with all of its arguments checked and converted, ready to call."""
    import fire

    operands, flags = _sort_words(command, words)
    _require_complete(command, operands, flags)
    calls: list[Callable[[], int]] = []

    def recorder(*args: Any, **given: Any) -> None:
        if names := [option.name for option in command.options if option.of_target]:
            given["target"] = Target(**{name: given.pop(name) for name in names if name in given})
        calls.append(partial(command.function, *args, **given))

    signature = Signature([option.parameter for option in command.options])
    recorder.__dict__["__signature__"] = signature
    for option in command.options:
        named = [] if option.parameter.kind is Parameter.VAR_POSITIONAL else [option.name]
        fire.decorators.SetParseFn(partial(_parse, option), *named)(recorder)
    spelt = [f"--{name}={''.join(_MARK + word for word in flags[name])}" for name in flags]
    fire.Fire(recorder, [*(_MARK + word for word in operands), *spelt], command.name)
    return calls[0]


def _parse(option: Option, marked: str) -> Any:
    words = marked.split(_MARK)[1:]
    return convert(words, option.parameter.annotation, option.label) if words else True


def _sort_words(command: Command, words: Sequence[str]) -> tuple[list[str], dict[str, list[str]]]:
    """The operands, and each flag's values. A flag that stands alone has none."""
    operands: list[str] = []
    flags: dict[str, list[str]] = defaultdict(list)
    rest = deque(words)
    while rest:
        word = rest.popleft()
        if word == "--":
            return [*operands, *[word] * command.passes_on, *rest], flags
        if not _FLAG.match(word) or (command.passes_on and not _is_own_flag(command, word)):
            operands.append(word)
            continue
        option, value = _find_flag(command, word)
        if value is None and not option.is_switch:
            follows = bool(rest) and rest[0] != "--" and not _FLAG.match(rest[0])
            if follows and not (option.value_is_optional and command.is_operand(rest[0])):
                value = rest.popleft()
            elif not option.value_is_optional:
                raise UsageError(f"{option.label} needs a value")
        values = [] if value is None else [value]
        if option.repeats or option.name not in flags:
            flags[option.name] += values
        elif flags[option.name] != values:
            raise UsageError(f"{option.label} is given twice, with different values")
    return operands, flags


def _is_own_flag(command: Command, word: str) -> bool:
    try:
        _find_flag(command, word)
    except UsageError:
        return False
    return True


def _find_flag(command: Command, word: str) -> tuple[Option, str | None]:
    """The option that a word names, and the value that is attached to it."""
    flags = {option.label: option for option in command.options if not option.is_operand}
    shorts = {option.short: option for option in flags.values() if option.short}
    spelling, equals, value = word.partition("=")
    label = "--" + spelling.lstrip("-").replace("_", "-")
    if option := flags.get(label) or shorts.get(label[2:]):
        return option, value if equals else None
    opposite = flags.get("--" + label.removeprefix("--no").lstrip("-"))
    if opposite and opposite.is_switch and not equals:
        return opposite, "false"
    if (option := shorts.get(word[1])) and not option.is_switch:
        return option, word[2:]
    hint = suggestion(label, flags) or f"see `vkbench {command.name} --help`"
    raise UsageError(f"{command.name} has no flag {spelling}; {hint}")


def _require_complete(command: Command, operands: Sequence[str], flags: Iterable[str]) -> None:
    """Fire would say these things too, but over several lines and in its own terms."""
    places = [option for option in command.options if option.is_operand]
    open_ended = any(place.parameter.kind is Parameter.VAR_POSITIONAL for place in places)
    see = f"see `vkbench {command.name} --help`"
    if len(operands) > len(places) and not open_ended:
        raise UsageError(f"{command.name} did not expect {operands[len(places)]!r}; {see}")
    given = {*flags, *(place.name for place in places[: len(operands)])}
    for option in command.options:
        kind, default = option.parameter.kind, option.parameter.default
        required = default is Parameter.empty and kind is not Parameter.VAR_POSITIONAL
        if required and option.name not in given:
            raise UsageError(f"{command.name} needs {option.label}; {see}")
