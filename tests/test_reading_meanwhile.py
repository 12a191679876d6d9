"""A table is read while the next aspect is measured."""

import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pandas as pd
import pytest

from tests import made_reports as made
from tests.made_aspects import NAMES, MadeBench, made_aspects, run, saved  # noqa: F401 - a fixture
from vkbench.api.reading import RunReader, Swept
from vkbench.aspects.registry import ASPECTS
from vkbench.formats.run_folder import claim
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import DeviceLostError, VkbenchError
from vkbench.probe import Reading, exact

GPU = DeviceInfo("Made GPU", kind="discrete", timestamp_bits=64)


def test_a_sweep_waits_only_for_the_findings_that_it_asks_for(tmp_path):
    before, may_end, drawn = made.desktop(), threading.Event(), []

    def read(table, context):
        assert may_end.wait(60)
        return Reading({"threads_per_core": exact(77, "threads", "")})

    swept = Swept(replace(ASPECTS["Occupancy"], read=read), pd.DataFrame({"series": []}), 1.0, ())
    with claim(tmp_path / "run", ASPECTS, "GPU") as folder, ThreadPoolExecutor(1) as thread:
        reader = RunReader(before, folder, thread)
        reader.read_meanwhile(swept, then=drawn.append)
        context = reader.context(ASPECTS["RegCount"])
        assert context.earlier["CoreCount"] == before.aspects["CoreCount"]
        assert not drawn
        may_end.set()
        assert context.number("Occupancy", "threads_per_core") == 77
        assert drawn == [reader.report()]
        assert '"value": 77' in (folder.path / "report.json").read_text()


@pytest.mark.usefixtures("made_aspects")
@pytest.mark.parametrize("stop", [KeyboardInterrupt, DeviceLostError])
def test_a_run_that_is_stopped_keeps_the_table_that_was_being_read(tmp_path, stop):
    stopping, reading = threading.Event(), ASPECTS["CoreCount"].read

    def read(table, context):
        assert stopping.wait(60)
        return reading(table, context)

    def fault():
        stopping.set()
        raise stop("gone")

    ASPECTS["CoreCount"] = replace(ASPECTS["CoreCount"], read=read)
    with pytest.raises(stop):
        run(tmp_path, bench=MadeBench(GPU, faults={"RegCount": fault}))
    assert saved(tmp_path)["aspects"]["CoreCount"]["status"] == "measured"
    run(tmp_path, bench=(resumed := MadeBench(GPU)))
    assert resumed.swept == NAMES[1:]


@pytest.mark.usefixtures("made_aspects")
def test_a_disk_that_fills_under_the_reader_ends_the_run_which_resumes(tmp_path, monkeypatch):
    def sync(_):
        if threading.current_thread() is not threading.main_thread():
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        with pytest.raises(VkbenchError, match=r"CoreCount\.csv: No space left.*To resume"):
            run(tmp_path, bench=(stopped := MadeBench(GPU)))
    assert (stopped.swept, saved(tmp_path)["aspects"]) == (NAMES[:2], {})
    assert list(run(tmp_path, bench=MadeBench(GPU)).aspects) == NAMES
