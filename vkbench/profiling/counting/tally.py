"""Multiplies each instruction by how often its block ran, and sums by kind and by source line."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import get_args

from vkbench.device.texels import FORMATS
from vkbench.kernels.spirv.codes import Decoration, Op
from vkbench.kernels.spirv.flow import Statement
from vkbench.kernels.spirv.lines import Place
from vkbench.profiling.counting.accesses import Access, Memory
from vkbench.profiling.counting.counted import (
    AccessCount,
    BranchCount,
    Counted,
    Geometry,
    LineCount,
    Need,
    Pattern,
)
from vkbench.profiling.counting.graph import LANE
from vkbench.profiling.counting.instrument import MAX_SAMPLED
from vkbench.profiling.counting.lanes import idle_lanes, lane_use
from vkbench.profiling.counting.needs import Needs
from vkbench.profiling.counting.operations import FLOPS, SPECIAL, Operation
from vkbench.profiling.counting.patterns import pattern_of, samples_of
from vkbench.profiling.counting.recording import Recording

FLOAT_TYPES = ("fp16", "fp32", "fp64")
_OWN_KEYS = {
    "matrix": "matrix_ops",
    "barrier": "barriers",
    "shuffle": "subgroup_ops",
    "reduce": "subgroup_ops",
}
# These carry the line of whatever came before them.
_UNPLACED = (Op.VARIABLE, Op.PHI, Op.BRANCH, Op.LOOP_MERGE, Op.RETURN, Op.UNREACHABLE)
_LINE_SUMS = [each.name for each in fields(LineCount) if each.type is int and each.default == 0]


@dataclass
class _Line:
    sums: Counter[str] = field(default_factory=Counter)
    executions: int = 0
    lanes: int = 0
    slots: int = 0
    issued: float = 0.0


def tally(recordings: Sequence[Recording], geometry: Geometry) -> Counted:
    """Of a case's launches together."""
    sums = _Sums(geometry)
    for launch, recording in enumerate(recordings):
        sums.add(launch, recording)
    uses = [lane_use(each) for each in recordings]
    lanes, slots = (sum(each) for each in zip(*uses, strict=True))
    branches = [
        replace(each, launch=launch, idle_share=each.idle_share * uses[launch][1] / slots)
        for launch, recording in enumerate(recordings)
        for each in idle_lanes(recording)
    ]
    total = sum((line.sums for line in sums.lines.values()), Counter[str]())
    return Counted(
        flops={name: total[name] for name in FLOAT_TYPES},
        integer_ops=total["integer_ops"],
        special_ops=total["special_ops"],
        matrix_ops=total["matrix_ops"],
        other_float_ops=total["other_float_ops"],
        subgroup_ops=total["subgroup_ops"],
        load_bytes=total["load_bytes"],
        store_bytes=total["store_bytes"],
        memory={
            memory: {
                key: total[f"{memory} {key}"] for key in ("load_bytes", "store_bytes", "atomics")
            }
            for memory in get_args(Memory)
        },
        atomics=total["atomics"],
        barriers=total["barriers"],
        active_lane_share=lanes / slots,
        subgroup_size=recordings[0].subgroup_size,
        workgroup_share=min(each.workgroup_share for each in recordings),
        geometry=geometry,
        lines=tuple(sums.line_counts()),
        branches=_by_line(branches),
        accesses=tuple(sums.accesses),
        needed={name: Need(sums.lanes[name], slots) for name, slots in sorted(sums.slots.items())},
        notes=tuple(_notes(recordings)),
        sources=sums.sources,
    )


def _by_line(branches: Sequence[BranchCount]) -> tuple[BranchCount, ...]:
    shares: dict[BranchCount, float] = defaultdict(float)
    for each in branches:
        shares[replace(each, idle_share=0.0)] += each.idle_share
    ordered = sorted(shares.items(), key=lambda pair: -pair[1])
    return tuple(replace(each, idle_share=share) for each, share in ordered)


class _Sums:
    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        self.lines: dict[tuple[int, Place | None], _Line] = defaultdict(_Line)
        self.accesses: list[AccessCount] = []
        self.lanes: dict[str, float] = defaultdict(float)
        self.slots: dict[str, float] = defaultdict(float)
        self.sources: dict[tuple[int, str], str] = {}

    def add(self, launch: int, recording: Recording) -> None:
        program, needs, samples = recording.copy.program, Needs(recording), samples_of(recording)
        self.sources |= {(launch, file): text for file, text in program.flow.lines.sources.items()}
        for statement in program.flow.statements:
            if statement.op not in _UNPLACED:
                self._add_statement(
                    self.lines[launch, statement.place], statement, recording, needs
                )
        for access in program.accesses.all:
            if recording.warps(access.statement.block):
                kept = samples.get(access)
                pattern = pattern_of(access, kept, self._geometry) if kept else None
                found = _access_count(access, recording, needs.share(access.statement), pattern)
                line = self.lines[launch, access.statement.place]
                self._add_access(line, replace(found, launch=launch), recording.subgroup_size)

    def line_counts(self) -> Iterator[LineCount]:
        issued = sum(line.issued for line in self.lines.values()) or 1
        texts = {file: text.split("\n") for file, text in self.sources.items()}
        placed = [(launch, place) for launch, place in self.lines if place]
        files = [*dict.fromkeys((launch, place.file) for launch, place in placed)]  # main's first
        for launch, place in sorted(placed, key=lambda it: (files.index((it[0], it[1].file)), it)):
            line = self.lines[launch, place]
            yield LineCount(
                launch=launch,
                file=place.file,
                line=place.line,
                text="".join(
                    texts.get((launch, place.file), [])[place.line - 1 : place.line]
                ).strip(),
                executions=line.executions,
                active_lane_share=line.lanes / line.slots if line.slots else 0.0,
                issue_share=line.issued / issued,
                **{name: line.sums[name] for name in _LINE_SUMS if name != "launch"},
            )

    def _add_statement(
        self, line: _Line, statement: Statement, recording: Recording, needs: Needs
    ) -> None:
        program, width = recording.copy.program, recording.subgroup_size
        lanes, warps = recording.lanes(statement.block), recording.warps(statement.block)
        line.executions = max(line.executions, lanes)
        line.lanes += lanes
        line.slots += max(lanes, warps * width)
        times, is_shared = recording.executions(statement), program.matrix_scope(statement)
        slots = times if is_shared else max(lanes, warps * width)
        for operation, count in program.operations.of(statement).items():
            line.sums.update({key: times * count * each for key, each in _keys(operation).items()})
        for operation, amount in needs.operations(statement):
            if amount and times:
                name = f"{operation.number} {operation.kind}".strip()
                self.lanes[name] += amount * times
                self.slots[name] += amount * slots
                is_matrix = operation.kind == "matrix"
                line.issued += (
                    needs.share(statement) * warps * width if is_matrix else amount * slots
                )

    def _add_access(self, line: _Line, access: AccessCount, subgroup_size: int) -> None:
        self.accesses.append(access)
        key, amount = f"{access.direction}_bytes", access.executions * access.size_bytes
        if access.direction == "atomic":
            key, amount = "atomics", access.executions
        line.sums[f"{access.memory} {key}"] += amount
        if key == "atomics" or access.memory == "buffer":
            line.sums[key] += amount
        elif access.memory == "shared":
            line.sums["shared_bytes"] += amount
        requests = access.pattern.requests if access.pattern else 1
        line.issued += access.needed_warps * subgroup_size * requests


def _access_count(
    access: Access, recording: Recording, needed_share: float, pattern: Pattern | None
) -> AccessCount:
    program, statement = recording.copy.program, access.statement
    executions, warps = recording.executions(statement), recording.warps(statement.block)
    decorations = program.module.decorations.get((access.variable, None), {})
    place = decorations.get(Decoration.DESCRIPTOR_SET, 0), decorations.get(Decoration.BINDING, -1)
    given = recording.inputs.get(place)
    least_bytes = access.size_bytes * (executions / warps if access.is_cooperative else 1.0)
    if given and given.image:
        least_bytes = FORMATS[given.image.format].texel_bytes * executions / warps
    is_uniform = not program.dependence.sources(statement.operands[0]) & LANE
    file, line = statement.place or (None, None)
    return AccessCount(
        file=file,
        line=line,
        name=program.accesses.name(access),
        resource=str(given.key) if given else None,
        resource_bytes=given.size_bytes if given else None,
        memory=access.memory,
        direction=access.direction,
        size_bytes=access.size_bytes,
        executions=executions,
        warps=warps,
        needed_warps=warps * min(needed_share, 1 - pattern.repeated_share if pattern else 1),
        least_bytes=least_bytes,
        is_uniform=is_uniform and access.pointer is not None,
        in_fixed_loop=any(
            program.is_fixed(loop) and program.dependence.varies_in(statement.operands[0], loop)
            for loop in statement.block.loops
        ),
        pattern=pattern,
    )


def _notes(recordings: Sequence[Recording]) -> Iterator[str]:
    if (share := min(each.workgroup_share for each in recordings)) < 1:
        yield f"To save time, {share:.1%} of the workgroups were counted, and the sums scaled up."
    if any(each.copy.program.has_callbacks for each in recordings):
        yield (
            "The functions that cooperative matrices call are not counted, and a matrix that one "
            "decodes counts at its decoded size."
        )
    if any(len(each.copy.sampled) == MAX_SAMPLED for each in recordings):
        yield f"Addresses were sampled at only {MAX_SAMPLED} accesses, those in the deepest loops."
    if not all(any(it.place for it in each.copy.program.flow.statements) for each in recordings):
        yield "The SPIR-V names no source lines; compile it with -g to count by line."


def _keys(operation: Operation) -> dict[str, int]:
    """The sums that one of these goes into, and what it counts as."""
    kind, number = operation
    if kind in _OWN_KEYS:
        return {_OWN_KEYS[kind]: 1}
    if number.startswith("int") and kind != "convert":
        return {"integer_ops": 1}
    if kind in FLOPS:
        return {number: FLOPS[kind], "flops": FLOPS[kind]}
    return {"special_ops" if kind in SPECIAL else "other_float_ops": 1}
