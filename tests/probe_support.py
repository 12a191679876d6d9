"""A user's probe with slots for mistakes, and a bench whose times follow from the push constant."""

from dataclasses import dataclass, field
from pathlib import Path

from tests.made_aspects import MadeBench
from vkbench.model.samples import Measurement, Sample

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "divergence.py"
CACHE_BYTES = 1 << 16
SHADER = """\
#version 450
#include "proof.glsl"
layout(local_size_x_id = 0) in;
layout(push_constant) uniform Push { uint iterations, done, words; };
layout(binding = 1) readonly buffer Data { uint data[]; };
void main() {
    uint sum = 0u;
    for (uint turn = 0u; turn < iterations; turn++) sum += data[(turn * 33u + sum) % words];
    prove(sum);
}
"""
_PROBE = """\
from math import inf, nan
import numpy as np
from vkbench import probe as vk
SHADERS, X = [vk.Shader("gather.comp")], vk.Axis("x")
def job(probe, size=4096, **changes):
    data = vk.Buffer("data", size)
    given = dict(workgroups=1, push=[size // 4], constants={{0: 32}}, proves=lambda n: n)
    given |= dict(buffers=[data], setup=[vk.Fill(data, 1)])
    return SHADERS[0].job(probe.device, **given | changes)
def sweep(probe):
    {sweep}
def read(table, context):
    time = vk.time_estimate(vk.select(table, "a"))
    reading = vk.Reading({{"time_ns": vk.estimated(time, "ns", "A turn.", plot="p")}})
    reading.plots.append(vk.Curve("p", "Turns", X, X, [vk.points(table, "n").series("a")]))
    {read}
    return reading
{end}
"""
JOB_LINE, SWEEP_LINE, DEF_READ_LINE, READ_LINE, END_LINE = 9, 11, 12, 16, 18
SWEEP = 'probe.run([vk.Point(job(probe), "a", n=1)])'


def listing(*names, more=""):
    return f"ASPECTS = [vk.Aspect(name, 'a turn', sweep, read, {more}) for name in {names}]"


def write_probe(folder, name="mine.py", *, sweep=SWEEP, read="pass", end=None, shader=SHADER):
    (folder / "gather.comp").write_text(shader)
    text = _PROBE.format(sweep=sweep, read=read, end=end or listing("Mine"))
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


@dataclass
class CacheBench(MadeBench):
    """A turn takes `value` nanoseconds, or four times that once the buffer outgrows the cache."""

    jobs: list = field(default_factory=list)
    stop_after: int | None = None  # so many jobs, as by Ctrl-C

    def measure(self, job):
        if len(self.jobs) == self.stop_after:
            raise KeyboardInterrupt
        self.jobs.append(job)
        turn_ns = self.value * (4 if 4 * job.step.push[0] > CACHE_BYTES else 1)
        return Measurement((Sample(50_000, 50_000 * turn_ns),) * 5, "native")
