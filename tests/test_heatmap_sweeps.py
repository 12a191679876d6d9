"""`vkbench heatmap`: what it measures, what it saves, and what survives when things go wrong."""

import json
import math
from dataclasses import replace
from itertools import count
from xml.etree import ElementTree

import pytest

import vkbench
from tests.atomic_support import MADE_UP_GPU, MadeUpBench, made_sweep, merging_rate
from vkbench.api import heatmaps
from vkbench.atomics.findings import read_findings
from vkbench.cli.main import main
from vkbench.formats.folders import open_folder
from vkbench.formats.heatmap_json import load_record, load_sweeps
from vkbench.formats.result_txt import format_sweeps
from vkbench.model.errors import AllocationError, ProofError
from vkbench.model.units import MIB
from vkbench.reporting.heatmap.drawing import _figure
from vkbench.reporting.heatmap.picture import Picture, Tile, picture_file, sweep_picture
from vkbench.reporting.palette import INK, PAPER

SMALL = {"contention": (1, 8), "padding": (1, 4)}
FILES = {"atomic_heatmap.png", "atomic_heatmap.svg", "atomic_heatmap.json", "result.txt"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(heatmaps, "_paint", lambda *_: {"png": b"png", "svg": b"svg"})


def svg_text(content):
    return " ".join(" ".join(ElementTree.fromstring(content).itertext()).split())


def failing(error, when):
    def mishap(job):
        if when(job):
            raise error

    return mishap


def test_a_grid_on_lavapipe_is_verified_saved_and_drawn(run_cli, tmp_path):
    flags = ("-c", "1,3,4096", "-p", "1,16", "--memory", "device,shared", "--quick", "--json")
    done = run_cli("heatmap", "-w", 2, *flags, "-d", "llvmpipe", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    printed = json.loads(done.stdout)
    folder = tmp_path / printed.pop("folder")
    assert folder.parent.name == "heatmaps"
    assert {each.name for each in folder.iterdir()} == FILES
    assert printed == json.loads((folder / "atomic_heatmap.json").read_text())
    device, shared = load_sweeps(folder)
    assert (len(device.measured), len(shared.measured)) == (4, 3)
    assert (folder / "atomic_heatmap.png").read_bytes().startswith(b"\x89PNG")
    text = svg_text((folder / "atomic_heatmap.svg").read_bytes())
    for said in (
        "[CPU]",
        "device-local memory",
        f"workgroups (1024, 1) x 2, {device.iterations} iterations",
        "only 2,048 threads can share a word",
        "maxComputeSharedMemorySize",
    ):
        assert said in text


def test_the_default_fills_the_device_and_shares_few_allocations(monkeypatch, undrawn):
    bench = MadeUpBench().stand_in(monkeypatch)
    (sweep,) = vkbench.heatmap().sweeps
    assert (sweep.workgroups, sweep.iterations, len(sweep.measured)) == (128, 512, 121)
    for cell in sweep.cells:
        assert cell.throughput == pytest.approx(merging_rate(cell.contention, cell.padding))
    rounds = len(sweep.cells[0].rounds)
    assert rounds >= 3
    assert len({job.step.bindings[0] for job in bench.jobs[1:]}) == rounds
    assert len({job.step.kernel for job in bench.jobs}) == 1
    hints = [job.known_ns_per_iteration or job.worst_ns_per_iteration for job in bench.jobs]
    assert hints.count(None) == 1


def test_a_cell_past_a_limit_is_blank_with_its_reason(monkeypatch, undrawn):
    MadeUpBench(replace(MADE_UP_GPU, max_storage_bytes=128 * MIB)).stand_in(monkeypatch)
    result = vkbench.heatmap(workgroups=46, quick=True)
    ((reason, (cell,)),) = result.sweeps[0].blanks.items()
    assert (cell.contention, cell.padding, cell.failed) == (1, 1024, False)
    assert "maxStorageBufferRange, 128 MiB" in reason
    assert "(1, 1024, 0.0)" in (result.folder / "result.txt").read_text()


def test_a_failed_allocation_shrinks_the_sweep(monkeypatch, undrawn):
    mishap = failing(
        AllocationError("full"), lambda job: job.step.bindings[0].size_bytes > 100 * MIB
    )
    MadeUpBench(mishap=mishap).stand_in(monkeypatch)
    result = vkbench.heatmap(workgroups=46)
    (cells,) = result.sweeps[0].blanks.values()
    assert [(cell.contention, cell.padding) for cell in cells] == [(1, 1024)]
    assert [notice.kind for notice in result.record.warnings] == ["allocation-failed"]


def test_a_wrong_result_blanks_its_cell_and_exits_1(monkeypatch, undrawn, capsys):
    def late_in_one_cell(job):
        return job.step.push[:2] == (8, 4) and job.step.bindings[0].name.endswith("1")

    MadeUpBench(mishap=failing(ProofError("it lied"), late_in_one_cell)).stand_in(monkeypatch)
    assert main(["heatmap", "-c", "1,8", "-p", "1,4", "--out", "out"]) == 1
    assert "Blank (1 cell): it lied." in capsys.readouterr().out
    assert len(load_sweeps("out")[0].measured) == 3


@pytest.mark.parametrize("stop", [KeyboardInterrupt, vkbench.DeviceLostError])
def test_an_interrupted_sweep_keeps_what_it_has(monkeypatch, stop, caplog):
    jobs = count()
    MadeUpBench(mishap=failing(stop(), lambda _: next(jobs) > 30)).stand_in(monkeypatch)
    with pytest.raises(stop):
        vkbench.heatmap(out="out")
    record = load_record("out")
    assert (record.complete, len(record.sweeps[0].measured)) == (False, 30)
    assert "`vkbench heatmap out` draws it" in caplog.text


def test_rounds_from_before_the_clock_rose_do_not_count(monkeypatch, undrawn):
    bench = MadeUpBench().stand_in(monkeypatch)
    steady = bench.measure

    def measure(job):
        taken = steady(job)
        if len(bench.jobs) < 6:
            slow = [replace(each, time_ns=5 * each.time_ns) for each in taken.samples]
            return replace(taken, samples=tuple(slow))
        return replace(taken, outdates_earlier=len(bench.jobs) == 6)

    bench.measure = measure
    for cell in vkbench.heatmap(**SMALL, quick=True).sweeps[0].cells:
        assert [each.flagged for each in cell.rounds] == [True, False]
        assert cell.throughput == pytest.approx(merging_rate(cell.contention, cell.padding))


def test_a_long_sweep_is_saved_on_the_way(monkeypatch, undrawn, tmp_path):
    seen = []
    monkeypatch.setattr(heatmaps, "CHECKPOINT_SECONDS", -1)
    MadeUpBench().stand_in(monkeypatch)
    vkbench.heatmap(
        **SMALL,
        quick=True,
        out="out",
        progress=lambda *_: seen.append((tmp_path / "out" / "result.txt").exists()),
    )
    assert seen == [False] + [True] * 8
    assert {each.name for each in (tmp_path / "out").iterdir()} == FILES


def test_a_budget_that_runs_out_is_said(monkeypatch, undrawn):
    MadeUpBench().stand_in(monkeypatch)
    result = vkbench.heatmap(**SMALL, budget=1e-9)
    assert list(result.sweeps[0].blanks) == ["the budget ran out before this cell"]
    assert [notice.kind for notice in result.record.warnings] == ["budget"]


def test_no_earlier_sweep_is_lost(monkeypatch, undrawn, caplog, tmp_path):
    MadeUpBench().stand_in(monkeypatch)
    assert vkbench.heatmap(**SMALL).folder != vkbench.heatmap(**SMALL).folder
    for iterations in (10, 20):
        vkbench.heatmap(**SMALL, iterations=iterations, out="out")
    (earlier,) = (tmp_path / "out").glob("earlier-*")
    assert [load_sweeps(each)[0].iterations for each in (earlier, "out")] == [10, 20]
    assert earlier.name in caplog.text


def test_drawing_in_place_leaves_the_sweep_as_it_is(undrawn, tmp_path):
    text = "my note\n" + format_sweeps([made_sweep()])
    (tmp_path / "result.txt").write_text(text)
    assert vkbench.heatmap("result.txt", out=".").picture.exists()
    assert (tmp_path / "result.txt").read_text() == text


@pytest.mark.parametrize(
    ("files", "given", "message"),
    [
        ((), {"out": "a file/below"}, "cannot write to"),
        ((), {"out": "held"}, "another vkbench is writing"),
        ((), {"contention": ()}, "one value at least"),
        ((), {"padding": range(1, 40)}, "32 values at most"),
        ((), {"padding": (4, 0)}, "--padding takes a whole number"),
        ((), {"op": ("add", "mul")}, "not 'mul'"),
        ((), {"budget": math.nan}, "--budget takes"),
        ((), {"op": "or", "type": "f32"}, "GLSL has no atomic or"),
        ((), {"op": list("abcdefg"), "pattern": list("abcdef")}, "42 sweeps"),
        (("a file",), {"workgroups": 2}, "only drawn"),
        (("a", "b", "c"), {}, "not 3"),
        (("missing.txt",), {}, "cannot read missing.txt"),
    ],
)
def test_bad_requests_are_refused_before_measuring(monkeypatch, tmp_path, files, given, message):
    bench = MadeUpBench().stand_in(monkeypatch)
    (tmp_path / "a file").touch()
    with open_folder(tmp_path / "held"), pytest.raises(vkbench.UsageError, match=message):
        vkbench.heatmap(*files, **given)
    assert not bench.jobs
    assert not (tmp_path / "heatmaps").exists()


def test_a_sweep_of_hours_is_refused_and_leaves_no_folder(monkeypatch, tmp_path):
    bench = MadeUpBench().stand_in(monkeypatch)
    with pytest.raises(vkbench.UsageError, match="the limit is 1 hour"):
        vkbench.heatmap(iterations=10**9)
    assert len(bench.jobs) == 1
    assert not list((tmp_path / "heatmaps").iterdir())


def test_a_grid_names_the_variants_that_it_leaves_out(monkeypatch, undrawn):
    MadeUpBench().stand_in(monkeypatch)
    result = vkbench.heatmap(**SMALL, type=("u32", "u64"))
    assert [sweep.variant.type for sweep in result.sweeps] == ["u32"]
    assert "shaderBufferInt64Atomics" in str(result.record.warnings[0])


def test_small_multiples_share_one_colour_scale():
    sweeps = [
        made_sweep(lambda c, p, scale=scale: scale * c * p, axis=(1, 2), op=op, pattern=pattern)
        for op, scale in (("add", 1000), ("cas", 1))
        for pattern in ("contiguous", "random")
    ]
    picture = sweep_picture(sweeps, [read_findings(sweep) for sweep in sweeps])
    norms = [axes.collections[0].norm for axes in _figure(picture).axes[:4]]
    assert picture.columns == 2
    assert {(norm.vmin, norm.vmax) for norm in norms} == {(1, 4000)}


@pytest.mark.filterwarnings("error")
def test_labels_stand_out_from_their_cells_and_blanks_have_none():
    tiles = [
        Tile([], [1, 2, 4], [1], [[1, math.nan, 100]], [["dark", "blank", "light"]], []),
        Tile([], [1], [1], [[math.nan]], [["blank"]], []),
    ]
    colors = {text.get_text(): text.get_color() for text in _figure(Picture("", "", tiles)).texts}
    assert (colors["dark"], colors["light"]) == (PAPER, INK)
    assert "blank" not in colors


def test_a_name_stays_text():
    sweep = replace(made_sweep(axis=(1, 2)), device="<b>$x^{$ & 測\x1b")
    drawn = picture_file(sweep_picture([sweep], [read_findings(sweep)]), "svg")
    assert "<b>$x^{$ & 測" in svg_text(drawn)


def test_a_ratio_marks_what_is_clear_and_warns_of_an_import(tmp_path):
    doubled = made_sweep(lambda c, p: 200 if c == 2 else 105, axis=(1, 2, 4), memory="host")
    (tmp_path / "a.txt").write_text(format_sweeps([doubled]))
    (tmp_path / "b.txt").write_text(format_sweeps([made_sweep(lambda c, p: 100, axis=(1, 2))]))
    result = vkbench.heatmap("a.txt", "b.txt", out="out")
    cells = [(cell.contention, cell.ratio, cell.is_clear) for cell in result.ratios[0].cells]
    assert cells == [(1, 1.05, False)] * 2 + [(2, 2, True)] * 2
    saved = json.loads((tmp_path / "out" / "atomic_ratio.json").read_text())
    assert [each["kind"] for each in saved["warnings"]] == ["memory-unknown"]
    text = svg_text((tmp_path / "out" / "atomic_ratio.svg").read_bytes())
    assert "Warning: A result.txt" in text
