"""A run that starts at a clock which then passes states the figures of the usual one."""

import pytest

from tests.simulation.chips import PLAIN
from tests.simulation.gpu import simulated
from vkbench.api import arch_run
from vkbench.api.request import make_request

SURGE = 0.992
NAMES = ["Gflops", "BufferVecWidth", "LocalMemBanks", "LocalMemBandwidth", "TextureRate"]
LATER = ["ConstMemBandwidth", "BufferCachelineSize", "ImageCachelineSize", "DispatchLatency"]


def test_early_peaks_are_measured_again(tmp_path, monkeypatch):
    monkeypatch.setattr(arch_run, "publish", lambda report, *_: report)
    monkeypatch.setattr(arch_run, "plot_tasks", lambda *_: [])
    monkeypatch.setattr(arch_run, "figure_tasks", lambda *_: [])

    def run(folder, surge):
        begun = []
        with simulated(PLAIN) as bench:
            bench.gpu.slowness = lambda _: 1.0 if "BufferVecWidth" in begun else surge
            sweep = arch_run.sweep_aspect
            with monkeypatch.context() as patch:
                patch.setattr(
                    arch_run,
                    "sweep_aspect",
                    lambda it, *rest: begun.append(it.name) or sweep(it, *rest),
                )
                report = arch_run.run_request(make_request(NAMES + LATER, out=folder), bench)
        return report.aspects["Gflops"].findings["fp32_gflops"].value, begun

    usual, once = run(tmp_path / "usual", 1.0)
    surged, again = run(tmp_path / "surged", SURGE)
    assert len(once) == len(set(once))
    assert (again.count("Gflops"), again.count("TextureRate")) == (2, 1)
    assert surged == pytest.approx(usual, rel=0.002)
