"""For each piece of advice, a real kernel as the piece would have it, and as one might else.

`side` is that of a matrix, or the root of an array's length. The data is small whole numbers, so
that every result is exact.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkbench.profiling.case import Buffer, Case, Launch

KERNELS = Path(__file__).with_name("kernels")
MATMUL = Path(__file__).resolve().parents[1] / "examples" / "matmul_tiled.comp"
Pair = Iterator[tuple[str, Case]]  # the advised kernel and then the other, each with its name


def _numbers(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).integers(0, 8, shape).astype(np.float32)


def _case(source: NDArray[Any], expected: NDArray[Any], shader: str, *launches: Any) -> Case:
    """Each launch is the arguments that differ."""
    given, result = Buffer(source), Buffer(source.nbytes)
    made = [Launch(KERNELS / shader, bindings={0: given, 1: result}, **each) for each in launches]
    return Case(made, expect={result: expected})


def transposes(row_words: Any, side: int) -> Pair:
    matrix, tile = np.arange(side * side, dtype=np.uint32).reshape(side, side), row_words - 1
    for row in (row_words, tile):
        launch = {"workgroups": (side // tile,) * 2, "defines": {"SIDE": tile, "ROW": row}}
        case = _case(matrix, matrix.T.copy(), "transpose.comp", launch | {"push": [side]})
        yield f"transpose, rows of {row} words", case


def products(thread_tile: Any, side: int) -> Pair:
    a, b = _numbers(2, side, side)
    product = a @ b
    for block in (thread_tile, thread_tile // 2 or 2):
        result = Buffer(a.nbytes)
        launch = Launch(
            MATMUL,
            workgroups=(side // (16 * block)) ** 2,
            bindings={0: Buffer(a), 1: Buffer(b), 2: result},
            spec={"BLOCK": block},
            push=[side],
        )
        yield f"matrix product, {block} x {block} sums", Case([launch], expect={result: product})


def permutations(choice: Any, side: int) -> Pair:
    if choice == "either":
        return
    words, bits = np.arange(side * side, dtype=np.uint32), 2 * (side.bit_length() - 1)
    in_reverse = words.reshape((2,) * bits).T.reshape(-1)
    for way in (choice, "scatter" if choice == "gather" else "gather"):
        launch = {"threads": words.size // 4, "spec": {"GATHER": way == "gather"}, "push": [bits]}
        yield f"bit reversal, by {way}", _case(words, in_reverse, "bit_reversal.comp", launch)


def activations(fuse_below_bytes: Any, side: int) -> Pair:
    """Each step alone reads and writes about half as much as the advice allows."""
    values = _numbers(max(1, min(side * side, fuse_below_bytes // 16) // 512) * 512)
    expected = np.maximum(2 * values - 8, 0) + values
    for name, spans in (("fused", [(0, 3)]), ("in 4 dispatches", [(n, n) for n in range(4)])):
        launches = [{"threads": values.size // 4, "spec": dict(enumerate(it))} for it in spans]
        yield f"activation, {name}", _case(values, expected, "activation.comp", *launches)


PAIRS: dict[str, Callable[[Any, int], Pair]] = {
    "shared_row_words": transposes,
    "thread_tile": products,
    "gather_or_scatter": permutations,
    "fuse_below": activations,
}
