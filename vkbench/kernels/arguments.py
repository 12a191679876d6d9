"""The user's grid, push constants and specialization constants, as the words a shader takes."""

import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from vkbench.kernels.spirv.layout import Scalar, stored_as
from vkbench.kernels.spirv.reflection import Interface, SpecConstant
from vkbench.model.errors import UsageError

MAX_COUNT = 1e30  # keeps every rate finite
MAX_SWEEP_VALUES = 32  # each costs a pipeline and its own rounds
Number = bool | int | float
Value = Number | str
Values = Value | Sequence[Value]
_TRUTHS = {"true": True, "false": False}


@dataclass(frozen=True)
class Choice:
    """One setting of the specialization constants."""

    words: Mapping[int, int]  # by constant_id
    swept: Number | None = None


def listed(values: Any) -> list[Any]:
    if isinstance(values, np.ndarray):
        return list(values.ravel().tolist())
    if isinstance(values, list | tuple | range):
        return [each for value in values for each in listed(value)]
    return [values]


def named(words: Sequence[str], flag: str) -> dict[str, list[str]]:
    """From the words of `--spec A=1,2,B=3`, in which a bare value continues the list before it."""
    groups: dict[str, list[str]] = {}
    for word in words:
        name, equals, value = (part.strip() for part in word.rpartition("="))
        if equals and name in groups:
            raise UsageError(f"{flag} names {name} twice")
        if equals:
            groups[name] = []
        elif not groups:
            raise UsageError(f"{flag} takes NAME=VALUE, not {word!r}")
        groups[next(reversed(groups))].append(value)
    return groups


def parse_grid(counts: Any, flag: str) -> tuple[int, int, int]:
    values = listed(counts)
    whole = all(isinstance(each, Integral) and not isinstance(each, bool) for each in values)
    if not (whole and 1 <= len(values) <= 3 and min(values) >= 1):
        shown = ",".join(map(repr, values[:4]))
        raise UsageError(f"{flag} takes one to three whole numbers of 1 or more, not {shown}")
    x, y, z = (*map(int, values), 1, 1)[:3]
    return x, y, z


def parse_amount(amount: Any, flag: str) -> float | None:
    if amount is not None and not (isinstance(amount, Real) and 0 <= float(amount) <= MAX_COUNT):
        raise UsageError(f"{flag} takes a count for one dispatch, 0 or more, not {amount!r}")
    return None if amount is None else float(amount)


def convert(value: Any, scalar_type: str, subject: str) -> Number:
    """A value that the shader's type holds; an integer must be exact."""
    try:
        number = _from_text(value) if isinstance(value, str) else value
        if not isinstance(number, int | float | np.integer | np.floating | np.bool_):
            raise ValueError(value)
        if stored_as(scalar_type).startswith("float"):
            if math.isfinite(number) and abs(float(number)) > float(np.finfo(scalar_type).max):
                raise ValueError(value)
            return float(number)
        if number != int(number):
            raise ValueError(value)
        if scalar_type == "bool":
            return (False, True)[(0, 1).index(int(number))]
        return int(np.array(int(number), stored_as(scalar_type)))  # refuses what is out of range
    except (ValueError, OverflowError):
        raise UsageError(f"{subject} has type {scalar_type}, which cannot hold {value!r}") from None


def _from_text(text: str) -> Number:
    if text.casefold() in _TRUTHS:
        return _TRUTHS[text.casefold()]
    try:
        return int(text, 16 if "x" in text.casefold() else 10)
    except ValueError:
        return float(text)


def _encode(number: Number, scalar_type: str) -> bytes:
    return np.array(number, stored_as(scalar_type)).tobytes()


def push_values(push: Values | Mapping[str, Values], scalars: Sequence[Scalar]) -> list[Number]:
    return [
        convert(value, scalar.type, f"the push constant {scalar.name}")
        for value, scalar in zip(in_order(push, scalars), scalars, strict=True)
    ]


def in_order(push: Any, scalars: Sequence[Scalar], wide: type | tuple[()] = ()) -> list[Any]:
    """A value for each scalar, given in the order of declaration or by name. One of the type
    `wide` has 64 bits, so where it meets a 32-bit scalar a 0 is put after it."""
    if isinstance(push, Mapping):
        return _by_name(push, scalars, wide)
    values = _spread(push, scalars, wide)
    if len(values) != len(scalars):
        raise UsageError(f"--push has {len(values)}, and the shader uses {_describe(scalars)}")
    return values


def _spread(given: Any, scalars: Sequence[Scalar], wide: type | tuple[()]) -> list[Any]:
    values: list[Any] = []
    for value in listed(given):
        is_half = len(values) < len(scalars) - 1 and scalars[len(values)].type == "uint32"
        values += [value, 0] if is_half and isinstance(value, wide) else [value]
    return values


def _describe(scalars: Sequence[Scalar]) -> str:
    if not scalars:
        return "no push constants"
    shown = ", ".join(f"{scalar.type} {scalar.name}" for scalar in scalars)
    return f"{len(scalars)} push constant{'s' * (len(scalars) > 1)}: {shown}"


def _by_name(
    push: Mapping[str, Values], scalars: Sequence[Scalar], wide: type | tuple[()]
) -> list[Any]:
    found: dict[Scalar, Any] = {}
    for name, given in push.items():
        parts = [each for each in scalars if f"{each.name}.".startswith((f"{name}.", f"{name}["))]
        if not parts:
            raise UsageError(f"--push names {name}, and the shader uses {_describe(scalars)}")
        if len(values := _spread(given, parts, wide)) != len(parts):
            raise UsageError(f"--push has {len(values)} for {name}, which takes {len(parts)}")
        found.update(zip(parts, values, strict=True))
    if missing := [scalar.name for scalar in scalars if scalar not in found]:
        raise UsageError(f"--push lacks a value for {', '.join(missing)}")
    return [found[scalar] for scalar in scalars]


def push_words(values: Sequence[Number], interface: Interface) -> tuple[int, ...]:
    block = bytearray(-(-interface.push_bytes // 4) * 4)
    for value, scalar in zip(values, interface.push, strict=True):
        encoded = _encode(value, scalar.type)
        block[scalar.offset : scalar.offset + len(encoded)] = encoded
    return struct.unpack(f"<{len(block) // 4}I", block)


def constant_value(constant: SpecConstant) -> Number:
    if constant.type == "bool":
        return bool(constant.word)
    value = np.array(constant.word, np.uint32).view(constant.type)
    return float(str(value)) if constant.type == "float32" else int(value)


def spec_choices(
    spec: Mapping[Any, Values], constants: Sequence[SpecConstant]
) -> tuple[str | None, list[Choice]]:
    """The name of the constant that is swept, if one is, and every setting to time."""
    if not isinstance(spec, Mapping):
        raise UsageError("spec takes a mapping from a constant's name or id to its value or values")
    given: dict[SpecConstant, list[Number]] = {}
    for key, values in spec.items():
        constant = _find(str(key), constants)
        subject = f"the specialization constant {constant.label}"
        if constant in given:
            raise UsageError(f"--spec sets {subject} twice")
        if isinstance(values, range):
            values = values[: MAX_SWEEP_VALUES + 1]  # noqa: PLW2901 - it may be endless
        numbers = [convert(value, constant.type, subject) for value in listed(values)]
        given[constant] = list(dict.fromkeys(numbers))
        if not 1 <= len(given[constant]) <= MAX_SWEEP_VALUES:
            raise UsageError(f"{subject} takes 1 to {MAX_SWEEP_VALUES} values")
    fixed = {constant.number: _word(values[0], constant) for constant, values in given.items()}
    match [constant for constant, values in given.items() if len(values) > 1]:
        case []:
            return None, [Choice(fixed)]
        case [swept] if all(map(math.isfinite, given[swept])):
            return swept.label, [
                Choice(fixed | {swept.number: _word(value, swept)}, value) for value in given[swept]
            ]
        case [swept]:
            raise UsageError(f"a sweep of {swept.label} takes only finite values")
        case several:
            names = " and ".join(constant.label for constant in several)
            raise UsageError(f"only one constant can be swept at a time, not {names}")


def _word(value: Number, constant: SpecConstant) -> int:
    return int.from_bytes(_encode(value, constant.type), "little")


def _find(key: str, constants: Sequence[SpecConstant]) -> SpecConstant:
    for constant in constants:
        if key in (*constant.names, str(constant.number)):
            if not constant.is_settable:
                problem = f"{constant.label} has type {constant.type}"
                raise UsageError(f"{problem}; --spec sets only bool and 32-bit constants")
            return constant
    known = ", ".join(f"{each.label} (id {each.number})" for each in constants) or "none"
    raise UsageError(f"the shader has no specialization constant {key}; it has {known}")
