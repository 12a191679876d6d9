"""A probe's own GLSL, as jobs that prove their work."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from vkbench.device.shaders import BUILT
from vkbench.device.steps import Buffer, Dispatch, Uniform
from vkbench.kernels import arguments
from vkbench.kernels.source import kernel_of, load_shader, require_fit
from vkbench.kernels.spirv.reflection import Interface, reflect, spec_constants
from vkbench.measure.checksum import Checksum
from vkbench.measure.job import Job
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UsageError


class Shader:
    """Compiles a GLSL file, or reads SPIR-V. A relative path starts at the calling Python file.

    The shader includes "proof.glsl", starts its push constants with `uint iterations, done`,
    loops `iterations` times, and ends every thread with `prove(word)`.
    """

    def __init__(self, path: Path | str) -> None:
        caller = inspect.stack(0)[1].frame.f_globals.get("__file__", ".")
        self._file = load_shader(Path(caller).parent / path, [BUILT / "include"])
        self._require_contract(reflect(self._file.module, {}))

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
            options: Any other field of `Job`, such as `setup` or `differential`.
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
        if len(buffers) != len(slots):
            wanted = ", ".join(map(str, slots)) or "none"
            raise UsageError(f"buffers has {len(buffers)}, and {self._file.name} binds {wanted}")
        if type(workgroups) is not int or workgroups < 1:
            raise UsageError(f"workgroups takes a whole number above 0, not {workgroups!r}")
        if interface.workgroup_size[1:] != (1, 1):
            raise UsageError(f"{self._file.name}: a proof needs workgroups that lie along x")
        require_fit(interface, device)
        proof = Checksum(workgroups * interface.workgroup_size[0], proves)
        bound = [
            Uniform(buffer) if slot.kind == "uniform" else buffer
            for slot, buffer in zip(slots, buffers, strict=True)
        ]
        words = arguments.push_words([0, 0, *values], interface)[2:]
        step = Dispatch(kernel_of(self._file, interface), workgroups, (proof.buffer, *bound), words)
        return Job(step, proof, **options)

    def _require_contract(self, interface: Interface) -> None:
        name, leading = self._file.name, [(each.offset, each.type) for each in interface.push[:2]]
        if leading != [(0, "uint32"), (4, "uint32")]:
            raise UsageError(f"{name}: its push constants must start with `uint iterations, done`")
        if not interface.slots or interface.slots[0].binding or not interface.slots[0].writes:
            raise UsageError(f'{name}: it must include "proof.glsl", and call prove()')
