"""One shader and the arguments of `profile`, as a plan for each value of a sweep."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from vkbench.device.texels import FORMATS
from vkbench.kernels import arguments
from vkbench.kernels.source import ShaderFile
from vkbench.kernels.spirv.layout import ADDRESS, Scalar
from vkbench.kernels.spirv.reflection import reflect, spec_constants
from vkbench.kernels.spirv.slots import Slot
from vkbench.model.errors import UsageError
from vkbench.profiling.case import Buffer, Case, Fill, Image, Launch
from vkbench.profiling.plan import Plan, Shaders, plan_case

_EXTENT = re.compile(r"(\d{1,9}(?:x\d{1,9}){0,2})(?::(?!zeros)(\w+))?(:zeros)?")


def make_plans(
    shader: ShaderFile,
    *,
    workgroups: int | Sequence[int] | None,
    threads: int | Sequence[int] | None,
    buffers: Sequence[Any],
    push: Any,
    spec: Mapping[Any, Any],
    subgroup_size: int | None = None,
) -> list[Plan]:
    if (workgroups is None) == (threads is None):
        raise UsageError("give the grid as either --workgroups or --threads")
    flag, counts = ("--workgroups", workgroups) if threads is None else ("--threads", threads)
    arguments.parse_grid(counts, flag)
    constants = spec_constants(shader.module, {})
    swept, choices = arguments.spec_choices(spec, constants)
    interface = reflect(shader.module, choices[0].words)
    bindings = dict(_by_place(buffers, interface.slots))
    given = list(zip(arguments.in_order(push, interface.push, Buffer), interface.push, strict=True))
    halves = {
        at + 1
        for at, (it, to) in enumerate(given)
        if isinstance(it, Buffer) and to.type == "uint32"
    }
    values = [_pushed(*pair) for at, pair in enumerate(given) if at not in halves]
    plans = []
    for choice in choices:
        chosen = [replace(it, word=choice.words.get(it.number, it.word)) for it in constants]
        launch = Launch(
            shader,
            workgroups,
            threads=threads,
            bindings=bindings,
            push=values,
            spec={it.number: arguments.constant_value(it) for it in chosen if it.is_settable},
            subgroup_size=subgroup_size,
        )
        plan = plan_case(Case([launch]), Shaders())
        if swept is not None and choice.swept is not None:
            plan = replace(plan, swept=(swept, choice.swept))
        plans.append(plan)
    return plans


def _by_place(buffers: Sequence[Any], slots: Sequence[Slot]) -> Iterator[tuple[Any, list[Buffer]]]:
    """One argument for each binding in rising order, and for each element of an array."""
    if not isinstance(buffers, list | tuple):
        raise UsageError("buffers takes a list, with an array, file or size for each binding")
    slots = [slot for slot in slots if slot.kind != "sampler"]
    counts = [slot.count or 1 for slot in slots]
    if open_arrays := [at for at, slot in enumerate(slots) if slot.count is None]:
        counts[open_arrays[0]] += max(0, len(buffers) - sum(counts))
    if len(buffers) != sum(counts):
        named = [f"{slot}{f' x {n}' * (n > 1)}" for slot, n in zip(slots, counts, strict=True)]
        wanted = f"{sum(counts)}: {', '.join(named)}" if slots else "none"
        raise UsageError(f"--buffers has {len(buffers)}, and the shader takes {wanted}")
    rest = iter(buffers)
    for slot, count in zip(slots, counts, strict=True):
        try:
            yield (slot.set, slot.binding), [_resource(next(rest), slot) for _ in range(count)]
        except UsageError as error:
            raise UsageError(f"{slot}: {error}") from None


def _resource(argument: Any, slot: Slot) -> Buffer:
    if isinstance(argument, Buffer):
        return argument
    if not slot.shape:
        return Buffer(argument, fill="random")
    if not isinstance(argument, str | int) or str(argument).casefold().endswith(".npy"):
        return Image(argument)
    if not (extent := _EXTENT.fullmatch(str(argument))):
        raise UsageError(f"an image takes a .npy file or a size as 640x480:rgba16f, not {argument}")
    sides, name, zeros = extent.groups()
    name = name or slot.format or None
    channels = FORMATS[name].channels if name in FORMATS else 4
    fill: Fill = "zeros" if zeros else "random"
    return Image((*map(int, reversed(sides.split("x"))), channels), name, fill=fill)


def _pushed(value: Any, scalar: Scalar) -> Any:
    """What is given for an address is the buffer that it points to."""
    if scalar.type != ADDRESS or isinstance(value, Buffer):
        return value
    try:
        return Buffer(value, fill="random")
    except UsageError as error:
        raise UsageError(f"the push constant {scalar.name} is an address: {error}") from None
