"""The real adb client and server against the stand-in phone."""

import json
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest

import vkbench
from tests.remote.phone import write_files
from tests.remote.servers import wait_until
from vkbench.device.gpu import Gpu, list_devices
from vkbench.device.steps import Buffer, Read, Write
from vkbench.device.transports import open_transport, runners
from vkbench.device.transports.adb import Phone, choose_phone, list_phones, parse_phones
from vkbench.measure.bench import open_bench
from vkbench.measure.busy import busy_job
from vkbench.model.errors import DeviceLostError, UsageError, WorkerError
from vkbench.model.target import Target

ANDROID = Target(android=True)
BUFFER = Buffer("echo", 1 << 20)


def refusal(target=ANDROID):
    with pytest.raises(UsageError) as caught:
        Gpu(target).close()
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_phones_are_listed_with_state_and_model(attach):
    ready, locked = attach(), attach("unauthorized")
    expected = {
        Phone(ready.serial, "device", "Stand in 1"),
        Phone(locked.serial, "unauthorized", ""),
    }
    assert set(list_phones()) == expected


def test_devices_lists_phones_with_no_vulkan_on_the_host(phone, run_cli, monkeypatch):
    monkeypatch.setenv("VK_ICD_FILENAMES", "/nowhere.json")
    done = run_cli("devices", "--json")
    listed = json.loads(done.stdout)
    assert (done.returncode, listed["devices"]) == (0, [])
    assert [each["serial"] for each in listed["phones"]] == [phone.serial]


def test_listings_of_usb_and_wireless_phones_are_read():
    listing = (
        "* daemon started successfully\r\n"
        "List of devices attached\r\n"
        "1e5                    device usb:1-2 product:flame model:Pixel_4 device:flame\r\n"
        "adb-7Q (2)._adb-tls-connect._tcp device product:p model:SM_S918B device:d\r\n"
        "00000                  no permissions (user in plugdev group); see [page] usb:1-3\r\n"
        "emulator-5554          offline\r\n\r\n"
    )
    assert parse_phones(listing) == [
        Phone("1e5", "device", "Pixel 4"),
        Phone("adb-7Q (2)._adb-tls-connect._tcp", "device", "SM S918B"),
        Phone("00000", "no permissions", ""),
        Phone("emulator-5554", "offline", ""),
    ]


@pytest.mark.parametrize(
    ("states", "advice"),
    [(["no permissions"], "plugdev"), (["recovery"], "start Android"), (["device"] * 2, "unplug")],
)
def test_faults_that_only_usb_has_get_advice(states, advice):
    with pytest.raises(UsageError, match=advice):
        choose_phone([Phone("0123", state, "") for state in states], "0123")


def test_the_model_soc_and_android_version_are_recorded(phone):
    platform = list_devices(ANDROID)[0].platform
    assert platform["model"] == "Loopback Stand-in 1"
    assert (platform["soc"], platform["android_version"]) == ("Mesa LP15", "13")
    assert (platform["transport"], platform["machine"]) == ("adb", "arm64-v8a")
    assert phone.serial not in str(platform)
    assert phone.properties["ro.serialno"] not in str(platform)

    del phone.properties["ro.soc.model"], phone.properties["ro.soc.manufacturer"]
    assert list_devices(ANDROID)[0].platform["soc"] == "lavapipe"


def test_two_phones_of_one_model_are_not_the_same_machine(attach):
    first, second = attach(), attach()
    second.properties["ro.serialno"] = "9A1X01"
    platforms = [open_transport(Target(android=each.serial)).platform() for each in (first, second)]
    assert platforms[0] != platforms[1]


@pytest.mark.parametrize("abi", ["arm64-v8a", "armeabi-v7a", "x86_64"])
def test_the_runner_of_the_phones_abi_is_pushed_once(phone, abi):
    phone.properties["ro.product.cpu.abi"] = abi
    for _ in range(2):
        open_transport(ANDROID).runner_command()
    assert phone.pushed == [(runners.RUNNERS / f"android-{abi}" / "vkbench-runner").read_bytes()]
    assert len(list(phone.tmp.iterdir())) == 1


def test_another_version_of_the_runner_gets_another_name(phone, tmp_path, monkeypatch):
    monkeypatch.setattr(runners, "RUNNERS", tmp_path)
    commands = []
    for version in "12":
        write_files(tmp_path, {"android-arm64-v8a/vkbench-runner": version * 1000})
        commands.append(open_transport(ANDROID).runner_command())
    assert len(phone.pushed) == 2
    assert commands[0] != commands[1]


def test_a_push_cut_short_is_never_taken_for_a_runner(phone, adb):
    phone.cut_push_at = 2000  # enough of the stand-in's script to start
    assert "check the cable" in refusal()
    assert [path.suffix for path in phone.tmp.iterdir()] == [".part"]

    phone.cut_push_at = None
    adb.plug_in(phone)
    assert list_devices(ANDROID)
    assert [path.stat().st_size for path in phone.tmp.iterdir()] == [len(phone.pushed[1])]


def test_a_runner_that_was_truncated_later_is_pushed_again(phone):
    list_devices(ANDROID)
    (runner,) = phone.tmp.iterdir()
    runner.write_bytes(b"")
    assert list_devices(ANDROID)
    assert len(phone.pushed) == 2


def test_every_byte_crosses_intact_and_no_runner_is_left(phone):
    data = bytes(range(256)) * 4096
    with closing(Gpu(ANDROID)) as gpu:
        assert gpu.run([Write(BUFFER, data), Read(BUFFER, len(data))], "native")[1] == data
        assert not phone.is_idle()
    wait_until(phone.is_idle)


def test_a_host_that_dies_leaves_no_runner(phone):
    script = (
        "import os, vkbench, vkbench.device.gpu as device\n"
        "gpu = device.Gpu(vkbench.Target(android=True))\n"
        "os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    wait_until(phone.is_idle)


def test_the_runner_is_asked_to_gather_its_replies(phone):
    lines = []
    with closing(Gpu(ANDROID)) as gpu:
        phone.on_step = lines.append
        gpu.run([Read(BUFFER, 4)], "native")
    assert "gather 1000" in lines


def test_no_adb(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert list_phones() == []
    assert "install Android's platform tools" in refusal()


def test_no_phone(adb, run_cli):
    done = run_cli("devices", "--android")
    assert (done.returncode, done.stdout) == (2, "")
    assert "turn on USB debugging" in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_of_several_phones_one_must_be_chosen(attach, monkeypatch):
    first, second = attach(), attach()
    assert all(part in refusal() for part in ("--android SERIAL", first.serial, second.serial))

    monkeypatch.setenv("ANDROID_SERIAL", second.serial)
    list_devices(ANDROID)
    assert (len(first.pushed), len(second.pushed)) == (0, 1)
    list_devices(Target(android=first.serial))
    assert len(first.pushed) == 1


@pytest.mark.parametrize(
    ("state", "advice"),
    [("unauthorized", "Allow USB debugging?"), ("offline", "adb reconnect offline")],
)
def test_a_phone_that_is_not_ready(attach, state, advice):
    attach(state)
    assert advice in refusal()


@pytest.mark.parametrize("serial", ["-d", "--help", "x; touch made", "$(touch made)"])
def test_a_serial_is_neither_an_option_nor_a_command(phone, serial, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert f"no attached phone has the serial {serial!r}" in refusal(Target(android=serial))
    assert not phone.commands
    assert not (tmp_path / "made").exists()


def test_an_unwritable_folder(phone):
    phone.push_error = b"couldn't create file: Permission denied"
    message = refusal()
    assert "cannot write the runner to /data/local/tmp" in message
    assert "Permission denied" in message
    assert "root is not needed" in message


def test_a_runner_that_does_not_start_is_not_kept(phone):
    phone.launch = "echo CANNOT LINK EXECUTABLE >&2; exit 1"
    assert "does not start" in (message := refusal())
    assert "CANNOT LINK EXECUTABLE" in message
    assert not list(phone.tmp.iterdir())


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        ({"ro.build.version.sdk": "27", "ro.build.version.release": "8.1.0"}, "needs Android 9"),
        ({"ro.product.cpu.abi": "riscv64"}, "no runner for Android on riscv64"),
    ],
)
def test_a_phone_that_no_runner_suits(phone, properties, message):
    phone.properties |= properties
    assert message in refusal()
    assert not phone.pushed


def test_no_vulkan_loader(phone, tmp_path):
    (tmp_path / "libvulkan.so.1").touch()
    phone.environment["LD_LIBRARY_PATH"] = str(tmp_path)
    assert f"on the phone {phone.serial}: no Vulkan loader" in refusal()
    wait_until(phone.is_idle)


def test_no_vulkan_driver(phone):
    phone.environment |= dict.fromkeys(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"], "/nowhere.json")
    assert f"no Vulkan device found on the phone {phone.serial}" in refusal()


def test_a_vulkan_1_0_driver(phone):
    phone.description = {"api_version": "1.0.61", "max_allocation_bytes": 0}
    assert "only Vulkan 1.0, and vkbench needs 1.1; update" in refusal()
    wait_until(phone.is_idle)


def test_a_pulled_cable_ends_the_run_and_the_runner(phone):
    with closing(Gpu(ANDROID)) as gpu:
        phone.on_step = lambda line: phone.pull_cable()
        with pytest.raises(DeviceLostError, match="disconnected; plug it in"):
            gpu.run([Read(BUFFER, 4)], "native")
    wait_until(phone.is_idle)


def test_a_runner_that_dies_on_an_attached_phone_is_replaced(phone):
    with closing(Gpu(ANDROID)) as gpu:
        phone.kill_programs()
        with pytest.raises(WorkerError):
            gpu.run([Read(BUFFER, 4)], "native")
        assert gpu.run([Write(BUFFER, b"back"), Read(BUFFER, 4)], "native")[1] == b"back"


def test_a_phones_sensors_reach_the_samples_and_the_doctor(phone):
    phone.description = {"kind": "integrated"}
    files = {
        "class/kgsl/kgsl-3d0/gpubusy": " 250000 1000000\n",
        "class/thermal/thermal_zone31/type": "gpuss-0-usr\n",
        "class/thermal/thermal_zone31/temp": "41500\n",
    }
    write_files(phone.root / "sys", files)
    with open_bench(ANDROID, quick=True) as bench:
        bench.gpu.info = replace(bench.gpu.info, kind="cpu")  # or noise would make it pause
        sensors = bench.measure(busy_job(128, 1)).sensors
    assert sensors == {"load_percent": 25.0, "temperature_c": 41.5}

    checks = {check.name: check for check in vkbench.doctor(target=ANDROID).checks}
    assert checks["temperature_c"].detail == "41.5, from /sys/class/thermal/thermal_zone31/temp"
    assert "clock_mhz" in checks["sensors"].detail
