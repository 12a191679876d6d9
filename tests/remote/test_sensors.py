"""Sensors, on sysfs trees as each kind of driver lays them out."""

import struct

import pytest

from vkbench.device.sensors import open_sensors
from vkbench.model.device import DeviceInfo

KGSL = "/sys/class/kgsl/kgsl-3d0"
MALI = "/sys/class/misc/mali0/device"
PHONE_GPU = {"kind": "integrated", "vendor_id": 0x5143}
RADEON = {"kind": "discrete", "vendor_id": 0x1002, "device_id": 0x73BF}


class Machine:
    def __init__(self, files, **device):
        self.info, self.files, self.requests = DeviceInfo("GPU", **device), files, 0

    def sense(self, paths):
        self.requests += 1
        return [self.files.get(path) for path in paths]


def zones(*kinds_and_readings):
    return {
        f"/sys/class/thermal/thermal_zone{number}/{name}": f"{text}\n"
        for number, pair in enumerate(kinds_and_readings)
        for name, text in zip(("type", "temp"), pair, strict=True)
    }


def card(minor, pci_id, bus, celsius):
    folder = f"/sys/class/drm/renderD{minor}/device"
    monitor = f"{folder}/hwmon/hwmon{minor - 125}"
    return {
        f"{folder}/uevent": f"DRIVER=amdgpu\nPCI_ID={pci_id}\nPCI_SLOT_NAME=0000:{bus}:00.0\n",
        f"{folder}/gpu_busy_percent": "99\n",
        f"{monitor}/name": "amdgpu\n",
        f"{monitor}/temp1_input": f"{celsius}000\n",
        f"{monitor}/freq1_input": "2250000000\n",
        f"{monitor}/power1_average": "203000000\n",
    }


def test_adreno_takes_the_hottest_of_the_gpus_own_zones():
    files = zones(
        ("cpu-1-0-usr", 88000),
        ("gpuss-0-usr", 51200),
        ("gpuss-1-usr", 53400),
        ("gpu-skin-avg-step", 70000),
        ("gpuss-2-usr", -273000),
    )
    files |= {f"{KGSL}/gpuclk": "585000000\n", f"{KGSL}/gpubusy": " 750000 1000000\n"}
    sensors = open_sensors(Machine(files, **PHONE_GPU))
    assert sensors.read() == {"temperature_c": 53.4, "clock_mhz": 585, "load_percent": 75}
    assert sensors.sources["clock_mhz"] == f"{KGSL}/gpuclk"
    assert list(sensors.unavailable) == ["power_w"]


def test_a_gpu_that_is_asleep_at_first_keeps_its_sensor():
    machine = Machine({f"{KGSL}/gpubusy": "      0       0\n"}, **PHONE_GPU)
    sensors = open_sensors(machine)
    assert sensors.read() == {}
    machine.files[f"{KGSL}/gpubusy"] = "1 2\n"
    assert sensors.read() == {"load_percent": 50}


def test_a_board_reads_the_gpus_devfreq_and_not_the_npus():
    npu, gpu = (f"/sys/class/drm/renderD{minor}/device" for minor in (128, 129))
    files = {
        f"{npu}/uevent": "DRIVER=RKNPU\nOF_FULLNAME=/npu@fdab0000\n",
        f"{npu}/devfreq/fdab0000.npu/cur_freq": "950000000\n",
        f"{gpu}/uevent": "DRIVER=panthor\nOF_FULLNAME=/gpu@fb000000\n",
        f"{gpu}/devfreq/fb000000.gpu/cur_freq": "300000000\n",
        f"{gpu}/devfreq/fb000000.gpu/load": "37@300000000Hz\n",
    }
    files |= zones(("npu-thermal", 60000), ("gpu-thermal", 45307))
    read = open_sensors(Machine(files, kind="integrated")).read()
    assert read == {"temperature_c": 45.307, "clock_mhz": 300, "load_percent": 37}


@pytest.mark.parametrize("clock", ["848", "848000", "848000000"])
def test_malis_clock_is_read_in_any_unit(clock):
    files = {f"{MALI}/cur_freq": clock, f"{MALI}/utilization": "64\n"} | zones(("G3D", 39000))
    read = open_sensors(Machine(files, **PHONE_GPU)).read()
    assert read == {"temperature_c": 39, "clock_mhz": 848, "load_percent": 64}


def test_files_that_make_no_sense_are_not_sensors():
    files = {f"{KGSL}/gpuclk": "error 13\n", f"{MALI}/utilization": "255\n"} | zones(("gpu", 45))
    sensors = open_sensors(Machine(files, **PHONE_GPU))
    assert (sensors.read(), sensors.sources) == ({}, {})


def test_a_card_is_matched_by_its_pci_id():
    files = card(128, "1002:164E", "0c", 40) | card(129, "1002:73BF", "03", 71)
    read = open_sensors(Machine(files, **RADEON)).read()
    assert read == {"temperature_c": 71, "clock_mhz": 2250, "load_percent": 99, "power_w": 203}


def test_an_integrated_gpu_is_not_given_the_whole_packages_power():
    machine = Machine(card(128, "1002:73BF", "0c", 40), **RADEON | {"kind": "integrated"})
    sensors = open_sensors(machine)
    assert "power_w" not in sensors.read()
    assert "includes the CPU" in sensors.unavailable["power_w"]


def test_twin_cards_are_told_apart_by_uuid_or_not_at_all():
    files = card(128, "1002:73BF", "03", 40) | card(129, "1002:73BF", "0a", 71)
    second = struct.pack("<4I", 0, 0x0A, 0, 0).hex()
    assert open_sensors(Machine(files, **RADEON, uuid=second)).read()["temperature_c"] == 71

    sensors = open_sensors(Machine(files, **RADEON, uuid="5a" * 16))
    assert sensors.read() == {}
    assert "several GPUs" in sensors.unavailable["clock_mhz"]


@pytest.mark.parametrize(
    ("device", "requests"),
    [
        ({"kind": "cpu"}, 0),
        ({"kind": "integrated", "platform": {"system": "Darwin"}}, 0),
        ({"kind": "discrete", "vendor_id": 0x10DE}, 1),
    ],
)
def test_another_devices_sensors_are_left_alone_at_no_cost(device, requests):
    files = card(128, "1002:73BF", "03", 40) | zones(("gpu", 50000)) | {f"{KGSL}/gpubusy": "1 2"}
    machine = Machine(files, **device)
    sensors = open_sensors(machine)
    assert (sensors.read(), machine.requests) == ({}, requests)
    assert len(sensors.unavailable) == 4
