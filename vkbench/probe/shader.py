"""A probe's own GLSL, as jobs that prove their work."""

import inspect
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from pathlib import Path
from typing import Any

from vkbench.device.shaders import BUILT
from vkbench.device.steps import Buffer, Dispatch, Step, Uniform, Write
from vkbench.kernels import arguments
from vkbench.kernels.glsl import Compilation
from vkbench.kernels.source import kernel_of, load_shader, require_fit
from vkbench.kernels.spirv.reflection import Interface, reflect, spec_constants
from vkbench.measure.checksum import Checksum
from vkbench.measure.job import Job, Verdict
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import ProofError, UsageError

_RECORDED: ContextVar[list["Shader"]] = ContextVar("shaders")


@contextmanager
def recording_shaders() -> Iterator[list["Shader"]]:
    """Every shader that the block makes, wherever it keeps them."""
    token = _RECORDED.set([])
    try:
        yield _RECORDED.get()
    finally:
        _RECORDED.reset(token)


class Shader:
    """Compiles a GLSL file, or reads SPIR-V. A relative path starts at the calling Python file.

    The shader includes "proof.glsl", starts its push constants with `uint iterations, done`,
    loops `iterations` times, and ends every thread with `prove(word)`.
    """

    def __init__(self, path: Path | str) -> None:
        caller = inspect.stack(0)[1].frame.f_globals.get("__file__", ".")
        self._file = load_shader(
            Path(caller).parent / path, Compilation(includes=(BUILT / "include",))
        )
        self._require_contract(reflect(self._file.module, {}))
        _RECORDED.get([]).append(self)

    @property
    def spirv(self) -> bytes:
        return self._file.module.code

    def job(
        self,
        device: DeviceInfo,
        workgroups: int,
        *,
        proves: Callable[[int], int],
        push: Sequence[float] | Mapping[str, float] = (),
        constants: Mapping[str | int, float] | None = None,
        buffers: Sequence[Buffer] = (),
        setup: Sequence[Step] = (),
        wave_width: int | None = None,
        **options: Any,
    ) -> Job:
        """One grid of workgroups.

        Args:
            device: Whose limits the shader must fit.
            workgroups: How many to launch.
            proves: From the iterations, the word that every thread must prove.
            push: The push constants after the first two, in order or by name.
            constants: Specialization constants, by name or id.
            buffers: For the bindings after 0, in rising order.
            setup: Steps that run untimed before each round, such as `Write` and `Fill`.
            wave_width: One of `wave_widths(device)`; ignored where that is empty.
            options: Any other field of `Job`, such as `target_ms` or `differential`.
        """
        module = self._file.module
        try:
            _, (choice, *more) = arguments.spec_choices(constants or {}, spec_constants(module, {}))
            interface = reflect(module, choice.words)
            values = arguments.push_values(push, interface.push[2:])
        except UsageError as error:
            said = str(error).replace("--push", "push").replace("--spec", "constants")
            raise UsageError(f"{self._file.name}: {said}") from None
        if more:
            raise UsageError("a job takes one value of each constant; make a point for each")
        slots = interface.slots[1:]
        _require_resources(buffers, setup)
        if len(buffers) != len(slots):
            wanted = ", ".join(map(str, slots)) or "none"
            raise UsageError(f"buffers has {len(buffers)}, and {self._file.name} binds {wanted}")
        if not _is_count(workgroups):
            raise UsageError(f"workgroups takes a whole number above 0, not {workgroups!r}")
        if interface.workgroup_size[1:] != (1, 1):
            raise UsageError(f"{self._file.name}: a proof needs workgroups that lie along x")
        require_fit(interface, device)
        if not (callable(proves) and isinstance(proves(1), Integral)):
            raise UsageError("proves takes a function from the iterations to a whole number")
        groups = int(workgroups)
        proof = _TellingChecksum(groups * interface.workgroup_size[0], lambda n: int(proves(n)))
        bound = [
            Uniform(buffer) if slot.kind == "uniform" else buffer
            for slot, buffer in zip(slots, buffers, strict=True)
        ]
        words = arguments.push_words([0, 0, *values], interface)[2:]
        step = Dispatch(kernel_of(self._file, interface), groups, (proof.buffer, *bound), words)
        job = Job(step, proof, tuple(setup), **options)
        return job.pinned(device, wave_width, interface.workgroup_size[0]) if wave_width else job

    def _require_contract(self, interface: Interface) -> None:
        name, leading = self._file.name, [(each.offset, each.type) for each in interface.push[:2]]
        if leading != [(0, "uint32"), (4, "uint32")]:
            raise UsageError(f"{name}: its push constants must start with `uint iterations, done`")
        for slot in interface.slots:
            if slot.kind not in ("storage", "uniform") or slot.count != 1:
                raise UsageError(f"{name}: {slot} is not one buffer, which is all a probe binds")
        if not interface.slots or interface.slots[0].binding or not interface.slots[0].writes:
            raise UsageError(f'{name}: it must include "proof.glsl", and call prove()')


class _TellingChecksum(Checksum):
    """In a new shader a wrong proof is a mistake to be found, so this one gives the words."""

    _COHERENT = False  # a user's SPIR-V may declare the buffer without that

    def judge(self, dispatched: Sequence[int], reads: Sequence[bytes]) -> Verdict:
        verdict = super().judge(dispatched, reads)
        ranges = [pair for pair in struct.iter_unpack("<II", reads[0]) if pair[0] <= pair[1]]
        if not (verdict.errors and ranges):
            return verdict
        low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
        raise ProofError(
            f"the proof does not hold: over {len(dispatched)} dispatches with {sum(dispatched)} "
            f"iterations in all, `proves` adds up to "
            f"{sum(map(self.expected, dispatched)) & 0xFFFFFFFF}, "
            f"and the threads' words to {low if low == high else f'between {low} and {high}'}",
            verdict.errors,
        )


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0


def _require_resources(buffers: object, setup: object) -> None:
    """Or the worker would be the one to refuse them, in its own terms."""
    if not (isinstance(buffers, Sequence) and all(isinstance(each, Buffer) for each in buffers)):
        raise UsageError("buffers takes a list of Buffer(name, size_bytes); setup can fill them")
    for size in (each.size_bytes for each in buffers):
        if not _is_count(size):
            raise UsageError(f"a Buffer's size is a whole number above 0, not {size!r:.40}")
    if not (isinstance(setup, Sequence) and all(isinstance(each, Step) for each in setup)):
        raise UsageError(
            "setup takes a list of steps, such as Write(buffer, data) and Fill(buffer)"
        )
    if any(isinstance(each, Write) and not isinstance(each.data, bytes) for each in setup):
        raise UsageError("Write takes bytes, as from array.tobytes()")
