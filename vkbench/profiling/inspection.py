"""What a shader needs to be run, for a person to read, and as a case file to start from."""

import keyword
import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

from vkbench.device.texels import FORMATS
from vkbench.kernels.arguments import constant_value
from vkbench.kernels.glsl import Compilation
from vkbench.kernels.spirv.layout import ADDRESS, Scalar
from vkbench.kernels.spirv.reflection import Interface, SpecConstant
from vkbench.kernels.spirv.slots import Slot
from vkbench.model.json_values import json_ready
from vkbench.model.units import format_bytes
from vkbench.model.views import Viewed, counted
from vkbench.reporting.text import printable
from vkbench.version import VERSION

FORMAT = 1
# The grids of a first case, by their number of axes. Each has as many threads.
_GRIDS = {1: (16384,), 2: (128, 128), 3: (32, 32, 16)}
_SIDES = {1: (32, 64, 128, 256), 2: (4, 8, 16), 3: (2, 4, 8)}  # of workgroups to try
_KINDS = {
    "storage": "storage buffer",
    "uniform": "uniform buffer",
    "image": "image with sampler",
    "sampled-image": "sampled image",
    "storage-image": "storage image",
    "uniform-texels": "uniform texel buffer",
    "storage-texels": "storage texel buffer",
}


@dataclass(frozen=True, repr=False)
class Inspection(Viewed):
    shader: str  # its path, as given
    spirv_version: str
    compilation: Compilation
    interface: Interface

    _COLUMNS = ("group", "name", "detail")

    def _headline(self) -> str:
        return f"{self.shader}: {counted(len(self.interface.slots), 'binding')}"

    def _rows(self) -> Iterator[dict[str, Any]]:
        found = self.interface
        rows = [("Workgroup", "", " x ".join(map(str, found.workgroup_size)))]
        rows += [("Shared", "", format_bytes(found.shared_bytes))] * bool(found.shared_bytes)
        rows += [("Bindings", str(slot), _described(slot)) for slot in found.slots]
        rows += [("Push", it.name, f"{it.type} at byte {it.offset}") for it in found.push]
        rows += [
            ("Constants", it.label, f"id {it.number}, {it.type}, {_value(it)}")
            for it in found.constants
        ]
        rows += [("Features", "", name) for name in found.features]
        return (dict(zip(self._COLUMNS, row, strict=True)) for row in rows)

    def listing(self) -> Iterator[str]:
        yield f"{self.shader}: SPIR-V {self.spirv_version}"
        last = None
        for group, name, detail in map(dict.values, self._rows()):
            yield f"{'' if group == last else group:11}{name}{': ' * bool(name)}{detail}"
            last = group

    @property
    def case_file(self) -> str:
        """It starts with the listing, as comments."""
        comments = (f"# {' '.join(printable(line).splitlines())}" for line in self.listing())
        return "\n".join([*comments, "", *_source(self), ""])

    def to_json(self) -> dict[str, Any]:
        found = self.interface
        hidden = ("fields", "aliases", "packed_bytes")
        data = {
            "shader": self.shader,
            "spirv_version": self.spirv_version,
            "workgroup_size": found.workgroup_size,
            "shared_bytes": found.shared_bytes,
            "bindings": [
                {key: value for key, value in vars(slot).items() if key not in hidden}
                for slot in found.slots
            ],
            "push": [
                {key: asdict(it)[key] for key in ("name", "type", "offset")} for it in found.push
            ],
            "constants": [
                {"id": it.number, "name": it.label, "type": it.type, "value": _value(it)}
                for it in found.constants
            ],
            "features": found.features,
            "case_file": self.case_file,
        }
        return {"format": FORMAT, "vkbench": VERSION, **json_ready(data)}


def _value(constant: SpecConstant) -> Any:
    return constant_value(constant) if constant.is_settable else "which vkbench cannot set"


def _described(slot: Slot) -> str:
    parts = [" ".join(filter(None, (slot.shape, _KINDS.get(slot.kind, slot.kind))))]
    if slot.kind == "sampler":
        return parts[0]
    parts += [f"an array of {slot.count or 'any length'}"] * (slot.count != 1)
    parts += [slot.format or slot.element or "mixed types"]
    sizes = [f"{slot.fixed_bytes:,} bytes"] * bool(slot.fixed_bytes)
    sizes += [f"{slot.stride_bytes:,} bytes an element"] * bool(slot.stride_bytes)
    uses = ["read"] * slot.reads + ["written"] * slot.writes
    return ", ".join(filter(None, [*parts, " and ".join(sizes), " and ".join(uses) or "not read"]))


def _axes(found: Interface) -> int:
    """Those along which the workgroup, or an image, has more than one element."""
    sized = {name[-1] for it in found.constants for name in it.names if "local_size_" in name}
    sides = zip("xyz", found.workgroup_size, strict=True)
    used = [at for at, (axis, side) in enumerate(sides, 1) if side > 1 or axis in sized]
    return max(
        [1, *used, *(int(it.shape[0]) + ("-" in it.shape) for it in found.slots if it.shape)]
    )


def _source(inspection: Inspection) -> Iterator[str]:
    found, how = inspection.interface, inspection.compilation
    axes = _axes(found)
    space, defaults, spec = {}, {}, dict[int, str]()
    for each in found.constants:
        if each.is_settable and math.isfinite(default := constant_value(each)):
            name = _parameter(each, taken=spec.values())
            is_side = any(it.startswith("local_size_") for it in each.names)
            defaults[name] = _SIDES[axes][1] if is_side and default == 1 else default
            space[name] = sorted({defaults[name], *_SIDES[axes] * is_side})
            spec[each.number] = name
    yield "import vkbench"
    yield ""
    yield "# For `vkbench tune`: the values to try for each parameter of case()."
    yield from ["SPACE = {", *(f"    {name!r}: {its}," for name, its in space.items()), "}"]
    yield from ["", ""]
    yield f"def case({', '.join(f'{name}={value}' for name, value in defaults.items())}):"
    yield "    # Sizes, the grid and push constants are guesses. A Buffer takes a numpy array too."
    yield "    launch = vkbench.Launch("
    yield f"        {inspection.shader!r},"
    yield f"        threads={_GRIDS[axes]},"
    yield "        bindings={"
    for slot in found.slots:
        if slot.used and slot.kind != "sampler":
            key, one = (slot.set, slot.binding) if slot.set else slot.binding, _resource(slot, axes)
            given = one if slot.count == 1 else f"[{one} for _ in range({slot.count or 1})]"
            yield f"            {key}: {given},{f'  # {ascii(slot.name)[1:-1]}' * bool(slot.name)}"
    yield "        },"
    if found.push:
        pushed = (f"            {it.name!r}: {_pushed(it)}," for it in found.push)
        yield from ["        push={", *pushed, "        },"]
    if spec:
        yield f"        spec={{{', '.join(f'{number}: {name}' for number, name in spec.items())}}},"
    macros = (each.partition("=") for each in how.defines)
    options = {
        "defines": {name: value if equals else None for name, equals, value in macros},
        "includes": list(map(str, how.includes)),
        "entry": how.entry,
    }
    yield from (f"        {name}={value!r}," for name, value in options.items() if value)
    yield "    )"
    yield "    # Add expect={buffer: array}, or outputs are held against those of the defaults."
    yield "    return vkbench.Case([launch])"


def _parameter(constant: SpecConstant, taken: Iterable[str]) -> str:
    name = constant.label
    is_fit = (
        name.isidentifier() and not keyword.iskeyword(name) and name not in ("vkbench", "range")
    )
    return name if is_fit and name not in taken else f"constant_{constant.number}"


def _resource(slot: Slot, axes: int) -> str:
    count = math.prod(_GRIDS[axes])
    if slot.shape or slot.is_texels:
        suffix = {"int32": "i", "uint32": "ui"}.get(slot.element or "", "f")
        name = slot.format or f"rgba32{suffix}"
        own = int(slot.shape[0]) + ("-" in slot.shape) if slot.shape else 1
        sides = _GRIDS[axes][:own][::-1]
        sides = (min(sides[0], 4096),) if own == 1 else sides  # every device allows so many
        return f"vkbench.Image({(*sides, FORMATS[name].channels)}, {name!r})"
    size_bytes = slot.fixed_bytes + count * slot.stride_bytes
    # A block with no open array holds parameters, and random ones could make a loop endless.
    fill = "" if slot.stride_bytes else ", fill='zeros'"
    if slot.stride_bytes and slot.reads and slot.writes and "float" in (slot.element or ""):
        fill = ", fill='random'"  # from zeros, a wrong candidate often leaves zeros too
    return f"vkbench.Buffer({size_bytes}{fill})"


def _pushed(scalar: Scalar) -> str:
    if scalar.type == ADDRESS:
        return f"vkbench.Buffer({16 * math.prod(_GRIDS[1])})"
    return "1.0" if scalar.type in ("float16", "float32", "float64") else "1"
