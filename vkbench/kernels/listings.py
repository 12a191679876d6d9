"""Reads a compiler's listing of machine code into instructions, and finds its loops."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

InstructionSet = Literal["amd", "intel", "adreno", "mali"]
Operation = Literal[
    "arithmetic",
    "FMA",
    "dot product",
    "matrix product",
    "shuffle",
    "barrier",
    "atomic",
    "store",
    "load",
    "buffer load",
    "constant load",
    "image load",
    "image store",
    "shared load",
    "spill",
]
Loop = range  # of positions among the instructions

# By the start of the driver's name. runner/statistics.c asks the same drivers for listings.
_DRIVERS: dict[str, InstructionSet] = {
    "radv": "amd",
    "intel open-source mesa": "intel",
    "turnip": "adreno",
    "panvk": "mali",
}
_INTEL_LOAD = r"send.*(read|\( ?load|sampler)"
_MALI_LOAD = r"LD_BUFFER|LD_PKA|LOAD\."
# How each operation starts. A "load" is from a buffer by any path; the others name their cache.
_OPERATIONS: dict[InstructionSet, dict[Operation, str]] = {
    "amd": {
        "arithmetic": r"v_(?!mov|dual_mov|cmp|nop)",
        "FMA": r"v_(pk_|dual_)?(fma|mad|mac)\w*_(f\d\d|mix)",
        "dot product": r"v_dot4",
        "matrix product": r"v_(wmma|mfma)",
        "shuffle": r"ds_(bpermute|swizzle)|v_permlane",
        "barrier": r"s_barrier",
        "atomic": r"\w+_atomic|ds_(add|inc|min|max|and|or|xor|cmp|\w+xchg)",
        "store": r"(buffer|global|flat)_store",
        "load": r"(s_)?(buffer|global|flat)_load",
        "buffer load": r"(buffer|global|flat)_load",
        "constant load": r"s_buffer_load",
        "image load": r"image_(load|sample)",
        "image store": r"image_store",
        "shared load": r"ds_(read|load)",
        "spill": r"scratch_",
    },
    "intel": {
        "arithmetic": r"(?!mov|sync|send|cmp|break|while|nop)",
        "FMA": r"mad\(",
        "dot product": r"dp4a",
        "matrix product": r"dpas",
        "shuffle": r"mov.*\[a0",
        "barrier": r"send.*gateway",
        "atomic": r"send.*atomic",
        "store": r"send.*(write|\( ?store)",
        "load": _INTEL_LOAD,
        "buffer load": r"send.*(read|\( ?load)",
        "constant load": _INTEL_LOAD,
        "image load": r"send.*sampler",
        "image store": r"send.*(typed.*write|tgm MsgDesc: \( ?store)",
        "shared load": r"send.*(read, Surface = 254|slm MsgDesc: \( ?load)",
        "spill": r"send.*scratch",
    },
    "adreno": {
        "arithmetic": r"(?!mov|nop|cmps|br |jump)",
        "FMA": r"mad\.f",
        "dot product": r"dp[24]acc",
        "matrix product": r"mma",
        "shuffle": r"shfl",
        "barrier": r"bar\b",
        "atomic": r"atomic",
        "store": r"st(ib|g)",
        "load": r"ld(ib|g|c)|isam|.*c<a0",
        "buffer load": r"ld(ib|g)",
        "constant load": r"ldc|.*c<a0",
        "image load": r"i?sam",
        "image store": r"stib\S*typed",
        "shared load": r"ldl",
        "spill": r"(ldp|stp)\.",
    },
    "mali": {
        "arithmetic": r"(?!MOV|NOP|BRANCH|ICMP)",
        "FMA": r"FMA\.",
        "dot product": r"IDP",
        "matrix product": r"MMUL",
        "shuffle": r"CLPER",
        "barrier": r"BARRIER",
        "atomic": r"ATOM|AXCHG|ACMPXCHG",
        "store": r"STORE\.",
        "load": _MALI_LOAD,
        "buffer load": _MALI_LOAD,
        "constant load": _MALI_LOAD,
        "image load": r"TEX",
        "image store": r"ST_CVT",
        "shared load": r"LOAD\.",
        "spill": r"(LOAD|STORE)\S*\.force",
    },
}
_WRITES: tuple[Operation, ...] = ("store", "atomic")
_LABEL = re.compile(r"\.?L?(BB[\d_]+|ABEL\d+|l\d+):")
# The destination of a branch, as `_LABEL` spells it. Mali counts instructions instead.
_BRANCH: dict[InstructionSet, re.Pattern[str]] = {
    "amd": re.compile(r"s_c?branch\w* \.?L?(BB[\d_]+)"),
    "intel": re.compile(r"while\S* JIP: L(ABEL\d+)"),
    "adreno": re.compile(r".*#(l\d+)"),
    "mali": re.compile(r"BRANCHZ.* offset:(-?\d+)"),
}
# What is no part of an operation: encodings, comments, scheduling marks and predicates.
_NOISE: dict[InstructionSet, re.Pattern[str]] = {
    "amd": re.compile(r";.*"),
    "intel": re.compile(r"\{.*|^\([+-]f[^)]*\)"),
    "adreno": re.compile(r"^[;@].*|^(\((?!rpt)\w+\) ?)+|\((nop\d|ss|sy|ul|sat)\) ?"),
    "mali": re.compile(r"\^"),
}


def registers_used(statistics: Mapping[str, float]) -> int | None:
    """By each thread, under whichever name the driver gives that."""
    names = re.compile(r"register count|vgprs|work registers( used)?", re.IGNORECASE)
    return next((int(value) for name, value in statistics.items() if names.fullmatch(name)), None)


def instruction_set_of(driver_name: str) -> InstructionSet | None:
    name = driver_name.casefold()
    return next((each for start, each in _DRIVERS.items() if name.startswith(start)), None)


def positions(
    operation: Operation, instructions: Sequence[str], instruction_set: InstructionSet
) -> list[int]:
    pattern = re.compile(_OPERATIONS[instruction_set][operation])
    return [at for at, text in enumerate(instructions) if pattern.match(text)]


def parse(listing: str, instruction_set: InstructionSet) -> tuple[list[str], list[Loop]]:
    """The instructions, each on one line with single spaces, and a loop for each branch back."""
    if instruction_set == "intel":  # a message's description is on a line of its own
        listing = re.sub(r"\n +(?=.*MsgDesc)", " ", listing)
    instructions: list[str] = []
    labels: dict[str, int] = {}
    loops = []
    for line in listing.splitlines():
        text = " ".join(_NOISE[instruction_set].sub("", line.strip()).split())
        if label := _LABEL.fullmatch(text):
            labels[label[1]] = len(instructions)
        elif repeated := re.fullmatch(r"\(then repeated (\d+) times\)", text):
            instructions += instructions[-1:] * int(repeated[1])
        elif repeated := re.fullmatch(r"\(rpt(\d)\) ?(.*)", text):
            instructions += [repeated[2]] * (1 + int(repeated[1]))
        elif text:
            instructions += text.split(" :: ")  # RDNA 3 issues some in pairs
            if branch := _BRANCH[instruction_set].match(text):
                end = len(instructions)
                start = end + int(branch[1]) if instruction_set == "mali" else labels.get(branch[1])
                if start is not None and 0 <= start < end:
                    loops.append(range(start, end))
    return instructions, loops


def is_understood(instructions: Sequence[str], instruction_set: InstructionSet) -> bool:
    """Every kernel writes its proof, so if no write is seen, the driver has another spelling."""
    return any(positions(each, instructions, instruction_set) for each in _WRITES)


def outermost(loops: Sequence[Loop]) -> list[Loop]:
    """Loops that overlap are one, however a compiler has laid out their blocks."""
    merged: list[Loop] = []
    for loop in sorted(loops, key=lambda each: each.start):
        if merged and loop.start < merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, loop.stop))
        else:
            merged.append(loop)
    return merged
