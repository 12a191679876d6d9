"""Which device is measured, and on which engine, where a driver's lists mislead."""

import json
from contextlib import closing

import pytest

from tests.runner_support.harness import fake_loader, lavapipe
from vkbench.device.gpu import Gpu
from vkbench.device.steps import Buffer, Fill
from vkbench.model.device import DeviceInfo, select_device
from vkbench.model.errors import UsageError
from vkbench.model.target import Target


def dozen(name, index, kind, device_id):
    name = f"Microsoft Direct3D12 ({name})"
    return DeviceInfo(name, index, kind, device_id=device_id, driver_name="Dozen")


LISTED = [
    dozen("RTX 3060", 0, "discrete", 1),
    dozen("Iris Xe", 1, "discrete", 3),
    DeviceInfo("Iris Xe", 2, "integrated", device_id=3),
    DeviceInfo("RTX 3060 Ti", 3, "discrete", device_id=2),
    DeviceInfo("RTX 3060", 4, "discrete", device_id=1),
]


@pytest.mark.parametrize(
    ("wanted", "index"),
    [(None, 3), ("rtx 3060", 4), ("iris", 2), ("Direct3D12 (Iris", 1), (LISTED[0].name, 0), (1, 1)],
)
def test_the_native_driver_is_preferred_and_a_whole_name_selects(wanted, index):
    assert select_device(LISTED, wanted).index == index


def test_a_wrapper_is_the_default_only_for_a_gpu_with_no_other_driver():
    assert select_device(LISTED[1:3], None).index == 2
    assert select_device(LISTED[:3], None).index == 0
    with pytest.raises(UsageError, match=r"match 'RTX' \(3: RTX 3060 Ti; 4: RTX 3060\)"):
        select_device(LISTED, "RTX")


def test_a_gpu_listed_twice_is_marked_and_selected_by_its_name(run_cli):
    environment = lavapipe() | fake_loader("dozen")
    listing = run_cli("devices", env=environment).stdout
    assert "1: GPU 9 [CPU] (default)" in listing
    assert listing.count("a wrapper; device 1 is the same GPU") == 1
    named = json.loads(run_cli("devices", "-d", "GPU 9", "--json", env=environment).stdout)
    assert [each["index"] for each in named["devices"]] == [1]


@pytest.mark.parametrize(("choice", "engine"), [("auto", "native"), ("kompute", "kompute")])
def test_kompute_is_not_left_to_allocate_from_a_small_first_heap(monkeypatch, choice, engine):
    for name, value in (lavapipe() | fake_loader("window")).items():
        monkeypatch.setenv(name, value)
    with closing(Gpu(Target(engine=choice))) as gpu:
        assert gpu.engine_for([Fill(Buffer("words", 4))]) == engine
    assert "a heap of 256 MiB" in gpu.notices[0].seen
