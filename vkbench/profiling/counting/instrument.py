"""Makes the copy of a shader that counts its own work. A pure function of the module.

Each invocation counts in private variables, so the shader gains no branch and no access to memory:

    at a block:    lanes[b]++;  warps[b] += is_leader;
    at an access:  if (++draw > kept[a].draw) kept[a] = (draw, address, the address before it);

`draw` is pseudo-random and the same in a warp's active lanes, so each warp keeps one of its
executions of each access, chosen evenly. A new main calls the old one, adds the counters to
64-bit totals in one more buffer, and in some workgroups writes out all that was kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from typing import NamedTuple

from vkbench.kernels.spirv.codes import DEVICE_SCOPE, BuiltIn, Op, Storage
from vkbench.kernels.spirv.editing import Editor
from vkbench.kernels.spirv.flow import Block
from vkbench.profiling.counting.accesses import Access, Pointer
from vkbench.profiling.counting.program import Program

# The buffer starts with these words. Workgroups are numbered row by row, and one runs if
# number % parts == part. In part 0, every `spacing`th of them writes its rows.
HEADER = ("width", "height", "threads", "parts", "part", "spacing")
REPLICAS = 61  # of the totals, so that workgroups seldom add to the same word
# Accesses, of the deepest loops. Compiling slows with the square of the values that stay live.
MAX_SAMPLED = 64
SAMPLE_WORDS = 3
NO_ADDRESS = 0x80000000
_SUBGROUP_SCOPE, _QUEUE_FAMILY_SCOPE, _VULKAN_MEMORY_MODEL = 3, 5, 3
_SUBGROUP_BASIC, _SUBGROUP_BALLOT = 61, 64
_DONT_UNROLL = 2
_MULTIPLIER, _INCREMENT = 1664525, 1013904223  # a linear congruential generator of full period


@dataclass(frozen=True)
class Instrumented:
    """An invocation's counters are the lanes and the warps of each block, whether one of those
    passed 2^31, and a 1 that shows it finished. Its row is these, its warp, and its samples."""

    code: bytes
    program: Program
    blocks: tuple[Block, ...]
    sampled: tuple[Access, ...]

    @property
    def counters(self) -> int:
        return 2 * len(self.blocks) + 2

    @property
    def rows_at(self) -> int:
        return len(HEADER) + 2 * REPLICAS * self.counters

    @property
    def row_words(self) -> int:
        return self.sample_at(len(self.sampled))

    def sample_at(self, number: int) -> int:
        return self.counters + 1 + SAMPLE_WORDS * number


def instrument(
    program: Program, binding: int, *, with_samples: bool = True, rolled: bool = False
) -> Instrumented:
    """`binding` is free in set 0. Samples of addresses need subgroup ballots. If `rolled`, loops
    are unrolled only where that keeps an array in registers, and the copy compiles much sooner."""
    blocks = tuple(dict.fromkeys(program.counted_as.values()))
    located = [each for each in program.accesses.all if each.pointer and with_samples]
    deepest = set(sorted(located, key=lambda each: -_depth(each.statement.block))[:MAX_SAMPLED])
    shape = Instrumented(b"", program, blocks, tuple(each for each in located if each in deepest))
    return Instrumented(_Writer(shape, binding).code(rolled), program, blocks, shape.sampled)


def _depth(block: Block) -> int:
    callers = (len(call.block.loops) for call in block.function.calls)
    return len(block.loops) + max(callers, default=0)


def _runs_once(block: Block) -> bool:
    calls = block.function.calls
    return not block.loops and len(calls) <= 1 and all(_runs_once(each.block) for each in calls)


class _Counter(NamedTuple):
    variable: int
    bit: int | None = None  # if it has only one


class _Writer:
    def __init__(self, shape: Instrumented, binding: int) -> None:
        self._shape, self._program = shape, shape.program
        self._edit = Editor(shape.program.module, version=(1, 3))
        self._buffer = self._edit.word_buffer(binding)
        self._is_leader, self._draw, self._seed, self._bits_seen = self._privates(4)
        self._marks, self._free_bits = 0, count(step=2)
        self._last: dict[tuple[int, str], int] = {}  # addresses, by variable and direction

    def code(self, rolled: bool) -> bytes:
        edit, program = self._edit, self._program
        for loop in program.needlessly_unrolled if rolled else ():
            merge = loop.statements[-2]
            edit.replace(merge.position, merge.op, *merge.operands[:2], _DONT_UNROLL)
        edit.require(_SUBGROUP_BASIC)
        if self._shape.sampled:
            edit.require(_SUBGROUP_BALLOT)
        for block in filter(program.may_change_lanes, program.flow.blocks):
            edit.write_after(block.start)
            self._regroup()
        counters = [
            each
            for block in self._shape.blocks
            for each in (self._mark(block) if _runs_once(block) else self._count(block))
        ]
        for function in program.flow.functions.values():
            for call in function.calls if function in program.splitting else ():
                edit.write_after(call.position)
                self._regroup()
        samples = [each for access in self._shape.sampled for each in self._sample(access)]
        self._write_main(counters, samples)
        return edit.assemble()

    def _privates(self, number: int, first: int = 0) -> list[int]:
        edit = self._edit
        return [
            edit.variable(edit.uint, Storage.PRIVATE, edit.constant(first)) for _ in range(number)
        ]

    def _load(self, pointer: int) -> int:
        return self._edit.word(Op.LOAD, pointer)

    def _update(self, variable: int, op: int, operand: int) -> int:
        self._edit.emit(
            Op.STORE, variable, value := self._edit.word(op, self._load(variable), operand)
        )
        return value

    def _times_plus(self, value: int, factor: int, term: int) -> int:
        return self._edit.word(Op.I_ADD, self._edit.word(Op.I_MUL, value, factor), term)

    def _from_leader(self, value: int) -> int:
        scope = self._edit.constant(_SUBGROUP_SCOPE)
        return self._edit.word(Op.SUBGROUP_BROADCAST_FIRST, scope, value)

    def _regroup(self) -> None:
        """Wherever the active lanes may have changed. The leader's seed makes the draws of a
        warp's parts differ."""
        edit = self._edit
        elected = edit.test(Op.SUBGROUP_ELECT, edit.constant(_SUBGROUP_SCOPE))
        is_leader = edit.word(Op.SELECT, elected, edit.constant(1), edit.constant(0))
        edit.emit(Op.STORE, self._is_leader, is_leader)
        if self._shape.sampled:
            draw, seed = self._load(self._draw), self._load(self._seed)
            mixed = self._times_plus(draw, edit.constant(_MULTIPLIER), seed)
            edit.emit(Op.STORE, self._draw, self._from_leader(mixed))

    def _mark(self, block: Block) -> list[_Counter]:
        """A block that runs at most once needs just two bits, of a variable that others share."""
        edit, bit = self._edit, next(self._free_bits) % 32
        self._marks = self._marks if bit else self._privates(1)[0]
        edit.write_after(block.start)
        lanes, warps = edit.constant(1 << bit), edit.constant(2 << bit)
        both = self._times_plus(self._load(self._is_leader), warps, lanes)
        self._update(self._marks, Op.BITWISE_OR, both)
        return [_Counter(self._marks, bit), _Counter(self._marks, bit + 1)]

    def _value(self, counter: _Counter) -> int:
        edit, value = self._edit, self._load(counter.variable)
        if counter.bit is None:
            return value
        return edit.word(
            Op.BIT_FIELD_U_EXTRACT, value, edit.constant(counter.bit), edit.constant(1)
        )

    def _count(self, block: Block) -> list[_Counter]:
        lanes, warps = self._privates(2)
        self._edit.write_after(block.start)
        self._update(lanes, Op.I_ADD, self._edit.constant(1))
        self._update(warps, Op.I_ADD, self._load(self._is_leader))
        # Within unrolled loops, a look at each count would keep the additions from being folded.
        if unrolled := [*takewhile(self._program.is_unrolled, reversed(block.loops))]:
            assert unrolled[-1].merge
            self._edit.write_after(unrolled[-1].merge.start)
        self._update(self._bits_seen, Op.BITWISE_OR, self._load(lanes))
        return [_Counter(lanes), _Counter(warps)]

    def _sample(self, access: Access) -> list[int]:
        edit, kept = self._edit, self._privates(SAMPLE_WORDS)
        assert access.pointer
        edit.write_after(access.statement.position)
        if (key := (access.variable, access.direction)) not in self._last:
            (self._last[key],) = self._privates(1, NO_ADDRESS)
        address, before = self._address(access.pointer), self._load(self._last[key])
        edit.emit(Op.STORE, self._last[key], address)
        self._update(self._draw, Op.I_MUL, edit.constant(_MULTIPLIER))
        draw = self._update(self._draw, Op.I_ADD, edit.constant(_INCREMENT))
        wins = edit.test(Op.U_LESS_THAN, self._load(kept[0]), draw)
        for variable, value in zip(kept, (draw, address, before), strict=True):
            edit.emit(Op.STORE, variable, edit.word(Op.SELECT, wins, value, self._load(variable)))
        return kept

    def _address(self, pointer: Pointer) -> int:
        """Its low 32 bits."""
        edit, program = self._edit, self._program
        address = program.accesses.address(pointer)
        total = edit.constant(address.offset)
        if pointer.storage == Storage.PHYSICAL_STORAGE_BUFFER:
            halves = edit.value(Op.BITCAST, edit.type(Op.TYPE_VECTOR, edit.uint, 2), pointer.root)
            total = edit.word(Op.I_ADD, total, edit.word(Op.COMPOSITE_EXTRACT, halves, 0))
        for index, stride in address.strides:
            is_word = program.module.types[program.flow.type_of[index]].words[0] == 32
            word = index if is_word else edit.word(Op.U_CONVERT, index)
            total = self._times_plus(word, edit.constant(stride), total)
        return total

    def _write_main(self, counters: Sequence[_Counter], samples: Sequence[int]) -> None:
        edit, shape = self._edit, self._shape
        zero, one = edit.constant(0), edit.constant(1)
        with edit.new_main():
            array = edit.new_type(Op.TYPE_ARRAY, edit.uint, edit.constant(shape.row_words))
            to_array = edit.type(Op.TYPE_POINTER, Storage.FUNCTION, array)
            row = edit.value(Op.VARIABLE, to_array, Storage.FUNCTION)
            width, height, threads, parts, part, spacing = (
                self._load(edit.word_at(self._buffer, edit.constant(at)))
                for at in range(len(HEADER))
            )
            place = edit.built_in(BuiltIn.WORKGROUP_ID, edit.type(Op.TYPE_VECTOR, edit.uint, 3))
            x, y, z = (edit.word(Op.COMPOSITE_EXTRACT, place, axis) for axis in range(3))
            group = self._times_plus(self._times_plus(z, height, y), width, x)
            thread = edit.built_in(BuiltIn.LOCAL_INVOCATION_INDEX, edit.uint)
            with edit.when(edit.test(Op.I_EQUAL, edit.word(Op.U_MOD, group, parts), part)):
                edit.emit(
                    Op.STORE, self._seed, self._hash(self._times_plus(group, threads, thread))
                )
                warp = self._from_leader(thread) if samples else zero
                self._regroup()
                edit.call_old_main()
                wrapped = edit.word(Op.SHIFT_RIGHT, self._load(self._bits_seen), edit.constant(31))
                self._fill(row, 0, [*map(self._value, counters), wrapped, one])
                self._add_to_totals(row, group)
                if samples:
                    turn = edit.word(Op.U_DIV, group, parts)
                    off = edit.word(Op.BITWISE_OR, part, edit.word(Op.U_MOD, turn, spacing))
                    with edit.when(edit.test(Op.I_EQUAL, off, zero)):
                        self._fill(row, shape.counters, [warp, *map(self._load, samples)])
                        number = edit.word(Op.U_DIV, turn, spacing)
                        self._write_row(row, self._times_plus(number, threads, thread))

    def _hash(self, value: int) -> int:
        edit = self._edit
        for _ in range(3):
            value = self._times_plus(value, edit.constant(_MULTIPLIER), edit.constant(_INCREMENT))
            high = edit.word(Op.SHIFT_RIGHT, value, edit.constant(16))
            value = edit.word(Op.BITWISE_XOR, value, high)
        return value

    def _element(self, row: int, index: int) -> int:
        pointer = self._edit.type(Op.TYPE_POINTER, Storage.FUNCTION, self._edit.uint)
        return self._edit.value(Op.ACCESS_CHAIN, pointer, row, index)

    def _fill(self, row: int, first: int, values: Sequence[int]) -> None:
        for at, value in enumerate(values, first):
            self._edit.emit(Op.STORE, self._element(row, self._edit.constant(at)), value)

    def _add_to_totals(self, row: int, group: int) -> None:
        edit, counters = self._edit, self._shape.counters
        replica = edit.word(Op.U_MOD, group, edit.constant(REPLICAS))
        first = self._times_plus(replica, edit.constant(2 * counters), edit.constant(len(HEADER)))
        with edit.repeat(edit.constant(counters), _DONT_UNROLL) as (at, _):
            count = self._load(self._element(row, at))
            with edit.when(edit.test(Op.I_NOT_EQUAL, count, edit.constant(0))):
                low = self._times_plus(at, edit.constant(2), first)
                total = edit.word(Op.I_ADD, self._atomic_add(low, count), count)
                with edit.when(edit.test(Op.U_LESS_THAN, total, count)):
                    self._atomic_add(edit.word(Op.I_ADD, low, edit.constant(1)), edit.constant(1))

    def _atomic_add(self, index: int, value: int) -> int:
        edit = self._edit
        # Under Vulkan's memory model, the device scope needs a feature of its own.
        is_vulkan = self._program.module.find(Op.MEMORY_MODEL)[0][1] == _VULKAN_MEMORY_MODEL
        scope = edit.constant(_QUEUE_FAMILY_SCOPE if is_vulkan else DEVICE_SCOPE)
        word, relaxed = edit.word_at(self._buffer, index), edit.constant(0)
        return edit.word(Op.ATOMIC_I_ADD, word, scope, relaxed, value)

    def _write_row(self, row: int, number: int) -> None:
        edit, shape = self._edit, self._shape
        length = edit.constant(shape.row_words)
        first = self._times_plus(number, length, edit.constant(shape.rows_at))
        with edit.repeat(length, _DONT_UNROLL) as (at, _):
            word = edit.word_at(self._buffer, edit.word(Op.I_ADD, first, at))
            edit.emit(Op.STORE, word, self._load(self._element(row, at)))
