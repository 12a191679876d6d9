"""A bench whose times follow a rule, for testing searches and readers without a GPU."""

from vkbench.aspects.registry import ASPECTS
from vkbench.device.limits import require_supported
from vkbench.model.device import DeviceInfo
from vkbench.model.findings import AspectResult, Finding
from vkbench.model.notices import Notices
from vkbench.model.samples import Measurement, Sample
from vkbench.probe.running import read_aspect, sweep_aspect

PLAIN_GPU = DeviceInfo("plain", kind="discrete", subgroup_size=32)


class RuledBench:
    """`rule(job)` gives the nanoseconds of an iteration. The device's limits are enforced."""

    effort = 1.0

    def __init__(self, rule, device=PLAIN_GPU, **marks):
        self.rule, self.device, self.marks = rule, device, marks
        self.notices, self.jobs = Notices(), []

    def busy_threads(self):
        return 1024

    def start_afresh(self):
        pass

    def measure(self, job):
        require_supported(job.all_steps, self.device)
        self.jobs.append(job)
        count = 100 if job.looped else 1
        time_ns = count * self.rule(job)
        sample = Sample(count, time_ns, host_ns=time_ns + 20_000)
        return Measurement((sample,) * 3, "native", **self.marks)


def run_aspect(name, bench, earlier=None):
    aspect = ASPECTS[name]
    context = aspect.context(bench.device, earlier or {})
    return read_aspect(aspect, sweep_aspect(aspect, bench, context), context)


def found(**values):
    """An earlier aspect's result, with these exact findings."""
    findings = {name: Finding(value, "", value, value) for name, value in values.items()}
    return AspectResult("measured", findings=findings)
