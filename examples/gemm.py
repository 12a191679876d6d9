"""A matrix multiply to tune: `vkbench tune examples/gemm.py`. On a phone, add --params n=512."""

from functools import cache

import numpy as np

import vkbench

SPACE = {
    "threads_x": [8, 16, 32],
    "threads_y": [4, 8, 16, 32],
    "thread_tile_m": [2, 4, 8, 16],
    "thread_tile_n": [2, 4, 8, 16],
    "depth": [4, 8, 16, 32],
    "width": [1, 2, 4],
    "pad": [0, 4],
}


@cache
def matrices(n):
    a, b = np.random.default_rng(n).uniform(-1, 1, (2, n, n)).astype("float32")
    return a, b, a @ b


def case(
    threads_x=16, threads_y=16, thread_tile_m=4, thread_tile_n=4, depth=8, width=4, pad=0, n=2048
):
    tile_m, tile_n = threads_y * thread_tile_m, threads_x * thread_tile_n
    threads, sums = threads_x * threads_y, thread_tile_m * thread_tile_n
    if not 64 <= threads <= 512 or sums > 128 or threads * sums > 32768:
        return None
    if width > thread_tile_n or n % tile_m or n % tile_n or n % depth:
        return None
    a, b, product = matrices(n)
    result = vkbench.Buffer(product.nbytes)
    launch = vkbench.Launch(
        "gemm.comp",
        workgroups=(n // tile_n, n // tile_m),
        bindings={"a": vkbench.Buffer(a), "b": vkbench.Buffer(b), "c": result},
        defines={"WIDTH": width},
        spec={
            "local_size_x": threads_x,
            "local_size_y": threads_y,
            "ROWS": thread_tile_m,
            "COLUMNS": thread_tile_n,
            "DEPTH": depth,
            "PAD": pad,
        },
        push=[n],
    )
    return vkbench.Case([launch], expect={result: product}, flops=2 * n**3)
