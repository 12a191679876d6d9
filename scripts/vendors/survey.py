"""Compiles every probe for one target, and judges the machine code as a run would."""

from contextlib import closing
from dataclasses import dataclass, replace
from typing import Literal

from scripts.vendors import probes
from scripts.vendors.targets import QUICK, StandIn
from vkbench.device.gpu import Gpu
from vkbench.device.steps import Dispatch
from vkbench.kernels import listings
from vkbench.kernels.premises import breaches, premise_of
from vkbench.measure.bench import DeviceBench
from vkbench.measure.job import Job
from vkbench.model.errors import MeasurementError, UnsupportedError
from vkbench.model.target import Target

State = Literal["ok", "-", "withheld", "FAILED"]

_NO_DOT = "the chip has no dot product instruction, so the driver emulates it"
_NO_MATRIX = "the chip has no matrix units, so the driver emulates them"
_STORE = "RADV makes a plain store of it, unless its result is used"
_LOOPED = "PanVK makes a loop of every shuffle"
_NO_ROOM = "a wave of 32 has 32 registers for a thread, and eight vectors alone fill them"
# Premises that no shader of ours could meet, and why. Any other breach is a fault to mend.
WITHHELD = {
    ("polaris10", "int8_dot"): _NO_DOT,
    ("vega10", "int8_dot"): _NO_DOT,
    ("navi10", "int8_dot"): _NO_DOT,
    ("navi21-llvm", "chase_constant"): "RADV's LLVM back end keeps the chase on vector loads",
    ("tgl", "matrix_f16_f32"): _NO_MATRIX,
    ("tgl", "matrix_s8_s32"): _NO_MATRIX,
    ("tgl", "matrix_u8_u32"): _NO_MATRIX,
    **{(name, "exchange_shared"): _STORE for name in (*QUICK, "gfx1201-new")},
    **{(name, "eight_loads"): _NO_ROOM for name in ("tgl", "tgl-new", "dg2")},
    ("gfx1201-new", "exchange_device"): _STORE,
    ("g610", "subgroup_shuffle"): _LOOPED,
    ("g610-new", "subgroup_shuffle"): _LOOPED,
}


@dataclass(frozen=True)
class Cell:
    state: State
    why: str = ""


def survey(target: StandIn) -> dict[str, Cell]:
    """A cell for each probe, by name."""
    with closing(Gpu(Target(engine="native"), target)) as gpu:
        bench = DeviceBench(gpu)
        return {
            row.name: _judge(bench, row, WITHHELD.get((target.place, row.name)))
            for row in probes.rows(gpu.info, target.registers)
        }


def _judge(bench: DeviceBench, row: probes.Row, cause: str | None) -> Cell:
    try:
        found = [_breach(bench, job) for job in row.jobs]
    except UnsupportedError as error:
        return Cell("-", str(error))
    except MeasurementError as error:
        return Cell("FAILED", str(error))
    breach = next(filter(None, found), None)
    if breach and not (row.is_search and None in found):
        return Cell("withheld", cause) if cause else Cell("FAILED", f"the compiler {breach}")
    if cause:
        return Cell("FAILED", "its premise holds, yet it is listed as withheld")
    return Cell("ok", f"a shape is left out, for the compiler {breach}" if breach else "")


def _breach(bench: DeviceBench, job: Job) -> str | None:
    """Stricter than a run: no evidence is a breach, and so is any spill."""
    step = job.with_iterations(1)
    assert isinstance(step, Dispatch)
    premise, compiled = premise_of(step.kernel), bench.compiled(step)
    instruction_set = listings.instruction_set_of(bench.device.driver_name)
    if premise is None or instruction_set is None or not compiled.listing:
        return "gave no listing, or the kernel states no premise"
    instructions, loops = listings.parse(compiled.listing, instruction_set)
    if not listings.is_understood(instructions, instruction_set):
        return "listed no write that vkbench can read"
    if premise.least and not loops:
        return "listed no loop"
    premise = replace(premise, may_spill=False)
    return next(breaches(premise, step.kernel, compiled, instruction_set), None)
