"""Stand-ins for the atomics tests: a bench with made-up rates, and shaders with planted faults."""

import contextlib
import re
import shlex
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from vkbench.kernels.glsl import find_tool
from vkbench.model.atomic_options import POWERS_OF_TWO, Variant
from vkbench.model.device import DeviceInfo
from vkbench.model.heatmap import Cell, LayoutSweep
from vkbench.model.notices import Notices
from vkbench.model.samples import Measurement, Sample

SHADERS = Path(__file__).resolve().parents[1] / "shaders"
MADE_UP_GPU = DeviceInfo(
    "Made-up GPU",
    kind="discrete",
    subgroup_size=32,
    max_workgroup_size=1024,
    max_storage_bytes=1 << 31,
    max_allocation_bytes=1 << 32,
    heap_bytes=1 << 36,
)
_APPLY = "Word old = apply(at, operand, expected);"
_VICTIM = "gl_GlobalInvocationID.x == 5u"
FAULTS = {
    "not atomic": (_APPLY, "Word old = TARGET; TARGET = outcome(old, operand, expected);"),
    "one update lost": (
        _APPLY,
        f"Word old = TARGET; if (!({_VICTIM} && done + turn == 0u)) "
        "old = apply(at, operand, expected);",
    ),
    "one turn skipped": ("turn < count;", f"turn + uint({_VICTIM}) < count;"),
    "reports its word": (_APPLY, "Word old = words[gl_GlobalInvocationID.x] = at;"),
    "no work": ("turn < count;", "turn < zero;"),
    "wrong value returned": (
        _APPLY,
        f"{_APPLY} if ({_VICTIM} && turn == 0u) old = from_bits(halves(old).x ^ 1u);",
    ),
}


@cache
def faulty_spirv(shader, fault):
    source = (SHADERS / "atomic.comp").read_text()
    sound, broken = FAULTS[fault]
    assert source.count(sound) == 1
    defines = re.search(rf"// variant {shader.removeprefix('atomic.')}:(.*)", source)[1]
    with tempfile.TemporaryDirectory() as folder:
        path, built = Path(folder, "faulty.comp"), Path(folder, "faulty.spv")
        path.write_text(source.replace(sound, broken))
        options = ["--target-env", "vulkan1.1", f"-I{SHADERS}", *shlex.split(defines)]
        subprocess.run([find_tool("glslangValidator"), *options, "-o", built, path], check=True)
        return built.read_bytes()


def merging_rate(contention, padding):
    """Breaks at contention 4, merges from 32, and ignores padding from 16 on."""
    sharing = max(1, contention / 2) if contention < 32 else contention / 64
    return (
        200_000 / max(1, sharing / min(padding, 16)) / (min(padding, 16) if contention < 32 else 1)
    )


def made_sweep(rate=merging_rate, spread=1.02, axis=POWERS_OF_TWO, **variant):
    cells = [
        Cell(contention, padding, value, value / spread, value * spread)
        for contention in axis
        for padding in axis
        if (value := rate(contention, padding))
    ]
    return LayoutSweep("Made-up GPU", Variant(**variant), tuple(cells), 1024, 46, 4096)


class MadeUpBench:
    """Times a job from its layout. `mishap` sees each job first, and may raise."""

    effort = 1.0
    gpu = SimpleNamespace(note_sleep=lambda: None)

    def __init__(self, device=MADE_UP_GPU, mishap=lambda job: None, placement=lambda name: 1.0):
        self.device, self.notices, self.jobs = device, Notices(), []
        self._mishap, self._placement = mishap, placement

    def busy_threads(self):
        return 16_384

    def start_afresh(self):
        pass

    def measure(self, job):
        self._mishap(job)
        self.jobs.append(job)
        threads, iterations = job.step.kernel.constants[0] * job.step.groups, job.iterations or 64
        rate = 4 if job.differential else merging_rate(*job.step.push[:2])
        time_ns = 1000 * threads * iterations / rate / self._placement(job.step.bindings[0].name)
        return Measurement((Sample(iterations, time_ns),) * job.min_samples, "native")

    def stand_in(self, monkeypatch):
        """Be the bench that `atomic` and `heatmap` open."""
        for module in ("atomic", "heatmaps"):
            opener = lambda *_, **__: contextlib.nullcontext(self)  # noqa: E731
            monkeypatch.setattr(f"vkbench.api.{module}.open_bench", opener)
        monkeypatch.setattr("vkbench.reporting.painter.Painter.prepare", lambda *_: None)
        return self
