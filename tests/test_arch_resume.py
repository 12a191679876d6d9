"""`arch --resume` finds the interrupted run by itself."""

from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest

import vkbench
from tests.made_aspects import MadeBench, made_aspects, run  # noqa: F401
from vkbench.model.device import DeviceInfo

pytestmark = pytest.mark.usefixtures("made_aspects")


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = MadeBench()
    made.gpu = SimpleNamespace(listeners=[])
    module = import_module("vkbench.api.arch")
    monkeypatch.setattr(module, "open_bench", lambda *_, **__: nullcontext(made))
    monkeypatch.setattr(module, "host_is_free", lambda _: False)
    return made


def interrupted(*device, **flags):
    before = set(Path("runs").glob("*"))
    with pytest.raises(KeyboardInterrupt) as stop:
        run(None, bench=MadeBench(*device, faults={"RegCount": KeyboardInterrupt()}), **flags)
    assert "with --resume" in stop.value.__notes__[0]
    (folder,) = set(Path("runs").glob("*")) - before
    return str(folder)


@pytest.mark.parametrize("flags", [{}, {"all": True, "quick": True}])
def test_it_goes_on_with_this_devices_run_under_its_settings(bench, flags):
    folder = interrupted(quick=True, config={"RegCount": {"max_registers": 64}})
    interrupted(DeviceInfo("another"))
    run(None)
    report = vkbench.arch(resume=True, **flags)
    assert (report.path, bench.swept) == (folder, ["RegCount", "Gflops"])
    assert report.settings["config"] == {"RegCount": {"max_registers": 64}}


def test_with_nothing_to_resume_only_a_named_run_begins(bench):
    finished = run(None).path
    with pytest.raises(vkbench.UsageError, match="no unfinished run"):
        vkbench.arch(resume=True)
    assert vkbench.arch("Gflops", resume=True).path != finished
    with pytest.raises(vkbench.UsageError, match="--resume goes on"):
        vkbench.arch(all=True, resume=True, fresh=True)
