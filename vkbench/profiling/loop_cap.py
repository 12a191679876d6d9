"""Refuses a shader whose loops the driver cuts short, as lavapipe does without a word."""

from vkbench.device.steps import Buffer, Fill, Read
from vkbench.kernels.spirv.codes import Op
from vkbench.kernels.spirv.last_loop import with_last_loop
from vkbench.measure.bench import DeviceBench
from vkbench.model.errors import ProofError, UnsupportedError
from vkbench.model.notices import Notice
from vkbench.profiling.execution import run_steps
from vkbench.profiling.workspace import Workspace

WITNESS = Buffer("loop witness", 8)
WITNESS_TURNS = 4  # a compiler may peel the first off


def require_whole_loops(bench: DeviceBench, workspace: Workspace) -> None:
    """Runs a copy of each shader once, untimed. No GPU's driver is known to have such a cap."""
    for index, launch in enumerate(workspace.plan.launches):
        if bench.device.is_software and launch.shader.module.find(Op.LOOP_MERGE):
            _watch(bench, workspace, index)


def _watch(bench: DeviceBench, workspace: Workspace, index: int) -> None:
    launch = workspace.plan.launches[index]
    steps = [*workspace.reset(), *workspace.lead_up(index), Fill(WITNESS, WITNESS_TURNS)]
    try:
        if (free := launch.free_binding) is None:
            raise UnsupportedError("no binding is left")
        copy = workspace.changed_copy(launch, with_last_loop(launch.shader.module, free), WITNESS)
        witness = run_steps(bench, workspace, [*steps, copy, Read(WITNESS, 8)])[-1]
    except UnsupportedError as error:
        seen = f"The check that the driver runs every loop to its end cannot run: {error}."
        cause = "lavapipe ends an invocation's loops after 65,535 turns in all."
        bench.notices.add(Notice("loops-unchecked", seen, cause))
        return
    if witness != 2 * WITNESS_TURNS.to_bytes(4, "little"):
        raise ProofError(
            "the driver cut the shader's loops short, so its time and outputs would be of less "
            "work; lavapipe allows an invocation 65,535 turns in all, so give each fewer"
        )
