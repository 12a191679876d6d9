import json
import math
import subprocess
import sys
from dataclasses import asdict, replace

import pytest

from tests import made_reports as made
from tests import released
from vkbench.formats.loading import load_report
from vkbench.model.findings import Finding
from vkbench.model.notices import Notice
from vkbench.reporting.advice import advise
from vkbench.reporting.chip.diagram import draw_chip


def values(report):
    return {piece.name: piece.value for piece in advise(report)}


def test_advice_for_a_large_gpu():
    expected = {
        "workgroup_multiple": 32,
        "threads_to_fill": 270336,
        "register_limit": 250,
        "register_budget": 32,
        "registers_at_half_occupancy": 64,
        "registers_at_quarter_occupancy": 128,
        "thread_tile": 8,
        "shared_tile": 64,  # the made device allows workgroups of only 128
        "use_matrix_units": "yes",
        "vector_width": 4,
        "buffer_alignment": 128,
        "shared_row_words": 33,
        "buffer_level1_tile": 128,
        "image_or_buffer": "buffer",
        "float_type": "either",
        "dram_ridge": 65600 / 3166,
        "atomic_contention_limit": 3,
        "atomic_layout": "contention 1024, padding 64",
    }
    assert expected.items() <= values(made.desktop()).items()


def test_advice_follows_the_device():
    found = values(made.phone())
    assert (found["workgroup_multiple"], found["image_or_buffer"]) == (64, "image")
    assert found["image_level1_tile"] == 8
    assert "dram_ridge" not in found


@pytest.fixture(scope="module")
def hopper():
    return load_report(released.RUN)


def test_hoppers_registers_and_tiles(hopper):
    expected = {"register_budget": 32, "thread_tile": 8, "shared_tile": 128, "matrix_tile": 64}
    assert expected.items() <= values(hopper).items()
    (steps,) = (piece.text for piece in advise(hopper) if piece.name == "occupancy_steps")
    assert "100% at 25, 75% at 29" in steps  # and not the dip at 17
    (budget,) = (piece.text for piece in advise(hopper) if piece.name == "register_budget")
    assert "It did with 25 too" in budget


def test_a_tile_is_held_to_the_registers():
    few = made.with_findings(
        made.desktop(), "RegCount", registers_per_thread=made.exact(32, "registers")
    )
    assert values(few)["thread_tile"] == 4
    assert "registers_at_half_occupancy" not in values(few)


def test_only_a_level_that_reads_as_fast_is_a_far_part(hopper):
    assert values(hopper)["buffer_level3_kind"] == "far part of level 2"
    assert "buffer_level3_kind" not in values(made.desktop())
    drawn = draw_chip(hopper)
    assert "far part" in drawn and "Level 3" not in drawn
    assert "1,980" in drawn and "1,911" not in drawn


def test_each_number_follows_from_its_formula_and_inputs(hopper):
    functions = {name: getattr(math, name) for name in ("floor", "ceil", "sqrt", "lcm", "log2")}
    numeric = [
        it for it in (*advise(made.desktop()), *advise(hopper)) if not isinstance(it.value, str)
    ]
    assert len(numeric) > 12
    for piece in numeric:
        formula = piece.formula
        for name, value in piece.inputs.items():
            formula = formula.replace(name, str(value))
        assert eval(formula, functions) == pytest.approx(piece.value, abs=0.01)


@pytest.mark.parametrize(
    "finding",
    [
        None,
        Finding(64, "threads", None, 64),
        Finding(64, "threads", 8, 64),
        made.exact(64, "threads", warning="the device was throttled"),
        made.exact(64, "threads", source="driver"),
    ],
)
def test_nothing_is_advised_from_a_bound_a_doubt_or_the_driver(finding):
    report = made.with_findings(made.phone(), "WarpSizeMethodB", warp_size=finding)
    assert "workgroup_multiple" not in values(report)


def test_many_layouts_that_tie_still_give_a_best_one():
    tied = Finding(64, "words", 8, 1024)
    assert "atomic_layout" in values(
        made.with_findings(made.desktop(), "Atomics", best_padding=tied)
    )


def test_a_choice_needs_intervals_that_part():
    vague = Finding(190, "GB/s", 100, 300)
    report = made.with_findings(made.phone(), "ImageBandwidth", max_read_gbps=vague)
    assert values(report)["image_or_buffer"] == "either"


def test_speeds_of_a_disturbed_run_are_not_weighed_against_each_other():
    found = values(replace(made.phone(), warnings=(Notice("busy", "The GPU was shared."),)))
    assert "image_or_buffer" not in found
    assert found["workgroup_multiple"] == 64


def test_advice_is_json_and_marked_as_derived():
    pieces = json.loads(json.dumps([asdict(piece) for piece in advise(made.desktop())]))
    assert {piece["source"] for piece in pieces} == {"derived"}
    assert advise(replace(made.desktop(), aspects={})) == []


def test_advice_needs_no_plotting_library():
    code = "import sys, vkbench.reporting.advice; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
