"""The kernel drivers' counters, through the real runner and a fake kernel."""

import base64
import os
from contextlib import closing
from dataclasses import replace

import pytest

import vkbench
from tests.driver_counts import ADRENO, CLOCK, G1, G52, G78, G710, G715, G725, MALI
from tests.released import RUN
from tests.runner_support.harness import fake_kernel
from vkbench.aspects.inference import infer
from vkbench.aspects.registry import ASPECTS
from vkbench.device.drivers.drm import DrmCounters
from vkbench.device.drivers.tallying import Tallying
from vkbench.device.gpu import Gpu
from vkbench.formats.report_json import read_report
from vkbench.formats.tables import read_table
from vkbench.model.device import AMD, ARM, QUALCOMM, DeviceInfo
from vkbench.model.errors import UnsupportedError

AN_ADRENO = {"vendor_id": QUALCOMM, "name": "Adreno (TM) 740"}


@pytest.fixture
def tally(monkeypatch):
    """Six samples of a phone. The figures, and the reader's fault or else its name."""

    def tally(counts=MALI, device=None, **settings):
        with monkeypatch.context() as patch:
            for name, value in fake_kernel(counts, **settings).items():
                patch.setenv(name, value)
            gpu = Gpu(vkbench.Target(device="llvmpipe", engine="native"))
        told = {"vendor_id": ARM, "platform": {"system": "Android"}, "kind": "integrated"}
        gpu.info = replace(gpu.info, **told | (device or {}))
        with closing(gpu), closing(Tallying(gpu)) as tallying:
            tallying.start()
            for _ in range(5):
                tallying.advance()
            found = tallying.finish()
            assert gpu.sense([]) == []  # the worker is none the worse
        return found, tallying.fault or tallying.source.name

    return tally


@pytest.mark.parametrize(
    ("gpu", "interface", "arithmetic", "texture"),
    [
        (G52, "vinstr", 20, 3),
        (G78, "vinstr", 60, 4),
        (G710, "vinstr", 85, 4),
        (G715, "kinstr_prfcnt", 42.5, 4),
        (G725, "kinstr_prfcnt", 50, 4),
        (G1, "kinstr_prfcnt", 50, 4),
    ],
)
def test_each_mali_generation_gives_its_own_figures(tally, gpu, interface, arithmetic, texture):
    found, name = tally(gpu=gpu)
    assert interface in name and "no real phone" in name
    assert found.units["arithmetic_percent"] == pytest.approx(arithmetic)
    assert found.units["texture_percent"] == pytest.approx(texture)
    assert found.units["cores_active_percent"] == pytest.approx(90)
    assert found.units["load_store_percent"] == pytest.approx(11)
    derived = found.derived
    assert (derived["l2_miss_percent"], derived["partial_reads_percent"]) == (25, 25)
    # In 1,000 cycles, 2 slices each read 600 beats of 16 bytes.
    bytes_per_cycle = 1e3 * derived["dram_read_gbps"] / derived["active_cycles_mhz"]
    assert bytes_per_cycle == pytest.approx(19.2)
    assert derived["dram_read_gbps"] == pytest.approx(4 * derived["dram_write_gbps"])
    assert ("special_percent" in found.units) == (gpu != G52)


@pytest.mark.parametrize("gpu", [G78, G715])
def test_cores_on_a_slower_clock_are_not_taken_for_idle(tally, gpu):
    found, _ = tally(MALI | {(CLOCK, 0): 2000, (CLOCK, 1): 1800}, gpu=gpu)
    assert found.units["cores_active_percent"] == pytest.approx(100)
    assert found.derived["gpu_active_percent"] == pytest.approx(50)


def test_the_other_interface_serves_where_the_first_is_refused(tally):
    found, name = tally(gpu=G710, fault="no-vinstr")
    assert "kinstr_prfcnt" in name and found.units["arithmetic_percent"] == pytest.approx(85)


@pytest.mark.parametrize(
    ("gpu", "fault"),
    [(G78, "saturated"), (G78, "outside"), (G715, "outside"), (G715, "flagged"), (G715, "lost")],
)
def test_a_bad_sample_is_left_out(tally, gpu, fault):
    found, name = tally(gpu=gpu, fault=fault)
    assert found.units["cores_active_percent"] == pytest.approx(90)
    assert ("No such device" in name) == (fault == "lost")


@pytest.mark.parametrize(
    ("gpu", "fault", "reason"),
    [
        (G78, "denied", "/dev/mali0: Permission denied"),
        (G78, "short-properties", "only a part of its properties"),
        (G78, "short-dump", "no whole sample"),
        (G715, "short-dump", "no whole sample"),
        (G52, "new-version", "version 2 or layout 5 is unknown"),
        (G52, "no-vinstr", "vinstr's set-up"),
        (G715, "new-version", "no primary counters in a known version"),
        (G715, "other-set", "no primary counters"),
        ("92020010 0 12 0", "", "version 12.0 of Mali's kernel driver is unknown"),
        ("0f000000f0000000 1 1 40", "", "the counters of the Mali 0xf000000f0000000 are unknown"),
        ("08800020 0 11 13", "", "are unknown"),
        ("69560010 0 11 13", "", "are unknown"),
    ],
)
def test_a_mali_that_cannot_be_read_gives_the_reason_and_no_figure(tally, gpu, fault, reason):
    found, said = tally(gpu=gpu, fault=fault)
    assert reason in said
    assert not found.units and not found.derived


@pytest.mark.parametrize("fault", ["", "reset"])
def test_adreno_is_read_and_every_counter_put_back(tally, tmp_path, fault):
    found, name = tally(ADRENO, AN_ADRENO, log=tmp_path / "log", fault=fault)
    assert "kgsl" in name and "no real phone" in name and not found.units
    assert found.derived["busy_cores_alu_percent"] == 75
    assert found.derived["busy_cores_special_percent"] == 20
    assert found.derived["dram_read_gbps"] == pytest.approx(4 * found.derived["dram_write_gbps"])
    lines = (tmp_path / "log").read_text().splitlines()
    got, put = (sorted(each[4:] for each in lines if each[:3] == verb) for verb in ("get", "put"))
    assert got and got == put


def test_an_adreno_whose_registers_are_taken_gives_the_rest(tally):
    found, _ = tally(ADRENO, AN_ADRENO | {"name": "Adreno (TM) 640"}, fault="busy")
    assert found.derived["busy_cores_special_percent"] == 10
    assert "dram_read_gbps" not in found.derived


@pytest.mark.parametrize(
    ("name", "fault", "reason"),
    [
        ("Adreno (TM) 740", "switched-off", "a switch that only root can set"),
        ("Adreno (TM) 740", "denied", "/dev/kgsl-3d0: Permission denied"),
        ("Adreno (TM) 830", "", "the counters of the Adreno (TM) 830 are unknown"),
    ],
)
def test_an_adreno_that_cannot_be_read_says_why(tally, name, fault, reason):
    found, said = tally(ADRENO, AN_ADRENO | {"name": name}, fault=fault)
    assert reason in said and not found.derived


def test_the_runner_finds_the_drm_clients_among_its_descriptors(tally, tmp_path):
    (tmp_path / "0").write_text("pos:\t0\nflags:\t02\n")
    (tmp_path / "7").write_text(fdinfo("panthor", "resident-memory:\t3 MiB"))
    found, name = tally(device={"driver_name": "panvk"}, proc=tmp_path)
    assert "fdinfo" in name and found.derived == {"memory_resident_mib": pytest.approx(3)}


def fdinfo(driver, *lines, client=1):
    listed = (f"driver:\t{driver}", f"client-id:\t{client}", *lines)
    return "pos:\t0\n" + "".join(f"drm-{line}\n" for line in listed)


def drm_figures(*moments, models=("1002:73BF", "8086:56A0"), uuid="ff" * 16):
    """Each moment is the texts of a process's descriptors, a microsecond after the last."""
    answers = (
        [[base64.b64encode(text.encode()) for text in texts], 1000 * (at + 1), 1]
        for at, texts in enumerate(moments)
    )

    def sense(paths):
        return [f"DRIVER=x\nPCI_ID={models[int(path[-10])]}\n" for path in paths]

    device = DeviceInfo("card", vendor_id=AMD, device_id=0x73BF, uuid=uuid, kind="integrated")
    reader = DrmCounters(lambda line: next(answers), sense, device, [os.getpid()])
    return [reader.figures(it).derived if (it := reader.sample()) else None for _ in moments]


def amdgpu(ns, slot=0, **more):
    lines = f"engine-compute:\t{ns} ns", "memory-vram:\t2048 KiB", "engine-dma:\t7 ns"
    return fdinfo("amdgpu", f"pdev:\t0000:03:0{slot}.0", *lines, **more)


def test_a_client_counts_once_and_only_on_its_own_gpu():
    moments = ([amdgpu(ns), amdgpu(ns), amdgpu(9 * ns, slot=1, client=2)] for ns in (100, 600))
    assert drm_figures(*moments) == [None, {"compute_engine_percent": 50, "vram_resident_mib": 2}]


def test_a_dip_and_a_cut_line_count_nothing():
    cut = amdgpu(1800).partition("00 ns")[0]
    found = drm_figures([amdgpu(500)], [amdgpu(300)], [cut], [amdgpu(700)])
    assert [(each or {}).get("compute_engine_percent") for each in found] == [None, None, None, 20]


def test_cycles_serve_where_a_driver_has_no_times():
    def xe(busy, total):
        lines = f"cycles-ccs:\t{busy}", f"total-cycles-ccs:\t{total}", "engine-capacity-ccs:\t4"
        return [fdinfo("xe", "pdev:\t0000:03:00.0", *lines)]

    def panfrost(ns):
        return [
            fdinfo("panfrost", f"engine-vertex-tiler:\t{ns} ns", f"cycles-vertex-tiler:\t{ns // 2}")
        ]

    assert drm_figures(xe(0, 100), xe(200, 200))[1] == {"ccs_engine_percent": 50}
    assert drm_figures(panfrost(0), panfrost(800))[1] == {
        "vertex_tiler_engine_percent": 80,
        "vertex_tiler_engine_mhz": 500,
    }


def test_two_cards_of_one_model_are_told_apart_or_not_read():
    moments = [[amdgpu(ns), amdgpu(2 * ns, slot=1, client=2)] for ns in (0, 100)]
    alike = ["1002:73BF"] * 2
    with pytest.raises(UnsupportedError, match="look alike"):
        drm_figures(*moments, models=alike)
    second = "00000000030000000100000000000000"
    assert drm_figures(*moments, models=alike, uuid=second)[1]["compute_engine_percent"] == 20


def test_the_drivers_claims_stand_beside_the_findings_and_change_none():
    saved = read_report(RUN / "report.json")
    told = replace(saved, device=replace(saved.device, stated_cores=7, stated_l2_bytes=32 << 20))

    def findings(name, report):
        return infer(ASPECTS[name], read_table(RUN / f"{name}.csv"), report, 0).findings

    for name, key, claim in (
        ("CoreCount", "cores", 7),
        ("BufferCacheHierarchyPChase", "level2_size_bytes", 32 << 20),
    ):
        plain = findings(name, saved)
        assert findings(name, told) == plain | {key: replace(plain[key], claim=claim)}
