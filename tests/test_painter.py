"""Drawing in child processes gives what drawing here does, whatever befalls them."""

import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

import vkbench
from tests import made_aspects as made
from tests import made_reports, released
from tests.made_aspects import made_aspects  # noqa: F401 - a fixture
from vkbench.api.arch_run import run_request
from vkbench.api.publishing import report_again
from vkbench.api.request import make_request
from vkbench.aspects.registry import ASPECTS
from vkbench.formats import loading, saved_findings
from vkbench.model.device import DeviceInfo
from vkbench.model.notices import Notice
from vkbench.reporting import painter as painting
from vkbench.reporting.figures.files import draw_plot
from vkbench.reporting.heatmap.picture import Picture, Tile, picture_file
from vkbench.reporting.page import figure_tasks
from vkbench.reporting.painter import Painter, open_painter
from vkbench.reporting.roofline import ceilings, roofline_image

ROOT = Path(__file__).parents[1]
HEAVY = {"numpy", "pandas", "scipy", "matplotlib", "seaborn", "rich", "jinja2"}
PLOT = partial(draw_plot, made_reports.roofline_sweep(), "caption")
GPU = DeviceInfo("Made GPU", kind="discrete", timestamp_bits=64)


@pytest.fixture(autouse=True)
def _with_a_core_to_spare(monkeypatch):
    monkeypatch.setattr(painting, "_cores", lambda: painting.BUSY_CORES + 1)


def script(text, folder, **options):
    (folder / "script.py").write_text(f"import sys\nsys.path.insert(0, {str(ROOT)!r})\n{text}")
    command = [sys.executable, "script.py"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=folder, **pipes, **options)


def test_a_child_draws_every_kind_of_figure_as_this_process_does():
    report = made_reports.desktop()
    heatmap = Picture("0", "0", [Tile(["0"], [1], [1], [[1.0]], [["1"]], ["0"])])
    by_kind = {type(task.args[0]): task for task in figure_tasks(report)}
    tasks = [*by_kind.values(), partial(roofline_image, ceilings(report), [], "png")]
    tasks += [partial(picture_file, heatmap, kind) for kind in ("png", "svg")]
    with open_painter(1) as painter:
        (child,) = painter._children
        assert painter.result(os.getpid) == child.pid
        painter.begin(*tasks)
        assert [painter._begun[painting._pickled(task)].result() for task in tasks] == [
            task() for task in tasks
        ]
        # What the child cannot be sent, or fails to draw, is left to this process.
        assert painter.result(lambda: "here") == "here"
        with pytest.raises(ZeroDivisionError):
            painter.result(partial(divmod, 1, 0))
        assert child.poll() is None
    assert len(by_kind) == 3
    assert child.returncode is not None


def test_a_child_that_dies_or_hangs_does_not_cost_the_figure(monkeypatch):
    with open_painter(1) as painter:
        painter.begin(PLOT)
        painter._children[0].kill()
        painter.wait()
        assert painter.result(PLOT) == PLOT()
    monkeypatch.setattr(painting, "DRAW_SECONDS", 0.05)
    monkeypatch.setattr(painting, "_SERVE", "import time; time.sleep(600)")
    with open_painter(1) as painter:
        assert painter.result(PLOT) == PLOT()
        assert not painter._children


@pytest.mark.parametrize("executable", ["", "/no/such/python"])
def test_without_an_interpreter_this_process_draws(monkeypatch, executable):
    monkeypatch.setattr(sys, "executable", executable)
    with open_painter(1) as painter:
        assert painter.result(os.getpid) == os.getpid()


def test_a_script_without_a_guard_runs_once_and_never_imports_seaborn(tmp_path):
    text = f"""
import vkbench, vkbench.reporting.painter as painting
painting._cores = lambda: 3
print("began")
vkbench.report({str(released.RECORDED["h100-image-latency.csv"])!r}, out="out")
print("seaborn" in sys.modules)
"""
    assert script(text, tmp_path).communicate(timeout=300) == ("began\nFalse\n", "")
    assert (tmp_path / "out" / "plots" / "buffer_latency.svg").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="signals a process group")
def test_ctrl_c_ends_the_children_in_silence(tmp_path):
    text = """
import time, vkbench.reporting.painter as painting
painting._cores = lambda: 4
try:
    with painting.open_painter(2) as painter:
        print(len(painter._children), flush=True)
        painter.result(__import__("functools").partial(time.sleep, 600))
except KeyboardInterrupt:
    print("interrupted")
"""
    process = script(text, tmp_path, start_new_session=True)
    assert process.stdout.readline() == "2\n"
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate(timeout=300) == ("interrupted\n", "")
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


class Watched(Painter):
    def __init__(self, events):
        super().__init__()
        self.begin = lambda *_: events.append("draw")
        self.wait = lambda: events.append("wait")


@pytest.mark.usefixtures("made_aspects")
@pytest.mark.parametrize(
    ("device", "notice", "overlaps"),
    [
        (GPU, "other", True),
        (replace(GPU, kind="integrated", platform={"transport": "adb"}), "", True),
        (replace(GPU, kind="integrated"), "other", False),
        (replace(GPU, kind="cpu"), "other", False),
        (replace(GPU, timestamp_bits=0), "other", False),
        (GPU, "host-timing", False),
    ],
)
def test_nothing_is_drawn_beside_what_the_host_would_disturb(tmp_path, device, notice, overlaps):
    ASPECTS["RegCount"] = replace(ASPECTS["RegCount"], host_timed=True)
    bench = made.MadeBench(device)
    bench.notices.add(Notice(notice, ""))
    run_request(make_request(everything=True, out=tmp_path), bench, painter=Watched(bench.swept))
    if overlaps:  # drawing begins on a thread, as the last aspect does
        assert bench.swept[:3] == ["CoreCount", "wait", "RegCount"]
        assert set(bench.swept[3:5]) == {"draw", "Gflops"}
    else:
        assert (bench.swept[:6:2], bench.swept[1:6:2]) == (["wait"] * 3, made.NAMES)


def test_a_report_draws_each_aspect_before_it_reads_the_next(tmp_path, monkeypatch):
    run = tmp_path / "run"
    run.mkdir()
    for name in ("report.json", "CoreCount.csv", "AluCount.csv"):
        shutil.copy(released.RUN / name, run)
    events, read_table = [], loading.read_table
    monkeypatch.setattr(
        loading, "read_table", lambda path, _: events.append(path.stem) or read_table(path)
    )
    monkeypatch.setattr("vkbench.reporting.page.write_page", lambda *_: None)
    report_again(run, None, (), Watched(events))
    assert events[:4] == ["CoreCount", "draw", "AluCount", "draw"]


def test_a_wrong_name_is_refused_before_a_trace_is_replaced(tmp_path):
    (trace := tmp_path / "trace.json").write_text("earlier")
    with pytest.raises(vkbench.UsageError, match="did you mean Gflops"):
        vkbench.arch("gflop", target=vkbench.Target(device="llvmpipe", trace=trace))
    assert trace.read_text() == "earlier"


def test_the_aspects_that_the_host_times_say_so():
    assert ASPECTS["DispatchLatency"].host_timed and ASPECTS["Transfer"].host_timed


@pytest.mark.parametrize(
    ("modules", "allowed"),
    [
        ("cli.atomic api.atomic", set()),
        ("cli.heatmap api.heatmaps", set()),
        ("cli.arch cli.summary api.arch", set()),
        ("cli.report cli.summary api.report", set()),
        ("cli.profile cli.profile_view api.profile", {"numpy"}),
        ("api.arch_run", {"numpy", "pandas", "jinja2"}),
    ],
)
def test_a_command_starts_without_the_heavy_libraries(modules, allowed):
    names = ", ".join(f"vkbench.{name}" for name in ("cli.main", *modules.split()))
    code = f"import sys, {names}; print(*sys.modules)"
    assert (
        HEAVY & {*subprocess.check_output([sys.executable, "-c", code], text=True).split()}
        <= allowed
    )


def test_a_profile_takes_the_same_ceilings_from_the_record_as_from_the_tables(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("vkbench.reporting.page.write_page", lambda *_: None)
    whole = vkbench.report(released.RUN, out=tmp_path)
    assert saved_findings.load_findings(tmp_path).aspects["Gflops"].plots  # of other shaders
    monkeypatch.setattr(saved_findings, "shader_hashes", lambda: whole.shaders)
    monkeypatch.setattr(saved_findings, "VERSION", whole.version)
    saved = saved_findings.load_findings(tmp_path)
    assert not saved.aspects["Gflops"].plots
    for name, result in whole.aspects.items():
        assert saved.aspects[name].findings == result.findings
    assert len(ceilings(saved).sweeps) > 1
    assert roofline_image(ceilings(saved), [], "svg") == roofline_image(ceilings(whole), [], "svg")
