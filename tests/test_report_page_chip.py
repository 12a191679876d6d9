import itertools
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import made_reports as made
from vkbench.aspects.levels import PATHS
from vkbench.model.findings import Report
from vkbench.model.units import KIB
from vkbench.reporting.chip.core import CoreCard, describe_core
from vkbench.reporting.chip.diagram import draw_chip
from vkbench.reporting.chip.layout import NARROW, WIDE, lay_out
from vkbench.reporting.chip.memory import BUFFER, TEXTURE, map_memory


def words(report, **options):
    texts = ElementTree.fromstring(draw_chip(report, **options)).iterfind(".//{*}text")
    return " ".join(text.text for text in texts).replace("\u00a0", " ")


def route(memory, lane):
    links = (link for link in memory.links if link.lane == lane)
    return [(link.far.title, link.far.size.text, link.rate and link.rate.text) for link in links]


@pytest.mark.parametrize("narrow", [False, True])
def test_the_findings_stand_in_the_diagram(narrow):
    text = words(made.desktop(), narrow=narrow)
    expected = ["132 cores", "128 fp32 lanes", "warps of 32 threads", "Register file, pooled"]
    expected += ["65,536 registers", "2 KiB", "32 banks", "354 ns", "3.17 TB/s", "55.1 GB/s"]
    assert [each for each in expected if each not in text] == []


def test_outer_levels_of_one_size_are_one_box_and_first_levels_are_not():
    memory = map_memory(made.desktop())
    assert route(memory, BUFFER) == [
        ("Buffer cache", "240 KiB", "32.6 TB/s"),
        ("Level 2 cache", "24 MiB", "5.6 TB/s"),
        ("Level 3 cache", "50 MiB", "4.9 TB/s"),
        ("DRAM", "80 GiB*", "3.17 TB/s"),
    ]
    assert route(memory, TEXTURE)[0] == ("Texture cache", "240 KiB", "16.5 TB/s")
    assert [box.title for box in memory.boxes].count("Level 2 cache") == 1


def test_a_sweep_that_ended_early_is_not_called_dram():
    memory = map_memory(made.phone())
    assert route(memory, BUFFER) == [
        ("Level 2 cache", "128 KiB", "96.3 GB/s"),
        ("Cache or DRAM", "size unknown", None),
        ("DRAM", "size unknown", None),
    ]
    assert not memory.dram.found


def test_unknowns_are_shown_as_unknown():
    text = words(Report(made.desktop().device, {}, pending=("BufferCacheHierarchyPChase",)))
    for each in ("Cores unknown", "warp size unknown", "not run yet", "not measured"):
        assert each in text


def test_bounds_disagreements_and_doubts_are_not_passed_off_as_facts():
    report = made.phone()
    assert "warps of 64 threads" in words(report)
    bound = made.with_findings(report, "WarpSizeMethodB", warp_size=None)
    assert "warps of ≤ 128 threads" in words(bound)
    from_below = replace(made.exact(1024, "threads"), low=512, high=None)
    resident = made.with_findings(made.desktop(), "Occupancy", threads_per_core=from_below)
    assert "≥ 512 resident threads each" in words(resident)
    split = made.with_findings(report, "WarpSizeMethodA", warp_size=made.exact(128, "threads"))
    assert "warps of 64 or 128 threads" in words(split)
    two = made.with_findings(report, "WarpSizeMethodB", warp_size_at_32=made.exact(32, "threads"))
    two = replace(two, device=replace(two.device, subgroup_sizes=(32, 64)))
    assert "warps of 32 or 64 threads" in words(two)
    assert "132 cores†" in words(made.half_finished())
    vague = made.with_findings(report, "ImageBandwidth", max_read_gbps=made.rate(50, spread=0.8))
    assert "50 GB/s†" in words(vague)
    assert "†" not in words(report)


ladders = st.tuples(
    st.sets(st.sampled_from([KIB << power for power in range(0, 18, 3)]), max_size=4),
    st.sampled_from(["dram", "last"]),
)


@settings(max_examples=60, deadline=None)
@given(st.tuples(ladders, ladders, ladders))
def test_any_hierarchy_is_laid_out_in_order_and_without_collisions(paths):
    aspects = {
        names[0]: made.hierarchy("plot", sorted(sizes), range(10, 11 + len(sizes)), end)
        for names, (sizes, end) in zip(PATHS.values(), paths, strict=True)
        if sizes
    }
    report = replace(made.phone(), aspects=aspects)
    memory = map_memory(report)
    assert all(link.near.depth < link.far.depth for link in memory.links if link.near)
    for sizes in (WIDE, NARROW):
        layout = lay_out(memory, CoreCard(describe_core(report), sizes.core_width, 12), sizes, 0)
        places = [layout.core, *(at for at, _ in layout.boxes.values())]
        assert all(at.right <= layout.width and at.bottom <= layout.bottom for at in places)
        for a, b in itertools.combinations(places, 2):
            assert a.right <= b.x or b.right <= a.x or a.bottom <= b.y or b.bottom <= a.y
