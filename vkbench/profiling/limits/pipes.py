"""The limits that Mali's counters show. Each of its pipes does several kinds of work."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from vkbench.profiling.limits.arithmetic import FEWER
from vkbench.profiling.limits.limit import Limit

EXPLAINED_SHARE = 0.5  # of a pipe's time, for one kind of counted work to be named in its place
DOMINANT_SHARE = 0.75  # from here, one unit's work is named in place of the mix of them all
# By counter: its limit, and the counted ones that run on that pipe.
_PIPES = {
    "special_percent": (
        Limit("special", "the special-function units", 0, advice="Call them less often."),
        ("special",),
    ),
    "arithmetic_percent": (
        Limit("compute", "the arithmetic units", 0, advice=FEWER),
        ("compute", "divergence", "matrix"),
    ),
    "load_store_percent": (
        Limit("memory", "the load/store units", 0, advice="Use fewer and wider accesses."),
        ("memory", "uncoalesced", "shared", "atomics"),
    ),
    "texture_percent": (
        Limit("memory", "the texture units", 0, advice="Take fewer samples, or narrower formats."),
        (),
    ),
}


def pipe_limits(counters: Mapping[str, float], counted: Sequence[Limit]) -> Iterator[Limit]:
    # Arithmetic includes the special functions, and where it is no busier it is only those.
    is_special = counters.get("arithmetic_percent", 0) <= counters.get("special_percent", 0)
    for name, (pipe, bounds) in _PIPES.items():
        if name not in counters or (name == "arithmetic_percent" and is_special):
            continue
        share = counters[name] / 100
        kinds = [
            each
            for each in counted
            if each.bound in bounds
            and each.level in (None, "level 1")
            and (each.share or 0) >= EXPLAINED_SHARE * share
            and not each.passes_roof
        ]
        sure = [it for it in kinds if it.firm and (it.share or 0) >= DOMINANT_SHARE * share]
        chief = max(sure or kinds, key=lambda each: each.share or 0, default=pipe)
        yield replace(chief, share=share, firm=True)
