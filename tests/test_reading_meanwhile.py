"""A table is read while the next aspect is measured."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pandas as pd

from tests import made_reports as made
from vkbench.api.reading import RunReader, Swept
from vkbench.aspects.registry import ASPECTS
from vkbench.formats.run_folder import claim
from vkbench.probe import Reading, exact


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
