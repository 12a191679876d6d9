"""A shader's descriptor bindings: buffers, images, texel buffers and samplers."""

from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from vkbench.kernels.spirv.codes import Decoration, Op, Storage
from vkbench.kernels.spirv.layout import Layout, Scalar, stored_as
from vkbench.kernels.spirv.module import Module
from vkbench.kernels.spirv.usage import Usage
from vkbench.model.errors import UnsupportedError, UsageError

# The worker protocol's limits.
MAX_BINDINGS = 64
MAX_BINDING_NUMBER = 1023
MAX_SETS = 8
MAX_FIELDS = 4096  # of a block whose layout is kept for its random data
_DESCRIPTORS = (Storage.UNIFORM_CONSTANT, Storage.UNIFORM, Storage.STORAGE_BUFFER)
_SHAPES = {0: "1d", 1: "2d", 2: "3d", 5: "texels"}  # by OpTypeImage's Dim
_STORAGE_IMAGE = 2  # as its Sampled
# By its Image Format; those with a dash are packed, which no worker makes.
_FORMAT_NAMES = """rgba32f rgba16f r32f rgba8 rgba8_snorm rg32f rg16f - r16f rgba16 - rg16 rg8 r16
    r8 rgba16_snorm rg16_snorm rg8_snorm r16_snorm r8_snorm rgba32i rgba16i rgba8i r32i rg32i rg16i
    rg8i r16i r8i rgba32ui rgba16ui rgba8ui r32ui - rg32ui rg16ui rg8ui r16ui r8ui - -"""
_FORMATS = ["", *_FORMAT_NAMES.split()]


@dataclass(frozen=True)
class Slot:
    binding: int
    name: str
    kind: str  # as the worker protocol names it, or "address" for a push constant
    element: str | None  # the type of all its scalars; None if they differ
    fixed_bytes: int = 0  # before its open array, or all of it
    stride_bytes: int = 0  # of its open array; 0 without one
    packed_bytes: int = 0  # one element of that array, less padding
    reads: bool = False
    writes: bool = False
    used: bool = True
    set: int = 0
    count: int | None = 1  # of an array of descriptors; None if the shader leaves it open
    shape: str = ""  # of an image
    format: str = ""  # of an image or texels, where the shader declares one
    aliases: tuple[str, ...] = ()  # its other names
    # Where types are mixed: the scalars of the fixed part and of the open array's first element.
    fields: tuple[Scalar, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        if self.kind == "address":
            return f"the push constant {self.name}"
        place = f"set {self.set}, " * bool(self.set) + f"binding {self.binding}"
        return f"{place} ({self.name})" if self.name else place

    @property
    def is_texels(self) -> bool:
        return self.kind.endswith("texels")


def find_slots(module: Module, layout: Layout, usage: Usage) -> tuple[Slot, ...]:
    """By set and binding. Of those that the code never uses, only buffers are listed."""
    views: dict[tuple[int, int], list[Slot]] = {}
    for variable, (_, storage) in module.variables.items():
        is_idle = storage == Storage.UNIFORM_CONSTANT and variable not in usage.used
        if storage in _DESCRIPTORS and not is_idle:
            slot = _slot(module, layout, usage, variable)
            views.setdefault((slot.set, slot.binding), []).append(slot)
    slots = tuple(_merge(views[place]) for place in sorted(views))
    if sum(each.count or 1 for each in slots) > MAX_BINDINGS or any(
        each.binding > MAX_BINDING_NUMBER or each.set >= MAX_SETS for each in slots
    ):
        raise UnsupportedError(
            f"vkbench binds at most {MAX_BINDINGS} resources, numbered up to {MAX_BINDING_NUMBER}, "
            f"in {MAX_SETS} sets"
        )
    return slots


def _slot(module: Module, layout: Layout, usage: Usage, variable: int) -> Slot:
    (type_id, storage), count = module.variables[variable], 1
    if module.types[type_id].op in (Op.TYPE_ARRAY, Op.TYPE_RUNTIME_ARRAY):
        count, type_id = layout.length(type_id), module.types[type_id].words[0]

    def allows(barred: Decoration) -> bool:
        on_members = layout.all_members(type_id, barred)
        return module.decoration(variable, barred) is None and not on_members

    slot = Slot(
        module.decorations[variable, None][Decoration.BINDING],
        module.name(variable),
        "sampler",
        None,
        reads=variable in usage.read and allows(Decoration.NON_READABLE),
        writes=variable in usage.written and allows(Decoration.NON_WRITABLE),
        used=variable in usage.used,
        set=module.decoration(variable, Decoration.DESCRIPTOR_SET) or 0,
        count=count or None,
    )
    if storage != Storage.UNIFORM_CONSTANT:
        slot = _as_buffer(slot, module, layout, type_id, storage)
    elif module.types[type_id].op != Op.TYPE_SAMPLER:
        slot = _as_image(slot, module, layout, type_id)
    return slot if slot.kind.startswith("storage") else replace(slot, writes=False)


def _as_buffer(slot: Slot, module: Module, layout: Layout, block: int, storage: int) -> Slot:
    old_style = module.decoration(block, Decoration.BUFFER_BLOCK) is not None
    members, types = module.types[block].words, layout.scalar_types(block)
    only_member = module.name(block, 0) if len(members) == 1 else ""
    name, *aliases = [*filter(None, (slot.name, only_member, module.name(block)))] or [""]
    fixed_bytes, (stride_bytes, packed_bytes) = layout.extent_bytes(block), layout.open_array(block)
    scalars = layout.scalars(block) if len(types) > 1 else iter(())
    fields = [*islice(scalars, MAX_FIELDS)]
    if stride_bytes and len(types) > 1:
        element = module.types[members[-1]].words[0]
        last = block, len(members) - 1
        fields += islice(layout.scalars(element, "", fixed_bytes, last), MAX_FIELDS)
    return replace(
        slot,
        name=name,
        aliases=tuple(aliases),
        kind="storage" if storage == Storage.STORAGE_BUFFER or old_style else "uniform",
        element=types.pop() if len(types) == 1 else None,
        fixed_bytes=fixed_bytes,
        stride_bytes=stride_bytes,
        packed_bytes=packed_bytes,
        fields=tuple(fields),
    )


def _as_image(slot: Slot, module: Module, layout: Layout, type_id: int) -> Slot:
    image = module.types[type_id]
    if is_combined := image.op == Op.TYPE_SAMPLED_IMAGE:
        image = module.types[image.words[0]]
    scalar, dimensions, _, layered, multisampled, sampled, texels, *_ = image.words
    if dimensions not in _SHAPES or multisampled or _FORMATS[texels] == "-":
        raise UnsupportedError(
            f"{slot} is a cube, multisampled or of a packed format; vkbench makes no such image"
        )
    shape, stores = _SHAPES[dimensions] + "-array" * layered, sampled == _STORAGE_IMAGE
    kind = "storage-image" if stores else "image" if is_combined else "sampled-image"
    if shape == "texels":
        kind, shape = "storage-texels" if stores else "uniform-texels", ""
    element = layout.scalar_type(scalar)
    return replace(slot, kind=kind, element=element, shape=shape, format=_FORMATS[texels])


def _merge(views: list[Slot]) -> Slot:
    """Several declarations of one binding are views of one resource."""
    names = [name for each in views for name in (each.name, *each.aliases)]
    used = [each for each in views if each.used] or views
    first = used[0]
    if {each.kind for each in used} == {"sampled-image", "sampler"}:  # HLSL's way to combine them
        return replace(min(used, key=lambda each: each.kind), kind="image")
    if other := next((each for each in used if each.kind != first.kind), None):
        raise UsageError(f"{first} is declared both as {first.kind} and as {other.kind}")
    # A narrow float's random bits are finite in a wide float too, so that view shapes the data.
    first = min(used, key=_narrowest_float)
    is_uniform = len({each.element for each in used}) == 1
    end = first.fixed_bytes + first.stride_bytes
    width = np.dtype(stored_as(first.element or "uint8")).itemsize
    plain = (Scalar("", first.element or "", at) for at in range(0, end, width))
    return replace(
        first,
        name=used[0].name,
        element=first.element if is_uniform else None,
        fields=first.fields or (() if is_uniform else tuple(islice(plain, MAX_FIELDS))),
        fixed_bytes=max(each.fixed_bytes for each in used),
        reads=any(each.reads for each in used),
        writes=any(each.writes for each in used),
        aliases=tuple(name for name in dict.fromkeys(names) if name != used[0].name),
    )


def _narrowest_float(slot: Slot) -> int:
    order = ["float8_e4m3", "float8_e5m2", "float16", "bfloat16", "float32", "float64"]
    types = {slot.element, *(each.type for each in slot.fields)}
    return next((at for at, name in enumerate(order) if name in types), len(order))
