"""Refuses a shader whose loops the driver cuts short, as lavapipe does without a word."""

from dataclasses import replace

from vkbench.device.steps import Buffer, Fill, Read
from vkbench.kernels.spirv.codes import Op
from vkbench.kernels.spirv.last_loop import with_last_loop
from vkbench.kernels.spirv.module import Module
from vkbench.kernels.spirv.reflection import MAX_BINDINGS
from vkbench.measure.bench import DeviceBench
from vkbench.model.errors import ProofError
from vkbench.model.notices import Notice
from vkbench.profiling.execution import run_steps
from vkbench.profiling.launch import Launch
from vkbench.profiling.workspace import Workspace

WITNESS = Buffer("loop witness", 8)
WITNESS_TURNS = 4  # a compiler may peel the first off


def require_whole_loops(
    bench: DeviceBench, module: Module, launch: Launch, workspace: Workspace
) -> None:
    """Runs a copy of the shader once, untimed. No GPU's driver is known to have such a cap."""
    if not bench.device.is_software or not module.find(Op.LOOP_MERGE):
        return
    step, taken = launch.dispatch(workspace.buffers), launch.kernel.bindings or ()
    if len(taken) == MAX_BINDINGS:
        seen = "No binding is left for the check that the driver runs every loop to its end."
        cause = "lavapipe ends an invocation's loops after 65,535 turns in all."
        bench.notices.add(Notice("loops-unchecked", seen, cause))
        return
    free = min(set(range(MAX_BINDINGS)) - {*taken})
    kernel = replace(launch.kernel, spirv=with_last_loop(module, free), bindings=(*taken, free))
    watched = replace(step, kernel=kernel, bindings=(*step.bindings, WITNESS))
    steps = [*workspace.reset(), Fill(WITNESS, WITNESS_TURNS), watched, Read(WITNESS, 8)]
    witness = run_steps(bench, launch, workspace, steps)[-1]
    if witness != 2 * WITNESS_TURNS.to_bytes(4, "little"):
        raise ProofError(
            "the driver cut the shader's loops short, so its time and outputs would be of less "
            "work; lavapipe allows an invocation 65,535 turns in all, so give each fewer"
        )
