"""Holding a pipeline to one wave width, from the job down to what the driver is asked."""

import re
from contextlib import closing
from dataclasses import replace

import pytest

from tests.runner_support.harness import VALIDATION, encode, fake_loader, lavapipe, spirv, talk
from vkbench.device.gpu import Gpu
from vkbench.device.steps import beyond_kompute
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UnsupportedError
from vkbench.model.target import Target
from vkbench.probe import busy_job, largest_workgroup, usual_width

XE = DeviceInfo(
    "three widths",
    subgroup_size=32,
    subgroup_sizes=(8, 16, 32),
    max_workgroup_subgroups=64,
    max_workgroup_size=1024,
)
FULL_SUBGROUPS_FLAG = 2


def described(environment=None):
    return DeviceInfo.from_json(talk(["devices"], environment).answer(0)[0])


def pinned_steps(*subgroups):
    pinned = [f"pinned {2 + at} 1 - 0 - {each}" for at, each in enumerate(subgroups)]
    return ["open 0", f"shader 1 {encode(spirv('empty'))}", *pinned]


@pytest.mark.parametrize("sizes", [(), (32,)])
def test_a_device_without_a_choice_keeps_its_job_and_engine(sizes):
    device, job = replace(XE, subgroup_sizes=sizes, max_workgroup_subgroups=0), busy_job(64, 1)
    assert job.pinned(device, 32, 64) == job
    assert (usual_width(device), largest_workgroup(device, 32)) == (32, 1024)
    assert beyond_kompute(job.all_steps) is None


@pytest.mark.parametrize(
    ("width", "size", "reason"), [(64, 64, "are 8, 16, 32, not 64"), (8, 513, "holds 512 threads")]
)
def test_a_pin_that_vulkan_forbids_is_refused(width, size, reason):
    with pytest.raises(UnsupportedError, match=reason):
        busy_job(size, 1).pinned(XE, width, size)


def test_only_widths_that_compute_can_require_are_described():
    device = described(fake_loader("widths"))
    assert (device.subgroup_sizes, device.max_workgroup_subgroups) == ((8, 16, 32), 64)
    assert described(fake_loader("fragment-widths")).subgroup_sizes == ()


@pytest.mark.parametrize("subgroups", ["0:full", "4:full", "24:full", "64:partial"])
def test_the_runner_refuses_a_width_that_the_device_lacks(subgroups):
    reply = talk(pinned_steps(subgroups), fake_loader("widths")).replies[-1]
    assert reply.startswith("error unsupported the device cannot be held")


def test_the_validation_layer_accepts_a_pin():
    result = talk(pinned_steps(f"{described().subgroup_sizes[0]}:partial"), VALIDATION)
    assert (result.replies, result.stderr) == (["ok"] * 3, "")


def test_a_pinned_job_reaches_the_driver_through_the_native_engine(monkeypatch):
    for name, value in (lavapipe() | fake_loader("widths")).items():
        monkeypatch.setenv(name, value)
    with closing(Gpu(Target())) as gpu:
        for width, size in [(16, 32), (32, 33)]:
            steps = [busy_job(size, 1).pinned(gpu.info, width, size).with_iterations(1)]
            assert beyond_kompute(steps) == "a required subgroup size"
            gpu.run(steps, gpu.engine_for(steps))
        worker = gpu._worker("native")
    asked = re.findall(r"width (\d+) flags (\d+)", worker.stderr)
    assert asked == [("16", str(FULL_SUBGROUPS_FLAG)), ("32", "0")]
