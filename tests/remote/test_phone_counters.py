"""A stand-in phone with a fake Mali behind it, from the commands down to the ioctls."""

import json

import pytest

import vkbench
from tests.driver_counts import G715, MALI
from tests.remote.shelf import SAXPY
from tests.runner_support.harness import fake_kernel
from vkbench.cli.profile_view import describe
from vkbench.model.device import ARM


@pytest.fixture
def mali(phone):
    phone.description = {"vendor_id": ARM, "kind": "integrated", "name": "Mali-G715"}
    phone.environment = fake_kernel(MALI, gpu=G715)
    return phone


def test_sample_counters_reads_a_phone(mali):
    with vkbench.sample_counters(target=vkbench.Target(android=True)) as recording:
        pass
    found = recording.result
    assert found.of_active_cycles and found.counters["arithmetic_percent"] == pytest.approx(42.5)
    assert found.derived["l2_miss_percent"] == 25 and "counters" not in found.unavailable
    assert "no real phone" in found.sources["arithmetic_percent"]


def test_doctor_and_its_timeline_show_them_with_the_drivers_claims(mali, tmp_path):
    found = vkbench.doctor(target=vkbench.Target(android=True, trace=tmp_path / "t.json"))
    assert (found.device.stated_cores, found.device.stated_l2_bytes) == (3, 512 << 10)
    assert found.checks[-1].name == "counters" and "fma_percent 30" in found.checks[-1].detail
    trace = json.loads((tmp_path / "t.json").read_bytes())
    assert "no real phone" in trace["otherData"]["sources"]["texture_percent"]
    assert "dram_read_gbps" in {each["name"] for each in trace["traceEvents"] if each["ph"] == "C"}


@pytest.mark.parametrize("fault", ["", "denied"])
def test_a_profile_shows_them_or_why_not(mali, fault):
    mali.environment["FAKE_FAULT"] = fault
    saxpy = {"threads": 1024, "buffers": ["4KiB"] * 2, "push": [2.0], "ceilings": False}
    found = vkbench.profile(SAXPY, **saxpy, count=False, target=vkbench.Target(android=True))
    shown = " ".join(" ".join(describe(found)).split())
    assert ("counters-unproven" in [each.kind for each in found.warnings]) == (not fault)
    if fault:
        assert "/dev/mali0: Permission denied" in shown
    else:
        assert found.counters.while_running["load_store_percent"] == pytest.approx(11)
        assert found.counters.external_gbps > 0 and "L2 miss 25%" in shown
