"""Jobs that run chains of one instruction, each with the result that proves it ran.

One chain in one thread shows the instruction's latency; many in many threads, its throughput.
"""

import math
import struct
from collections.abc import Callable
from dataclasses import dataclass

from vkbench.device.steps import Dispatch, Kernel
from vkbench.measure.checksum import Checksum
from vkbench.measure.job import MAX_LOOP_TURNS, Job

ARITHMETIC = ("add", "mul", "fma")  # in the order of arithmetic.comp's OPERATION
FUNCTIONS = ("div", "rsqrt", "exp", "sin")  # and of functions.comp's
LAP_STEPS = 8  # after more, a chain of rsqrt is too near 1 to show a missing step
LAP_TOLERANCE = 0.7  # of the last step's change: above fp16's rounding, yet a lost step shows
INTEGER_SEED = 3  # odd, so that its powers never become 0
DOT_WEIGHTS = 2  # the bytes 2, 0, 0, 0


@dataclass(frozen=True)
class NumberType:
    name: str
    bits: int
    fraction_bits: int  # 0 for an integer
    features: tuple[str, ...]
    operations: tuple[str, ...]
    widened: bool = False  # exp and sin go through fp32


TYPES = {
    each.name: each
    for each in (
        NumberType("fp16", 16, 10, ("shaderFloat16",), ARITHMETIC + FUNCTIONS),
        NumberType("fp32", 32, 23, (), ARITHMETIC + FUNCTIONS),
        # SPIR-V has no exp or sin of 64 bits.
        NumberType("fp64", 64, 52, ("shaderFloat64",), (*ARITHMETIC, "div", "rsqrt")),
        NumberType("int16", 16, 0, ("shaderInt16",), (*ARITHMETIC, "div")),
        NumberType("int32", 32, 0, (), (*ARITHMETIC, "div")),
        NumberType("int64", 64, 0, ("shaderInt64",), (*ARITHMETIC, "div")),
    )
}


@dataclass(frozen=True)
class ChainShape:
    chains: int
    steps: int  # of each chain, unrolled into one iteration
    width: int = 1
    workgroup_size: int = 128

    @property
    def label(self) -> str:
        chains = f"{self.chains} chain{'s' * (self.chains > 1)}"
        return f"{chains} x {self.steps} steps, width {self.width}, {self.workgroup_size} threads"

    @property
    def values(self) -> int:
        return self.chains * self.width

    @property
    def constants(self) -> tuple[int, ...]:
        return (self.workgroup_size, self.chains, self.steps)

    def threads(self, groups: int | None) -> int:
        """With None for `groups`, which every job here takes to mean one thread alone."""
        return 1 if groups is None else groups * self.workgroup_size


def float_words(*values: float) -> tuple[int, ...]:
    return struct.unpack(f"<{len(values)}I", struct.pack(f"<{len(values)}f", *values))


def number_job(number: NumberType, operation: str, shape: ChainShape, groups: int | None) -> Job:
    build = _arithmetic_job if operation in ARITHMETIC else _function_job
    return build(number, operation, shape, groups)


def dot_job(shape: ChainShape, groups: int | None) -> Job:
    kernel = Kernel("int8_dot", shape.constants, ("shaderIntegerDotProduct",))
    steps = shape.chains * shape.steps
    limit = (1 << 23) // shape.steps - 1  # the count must fit above the low byte
    return _job(kernel, shape, groups, (DOT_WEIGHTS,), lambda count: steps * count, limit)


def subgroup_job(operation: str, shape: ChainShape, groups: int) -> Job:
    feature = {"shuffle": "subgroupShuffle", "reduce": "subgroupArithmetic"}[operation]
    kernel = Kernel(f"subgroup_chain.{operation}", shape.constants, (feature,))
    proof = Checksum(shape.threads(groups), lambda count: shape.chains * shape.steps * count)
    return Job(Dispatch(kernel, groups, (proof.buffer,), (0, shape.steps)), proof)


def barrier_job(shape: ChainShape, groups: int) -> Job:
    kernel = Kernel("barrier_chain", (shape.workgroup_size, shape.steps))
    proof = Checksum(shape.threads(groups), lambda count: shape.steps * count)
    return Job(Dispatch(kernel, groups, (proof.buffer,), (0,)), proof)


def _job(
    kernel: Kernel,
    shape: ChainShape,
    groups: int | None,
    push: tuple[int, ...],
    expected: Callable[[int], int],
    max_iterations: int = MAX_LOOP_TURNS,
) -> Job:
    proof = Checksum(shape.threads(groups), expected)
    dispatch = Dispatch(kernel, groups or 1, (proof.buffer,), (proof.threads, 0, *push))
    return Job(dispatch, proof, max_iterations=min(max_iterations, MAX_LOOP_TURNS))


def _arithmetic_job(
    number: NumberType, operation: str, shape: ChainShape, groups: int | None
) -> Job:
    constants = (*shape.constants, ARITHMETIC.index(operation))
    kernel = Kernel(f"arithmetic.{number.name}x{shape.width}", constants, number.features)
    if not number.fraction_bits:

        def expected(count: int) -> int:
            return shape.values * _integer_digest(operation, number.bits, count * shape.steps)

        return _job(kernel, shape, groups, float_words(INTEGER_SEED, 0, 0), expected)
    if operation == "mul":  # times 1 + unit is one unit more only up to 1.5; then it rounds to two
        unit, counts = 2.0**-number.fraction_bits, 1 << number.fraction_bits - 1
    else:
        unit, counts = 1.0, 1 << number.fraction_bits + 1
    push, room = float_words(1, unit, (2 - shape.steps) * unit), counts - shape.steps
    return _job(kernel, shape, groups, push, lambda count: shape.values * count, room // 2 * 2)


def _integer_digest(operation: str, bits: int, steps: int) -> int:
    modulus = 1 << bits
    # The modulus serves for an exponent too: the order of an odd number divides it.
    factor = _fibonacci(steps + 2, modulus)[0]
    value = INTEGER_SEED * factor if operation == "add" else pow(INTEGER_SEED, factor, modulus)
    value %= modulus
    return (value ^ value >> 32) & 0xFFFFFFFF


def _fibonacci(index: int, modulus: int) -> tuple[int, int]:
    """This number and the next, by doubling."""
    if index == 0:
        return 0, 1
    low, high = _fibonacci(index // 2, modulus)
    even, odd = low * (2 * high - low) % modulus, (low * low + high * high) % modulus
    return (odd, (even + odd) % modulus) if index % 2 else (even, odd)


def _function_job(number: NumberType, operation: str, shape: ChainShape, groups: int | None) -> Job:
    # An integer numerator fills its type, since dividers have short cuts for small ones.
    numerator = 2.0 ** (5 if number.fraction_bits else number.bits - 3)
    exponent_scale = math.log2(math.e) / math.e  # exp(x / e) creeps up to e
    laps: dict[str, tuple[float, float, float, Callable[[float, float], float]]] = {
        "div": (4, numerator, 2 * numerator, lambda value, operand: operand / value),
        "rsqrt": (2.0**13, 0, 0, lambda value, _: value**-0.5),
        "exp": (-4, exponent_scale, exponent_scale, lambda value, scale: 2 ** (value * scale)),
        "sin": (1.5, 0, 0, lambda value, _: math.sin(value)),
    }
    seed, even, odd, advance = laps[operation]
    before = end = seed
    for step in range(LAP_STEPS):
        before, end = end, advance(end, odd if step % 2 else even)
    tolerance = LAP_TOLERANCE * min(abs(end - before), end / 10)
    constants = (*shape.constants, FUNCTIONS.index(operation), LAP_STEPS, int(number.widened))
    kernel = Kernel(f"functions.{number.name}x{shape.width}", constants, number.features)
    push = float_words(seed, even, odd, end, tolerance)
    arrivals = shape.values * (shape.steps // LAP_STEPS)
    return _job(kernel, shape, groups, push, lambda count: arrivals * count)
