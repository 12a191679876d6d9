"""Timelines and counters, on lavapipe and a stand-in NVML."""

import json
import time
from contextlib import closing
from dataclasses import replace
from itertools import pairwise

import pynvml
import pytest

import vkbench
from tests.profile_support import EXAMPLES, StandInNvml, plan
from vkbench.device import counters, trace
from vkbench.device.gpu import Gpu
from vkbench.device.nvml import Nvml, UnreadableError
from vkbench.device.sensors import Sensors
from vkbench.device.steps import Buffer, Write
from vkbench.device.trace import tracing
from vkbench.measure.bench import DeviceBench
from vkbench.measure.busy import busy_job
from vkbench.model.device import DeviceInfo
from vkbench.profiling import load
from vkbench.profiling.workspace import Workspace

LAVAPIPE = vkbench.Target(device="llvmpipe", engine="native")
UUID = "0123456789abcdef0123456789abcdef"
PERCENT = {pynvml.NVML_GPM_METRIC_FP32_UTIL: 8.0, pynvml.NVML_GPM_METRIC_DRAM_BW_UTIL: float("nan")}


@pytest.fixture
def gpu():
    with closing(Gpu(LAVAPIPE)) as opened:
        yield opened


@pytest.fixture
def nvml(gpu, monkeypatch):
    """Makes lavapipe pass for a card that NVML knows."""
    gpu.info = replace(gpu.info, kind="discrete", uuid=UUID, platform={"system": "Windows"})
    monkeypatch.setattr(counters, "open_for_sensing", lambda _target: gpu)
    return StandInNvml(monkeypatch, UUID, PERCENT)


def events(path, phase):
    return [each for each in json.loads(path.read_text())["traceEvents"] if each["ph"] == phase]


def test_a_timeline_has_compiles_uploads_and_dispatches(gpu, tmp_path):
    with tracing(gpu, tmp_path / "new" / "t.json"):
        gpu.run(
            [Write(Buffer("data", 8), bytes(8)), *[busy_job(8, 1).with_iterations(9)] * 20],
            "native",
        )
    slices = events(tmp_path / "new" / "t.json", "X")
    assert {"compile busy", "upload data", "dispatch busy"} <= {each["name"] for each in slices}
    assert sum(each["name"] == "busy" for each in slices) == 20
    for track in {each["tid"] for each in slices}:
        for first, second in pairwise(each for each in slices if each["tid"] == track):
            assert 0 <= first["ts"] <= first["ts"] + first["dur"] <= second["ts"] + 1e-6
    assert not gpu.listeners


@pytest.mark.parametrize("name", [".", "file/t.json"])
def test_an_unwritable_path_is_said_first(gpu, tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(vkbench.UsageError), tracing(gpu, tmp_path / name):
        pytest.fail("measuring began")


def test_an_interrupted_run_leaves_its_timeline(gpu, tmp_path):
    with pytest.raises(KeyboardInterrupt), tracing(gpu, tmp_path / "t.json"):
        raise KeyboardInterrupt
    assert events(tmp_path / "t.json", "i")[0]["name"] == "stopped: KeyboardInterrupt"


def test_other_commands_take_trace(run_cli, tmp_path):
    arguments = ["-w", 2, "-c", 8, "-p", 4, "-i", 16, "-d", "llvmpipe", "--trace", "t.json"]
    done = run_cli("atomic", *arguments, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert any("atomic" in each["name"] for each in events(tmp_path / "t.json", "X"))


def test_sysfs_is_read_by_a_second_worker_and_becomes_a_track(gpu, tmp_path, monkeypatch):
    class Thermometer:
        path, quantity, value = str(tmp_path / "temp"), "temperature_c", staticmethod(float)

    def open_sensors(opened):
        sensing.append(opened)
        absent = dict.fromkeys(("clock_mhz", "load_percent", "power_w"), "no file")
        return Sensors(opened.sense, (Thermometer(),), absent)

    sensing = []
    (tmp_path / "temp").write_text("41")
    monkeypatch.setattr(trace, "open_sensors", open_sensors)
    monkeypatch.setattr(counters, "open_sensors", open_sensors)
    with tracing(gpu, tmp_path / "t.json"):
        pass
    first = events(tmp_path / "t.json", "C")[0]
    assert (first["name"], first["args"]) == ("temperature_c", {"value": 41})
    assert sensing[-1] is not gpu


def test_sample_counters_lists_what_it_read_and_what_it_could_not(nvml, tmp_path):
    with vkbench.sample_counters(target=vkbench.Target(trace=tmp_path / "t.json")) as recording:
        with pytest.raises(vkbench.UsageError, match="after the `with` block"):
            _ = recording.result
        time.sleep(0.5)
    result = recording.result
    assert result.counters == {"fp32_percent": 8}
    assert result.sensors == {
        "clock_mhz": 1500,
        "memory_clock_mhz": 2500,
        "power_w": 250,
        "throttled_percent": 0,
    }
    assert result.unavailable["temperature_c"] == "NVML: Insufficient Permissions"
    assert result.unavailable["fp64_percent"] == "NVML: Not Supported"
    assert "dram_percent" in result.unavailable and "clock_mhz" not in result.unavailable
    json.dumps(result.to_json(), allow_nan=False)
    assert "power_w" in {each["name"] for each in events(tmp_path / "t.json", "C")}
    assert (nvml.open, nvml.samples) == (0, [])


def test_sensors_work_without_counters(nvml):
    nvml.gpm = False
    with vkbench.sample_counters() as recording:
        pass
    assert "Hopper" in recording.result.unavailable["counters"]
    assert recording.result.sensors["clock_mhz"] == 1500


def test_too_short_a_block_gives_no_counters(nvml, monkeypatch):
    monkeypatch.setattr("vkbench.device.nvml.MIN_WINDOW_SECONDS", 600)
    with vkbench.sample_counters() as recording:
        pass
    assert "need at least" in recording.result.unavailable["counters"]


def test_another_card_or_machine_is_never_read(nvml):
    with pytest.raises(UnreadableError, match="no GPU with this device's UUID"):
        Nvml(DeviceInfo("other", uuid="f" * 32), remote=False)
    with pytest.raises(UnreadableError, match="only on this machine"):
        Nvml(DeviceInfo("same", uuid=UUID), remote=True)
    assert nvml.open == 0


@pytest.mark.parametrize(("timer", "least_duty"), [("gpu", 0), ("gpu", 1.1), ("host", 0)])
def test_counters_are_scaled_by_a_known_and_large_duty(gpu, nvml, monkeypatch, timer, least_duty):
    monkeypatch.setattr(load, "MIN_DUTY", least_duty)
    monkeypatch.setattr(load, "WINDOW_SECONDS", 0.15)
    made = plan(EXAMPLES / "saxpy.comp", workgroups=16, buffers=["16KiB"] * 2, push=1)
    workspace = Workspace(made)
    found = load.count_while_running(DeviceBench(gpu), workspace, timer, 1e6)
    assert found.whole.counters == {"fp32_percent": 8} and found.dispatches > 0
    if timer == "gpu" and not least_duty:
        assert 0 < found.duty <= 1
        assert found.while_running == {"fp32_percent": 8 / found.duty}
    else:
        assert not found.while_running
