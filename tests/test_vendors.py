"""The probes on RADV's real compiler: the quick part of `make vendors`."""

from contextlib import closing
from dataclasses import replace

import pytest

from scripts.vendors import debian, survey
from scripts.vendors.__main__ import main
from scripts.vendors.targets import QUICK, TARGETS
from vkbench.atomics.rounds import require_runnable
from vkbench.atomics.single import measure_single
from vkbench.device.gpu import Gpu
from vkbench.device.worker import Worker
from vkbench.kernels.atomic import Case
from vkbench.kernels.chains import ChainShape, dot_job
from vkbench.kernels.ring import chase_job, dense_ring
from vkbench.measure.bench import DeviceBench
from vkbench.model.atomic_options import Launch, Layout, Variant
from vkbench.model.errors import MeasurementError, PremiseError
from vkbench.model.target import Target
from vkbench.probe import Context, Point, Probe

pytestmark = pytest.mark.skipif(bool(why := debian.why_unavailable()), reason=why or "")


def test_every_premise_holds_on_gcn_and_rdna(capsys):
    status = main(["quick"])
    printed = capsys.readouterr().out
    assert status == 0, printed
    rows = {line.split()[0]: line.split()[1:] for line in printed.splitlines() if line}
    assert rows["busy"] == rows["chase_constant"] == ["ok"] * len(QUICK)
    assert rows["int8_dot"] == ["withheld"] * 3 + ["ok"] * 2


def test_the_table_fails_on_a_spill_and_on_a_cause_that_is_missing_or_stale(monkeypatch):
    monkeypatch.setattr(survey, "WITHHELD", {("polaris10", "busy"): "stale"})
    cells = survey.survey(replace(TARGETS["polaris10"], registers=272))
    failed = {name for name, cell in cells.items() if cell.state == "FAILED"}
    assert failed == {"busy", "registers", "int8_dot", "exchange_shared"}


def test_a_run_withholds_on_the_same_evidence():
    with closing(Gpu(Target(engine="native"), TARGETS["polaris10"])) as gpu:
        bench = DeviceBench(gpu)
        probe = Probe(bench, Context(gpu.info, {}, {}))
        with pytest.raises(PremiseError, match="0 dot product"):
            probe.run([Point(dot_job(ChainShape(4, 8), 1))])
        unsteered, _ = chase_job(dense_ring("constant", 4096), replace(gpu.info, vendor_id=0), 4096)
        with pytest.raises(PremiseError, match="0 constant load"):
            probe.try_out(unsteered)
        exchange = Case(Variant("exchange", memory="shared"), Launch(64, 1), Layout(1, 1))
        with pytest.raises(PremiseError, match="0 atomic"):
            measure_single(bench, exchange, 10, latency=False)
        require_runnable(bench, replace(exchange.variant, use_result=True))
        assert bench.statistics(unsteered.with_iterations(1))["Spilled VGPRs"] == 0


def test_the_runner_outlives_a_device_that_only_compiles():
    *start, runner = TARGETS["navi21"].runner_command()
    start = [word for word in start if not word.startswith("LD_PRELOAD")]
    with closing(Worker([*start, "RADV_FORCE_FAMILY=navi21", runner])) as worker:
        with pytest.raises(MeasurementError, match="could not create a fence"):
            worker.ask("open 0")
        assert worker.ask("devices")


def test_an_unknown_target_is_named():
    assert "no target navi99" in main(["navi99"])
