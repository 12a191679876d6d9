"""Every aspect, in an order that puts each after those it needs."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from importlib import import_module

from vkbench.model.errors import UsageError
from vkbench.probe import Aspect

Catalog = Mapping[str, Aspect]

_MODULES = (
    "warp_tickets",
    "warp_timing",
    "core_count",
    "alu_count",
    "occupancy",
    "reg_count",
    "gflops",
    "instructions",
    "vec_width",
    "hierarchy",
    "buffer_line",
    "image_line",
    "banks",
    "bandwidth",
    "texture_rate",
    "transfer",
    "dispatch_latency",
    "dispatch_chain",
    "memory_types",
    "access_patterns",
    "latency_hiding",
    "shared_capacity",
    "divergence",
    "roofline",
    "atomics",
    "matrix",  # last, since its load leaves a clock raised for many seconds
    "sustain",  # and this one a GPU hot
)

ASPECTS: dict[str, Aspect] = {
    aspect.name: aspect
    for module in _MODULES
    for aspect in import_module(f"vkbench.aspects.{module}").ASPECTS
}

STANDARD = tuple(name for name, aspect in ASPECTS.items() if not aspect.on_request)  # in `--all`
# Users' files may have taken these names before vkbench did, so a loaded aspect replaces them.
YIELDING = (
    *("DispatchChain", "MemoryTypes", "AccessPatterns", "LatencyHiding", "SharedCapacity"),
    *("Divergence", "Sustain"),
)


def find_aspect(name: str, catalog: Catalog = ASPECTS) -> Aspect:
    """By name, in any letter case."""
    known = {key.casefold(): aspect for key, aspect in catalog.items()}
    if name.casefold() in known:
        return known[name.casefold()]
    close = get_close_matches(name.casefold(), known, n=1)
    hint = f"did you mean {known[close[0]].name}?" if close else "see `vkbench arch --list`"
    raise UsageError(f"there is no aspect {name!r}; {hint}")


def with_prerequisites(names: Iterable[str], catalog: Catalog = ASPECTS) -> list[Aspect]:
    wanted = {find_aspect(name, catalog).name for name in names}
    for aspect in reversed([*catalog.values()]):
        if aspect.name in wanted:
            wanted.update(aspect.needs)
    return [aspect for aspect in catalog.values() if aspect.name in wanted]
