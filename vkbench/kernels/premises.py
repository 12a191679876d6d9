"""What each kernel's machine code must show for its time to mean what its probe takes it to.

A proof shows that the result is right, but not how it was reached: a compiler may split an FMA,
emulate an instruction, spill, or send a load through another cache.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from vkbench.device.steps import Kernel
from vkbench.kernels import listings
from vkbench.kernels.chains import ARITHMETIC
from vkbench.kernels.listings import InstructionSet, Operation
from vkbench.kernels.ring import LOADS_PER_ITERATION
from vkbench.model.compiled import Compiled

BRANCH_PATHS = 32  # of branch.comp, none of which may be merged with another
FEWEST_REGISTERS = 24  # live values that a thread of any GPU can hold
# As RADV, ANV, Turnip and AMD's own driver name them. A spilled scalar register costs no memory.
_SPILLS = re.compile(
    r"spilled vgprs|spill(s| count)|stp count|scratch ?(mem|size).*", re.IGNORECASE
)


@dataclass(frozen=True)
class Premise:
    least: Mapping[Operation, int] = field(default_factory=dict)  # instructions, all in one loop
    straight: bool = False  # none of them is in a further loop
    may_spill: bool = False


def _arithmetic(variant: str, constants: Sequence[int]) -> Premise:
    _, chains, steps, operation = constants
    number, width = variant.split("x")
    in_step = chains * math.ceil(int(width) / (2 if number.endswith("16") else 1))
    if ARITHMETIC[operation] == "fma" and number in ("fp16", "fp32"):
        return Premise({"FMA": in_step * (steps - 1)})  # GCN splits the last step
    # The others are timed as the driver makes them. An adder with three inputs does two at once.
    return Premise({"arithmetic": in_step * steps // 2})


def _subgroup_chain(variant: str, constants: Sequence[int]) -> Premise:
    _, chains, steps = constants
    if variant == "shuffle":
        return Premise({"shuffle": chains * steps}, straight=True)
    return Premise({"arithmetic": chains})  # a sum is always made of other instructions


def _texels(variant: str, constants: Sequence[int]) -> Premise:
    holder, _, verb = variant.split("_")
    moves: dict[str, Operation] = {
        "buffer read": "load",
        "buffer write": "store",
        "image read": "image load",
        "image write": "image store",
    }
    return Premise({moves[f"{holder} {verb}"]: constants[1]})


_OWN_LOAD: dict[str, Operation] = {"image": "image load", "shared": "shared load"}
# A chase finds the sizes of one path's caches, so no other path will do.
_CHASED_LOAD: dict[str, Operation] = {
    **_OWN_LOAD,
    "buffer": "buffer load",
    "constant": "constant load",
}
# From a shader's variant and its specialization constants, of which c[0] is the workgroup's size.
PREMISES: dict[str, Callable[[str, Sequence[int]], Premise]] = {
    "access": lambda verb, c: Premise({"load" if verb == "read" else "store": c[1]}),
    "arithmetic": _arithmetic,
    "atomic": lambda _, c: Premise({"atomic": 1}),
    "barrier_chain": lambda _, c: Premise({"barrier": c[1], "shared load": c[1]}),
    "branch": lambda _, c: Premise({"FMA": BRANCH_PATHS * c[1]}),
    "busy": lambda _, c: Premise({"FMA": c[2] // c[1] * c[1]}),
    "chase": lambda path, c: Premise({_CHASED_LOAD[path]: LOADS_PER_ITERATION}),
    "functions": lambda _, c: Premise({"arithmetic": c[1] * c[2]}),
    "in_flight": lambda _, c: Premise({"load": c[1]}),
    "int8_dot": lambda _, c: Premise({"dot product": c[1] * c[2]}),
    "intensity": lambda _, c: Premise({"load": c[1], "FMA": 4 * c[1] * c[2]}),
    "link": lambda _, c: Premise(),
    "matrix": lambda _, c: Premise({"matrix product": c[1] * c[2] * c[3]}),
    "read": lambda source, c: Premise({_OWN_LOAD.get(source, "load"): c[1]}),
    "registers": lambda _, c: Premise({"arithmetic": c[1]}, may_spill=c[1] > FEWEST_REGISTERS),
    "shader_clock": lambda _, c: Premise(),  # any delay serves, and RDNA 4 makes a scalar one
    "shared_chase": lambda _, c: Premise({"shared load": LOADS_PER_ITERATION}),
    "shared_use": lambda _, c: Premise({"shared load": 1}),
    "subgroup_chain": _subgroup_chain,
    "texels": _texels,
    "texture_rate": lambda _, c: Premise({"image load": c[1]}),
    "tickets": lambda _, c: Premise(),
    "vec_width": lambda _, c: Premise({"load": 8 * c[1]}),
    "write": lambda _, c: Premise({"store": c[1], "load": c[1] * c[2]}),
}


def premise_of(kernel: Kernel) -> Premise | None:
    """None for a user's shader, and for ours that only prepare or check."""
    name, _, variant = kernel.shader.partition(".")
    if kernel.spirv or kernel.constant_ids or name not in PREMISES:
        return None
    try:
        return PREMISES[name](variant, kernel.constants)
    except (LookupError, ValueError):  # a user's probe may leave our constants at their defaults
        return None


def breaches(
    premise: Premise, kernel: Kernel, compiled: Compiled, instruction_set: InstructionSet | None
) -> Iterator[str]:
    """Each way in which the evidence contradicts the premise, to follow "the compiler"."""
    width, required = compiled.subgroup_size, kernel.subgroup_size
    # Turnip gives a workgroup that fits one narrower wave just that, and it is one wave either way.
    if width and required not in (0, width) and max(kernel.constants[:1], default=1) > width:
        yield f"made waves of {width} where {required} were required"
    spills = any(value and _SPILLS.fullmatch(name) for name, value in compiled.statistics.items())
    instructions, loops = (
        listings.parse(compiled.listing, instruction_set) if instruction_set else ([], [])
    )
    if instruction_set:
        spills = spills or bool(listings.positions("spill", instructions, instruction_set))
    if spills and not premise.may_spill:
        yield "keeps some of a thread's values in memory"
    if not (instruction_set and loops and listings.is_understood(instructions, instruction_set)):
        return
    timed = listings.outermost(loops)
    for operation, least in premise.least.items():
        found = listings.positions(operation, instructions, instruction_set)
        count = max(sum(at in loop for at in found) for loop in timed)
        inner = [loop for loop in loops if any(at in loop for at in found)]
        if premise.straight and any(a.stop <= b.start for a in inner for b in inner):
            yield f"makes a loop of each {operation}"
        elif count < least:
            yield f"left {count} {operation} instructions in the loop, of {least} expected"
