"""Three tiny aspects and a bench with no device, for testing what surrounds the measuring."""

import json
from dataclasses import dataclass, field

import pytest

from vkbench.api.arch_run import run_request
from vkbench.api.request import make_request
from vkbench.aspects.registry import ASPECTS
from vkbench.model.device import DeviceInfo
from vkbench.model.findings import Finding, Reading
from vkbench.model.notices import Notices
from vkbench.probe.aspect import Aspect, Setting, sensitivity

NAMES = ["CoreCount", "RegCount", "Gflops"]


@dataclass
class MadeBench:
    device: DeviceInfo = field(default_factory=lambda: DeviceInfo("Made GPU", kind="discrete"))
    value: int = 10  # what every sweep sees
    faults: dict = field(default_factory=dict)  # an exception or a function, by aspect
    effort: float = 1.0
    notices: Notices = field(default_factory=Notices)
    swept: list = field(default_factory=list)

    def start_afresh(self):
        pass


def _aspect(name, finding, needs=(), **settings):
    def sweep(probe):
        probe.bench.swept.append(name)
        if isinstance(fault := probe.bench.faults.get(name), BaseException):
            raise fault
        if fault:
            fault()
        probe.add_row("seen", count=probe.bench.value)

    def read(table, context):
        value = table["count"].iloc[0] * (context.number("CoreCount", "cores") or 1)
        return Reading({finding: Finding(value, "things", value, value)})

    return Aspect(name, f"the {finding}", sweep, read, needs, settings)


@pytest.fixture
def made_aspects():
    real = dict(ASPECTS)
    made = [
        _aspect("CoreCount", "cores"),
        _aspect(
            "RegCount",
            "registers_per_thread",
            ("CoreCount",),
            sensitivity=sensitivity(0.2),
            min_registers=Setting(8, 4, 1024, "the fewest"),
            max_registers=Setting(512, 8, 1024, "the most"),
        ),
        _aspect("Gflops", "fp32_gflops"),
    ]
    ASPECTS.clear()
    ASPECTS.update({aspect.name: aspect for aspect in made})
    yield
    ASPECTS.clear()
    ASPECTS.update(real)


def run(out, *names, bench=None, progress=None, **flags):
    flags.setdefault("everything", not names and "clear" not in flags)
    return run_request(make_request(names, out=out, **flags), bench or MadeBench(), progress)


def saved(folder):
    return json.loads((folder / "report.json").read_text())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
