"""`vkbench atomic`. Scripts read its first four lines, so anything more goes on later ones."""

from typing import TYPE_CHECKING

import vkbench
from vkbench.cli.display import plain, print_json
from vkbench.model.atomic_options import AtomicMemory, Op, Order, Pattern, WordType
from vkbench.model.target import Target

if TYPE_CHECKING:
    from vkbench.atomics.single import AtomicResult

SHORT_FLAGS = {"w": "workgroups", "c": "contention", "p": "padding", "i": "iterations"}


def command(
    *,
    workgroups: int = 1,
    contention: int = 1,
    padding: int = 1,
    iterations: int = 128,
    workgroup_size: int | None = None,
    op: Op = "add",
    type: WordType = "u32",
    pattern: Pattern = "contiguous",
    memory: AtomicMemory = "device",
    order: Order = "relaxed",
    use_result: bool = False,
    seed: int = 0,
    latency: bool = False,
    json: bool = False,
    target: Target,
) -> int:
    """Measure one configuration of atomic operations, and verify its result.

    Thread t works on word (t / contention) * padding.

    Args:
        workgroups: How many workgroups to run.
        contention: Threads on each word.
        padding: Words from one used word to the next.
        iterations: Operations by each thread; of cas-loop, attempts.
        workgroup_size: Threads in a workgroup. Without it, the most that the device allows.
        op: The operation. cas is one attempt, and cas-loop an increment by retry.
        type: The type of a word.
        pattern: Which threads share a word: neighbours, threads of different warps, neighbours
            in two branches, or threads picked at random.
        memory: Where the words are: device-local, a workgroup's shared memory, or host-visible.
        order: The memory order.
        use_result: Consume the value that each operation returns.
        seed: Picks the threads of the random pattern.
        latency: Also time an add that waits for the one before it, in device and shared memory.
        json: Print one JSON document and nothing else.
    """
    result = vkbench.atomic(
        workgroups=workgroups,
        contention=contention,
        padding=padding,
        iterations=iterations,
        workgroup_size=workgroup_size,
        op=op,
        type=type,
        pattern=pattern,
        memory=memory,
        order=order,
        use_result=use_result,
        seed=seed,
        latency=latency,
        target=target,
    )
    if json:
        print_json(result.to_json())
    else:
        print("\n".join(map(plain, _lines(result))))
    return 1 if result.errors else 0


def _lines(result: "AtomicResult") -> list[str]:
    from vkbench.atomics.numbers import decimal

    launch = result.launch
    device = (
        f"Device: {result.device.label}, "
        f"workgroups ({launch.workgroup_size}, 1) x {launch.workgroups}"
    )
    errors = f"Kernel errors: {result.errors}"
    if result.throughput is None:
        return [device, errors]
    low, high = decimal(result.throughput_low or 0), decimal(result.throughput_high or 0)
    clock = "GPU timestamps" if result.timer == "gpu" else "the host's clock"
    lines = [
        device,
        f"Throughput: {decimal(result.throughput)} atomic operations per microsecond",
        f"Time: {decimal(result.time_us or 0, digits=3)} microseconds",
        errors,
        f"Interval: {low} to {high}, over {len(result.rounds)} allocations",
        f"Operation: {result.variant}",
        f"Engine: {result.engine}, timed by {clock}",
    ]
    if result.attempts_per_success is not None:
        lines.append(f"Attempts per success: {result.attempts_per_success:.2f}")
    lines += [
        f"Latency in {memory} memory: {found.value:.1f} ns ({found.low:.1f} to {found.high:.1f})"
        for memory, found in result.latency_ns.items()
    ]
    return lines
