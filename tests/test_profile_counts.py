"""Counting as a user meets it: in the JSON, the terminal and the page."""

import json
from dataclasses import replace

import pytest
from bs4 import BeautifulSoup

from benchmarks import verdicts
from tests.profile_support import EXAMPLES, glsl
from tests.test_counted_verdict import report
from tests.test_profile import LAVAPIPE, native, profile  # noqa: F401 - fixtures
from vkbench import Buffer, Case, Launch
from vkbench.cli.profile_view import describe
from vkbench.profiling.counting import recording
from vkbench.profiling.counting.operations import Operations

# ruff: noqa: F811

SCATTER = """layout(local_size_x = 32) in;
layout(binding = 0) buffer B { float x[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i % 2u == 0u)  // </code><script>alert(1)</script>
        for (int k = 0; k < 9; k++) x[i * 32u + k] *= 2.0;
}"""


def test_the_command_counts_with_nothing_typed(run_cli, tmp_path):
    flags = "-w 16 --buffers 16KiB,16KiB --push 2 --no-ceilings -d llvmpipe --json --out ."
    done = run_cli("profile", EXAMPLES / "saxpy.comp", *flags.split(), cwd=tmp_path)
    found = json.loads(done.stdout)
    counted = found["counted"]
    assert counted["flops"] == {"fp16": 0, "fp32": 8192, "fp64": 0}
    assert (counted["load_bytes"], counted["store_bytes"]) == (32768, 16384)
    assert counted["active_lane_share"] == 1
    assert [(each["line"], each["executions"]) for each in counted["lines"]] == [
        (9, 4096),
        (10, 4096),
    ]
    assert found["roofline"]["flops_per_byte"] == pytest.approx(1 / 6)


def test_the_terminal_and_the_page_show_the_lines(profile, tmp_path):
    result = profile(
        glsl(tmp_path, SCATTER), workgroups=2, buffers=["8KiB"], count=True, out=tmp_path
    )
    shown = "\n".join(describe(result))
    assert "test.comp:7  for (int k = 0; k < 9; k++)" in shown
    assert "before the driver optimizes it" in shown and "a warp's load of x takes" in shown
    assert "idle-lanes" in {each.kind for each in result.warnings}
    page = BeautifulSoup((tmp_path / "profile.html").read_text("utf-8"), "html.parser")
    rows = [
        [cell.get_text() for cell in row("td")] for row in page.select_one(".listing")("tr")[1:]
    ]
    assert [row[1] for row in rows] == [str(at) for at in range(1, 9)]
    assert "<script>alert(1)</script>this branch leaves" in rows[5][2] and not page("script")
    assert rows[6][3:6] == ["320", "50%", "288"]


def test_a_sequence_is_summed_and_each_launch_sees_those_before_it(profile, tmp_path):
    head = (
        "layout(local_size_x = 8) in;\nlayout(binding = 0) buffer B { uint turns; float x[]; };\n"
    )
    first = glsl(tmp_path, head + "void main() { turns = 5u; }", "first.comp")
    loop = "void main() { for (uint i = 0u; i < turns; i++) x[gl_LocalInvocationID.x] += 1.0; }"
    second, both = glsl(tmp_path, head + loop, "second.comp"), {0: Buffer("64:zeros")}
    case = Case([Launch(first, 1, bindings=both), Launch(second, 1, bindings=both)])
    counted = profile(case, count=True).counted
    assert (counted.flops["fp32"], counted.store_bytes) == (40, 32 + 160)
    assert [(each.launch, each.file) for each in counted.lines] == [
        (0, "first.comp"),
        (1, "second.comp"),
    ]


def test_a_shader_that_cannot_be_counted_is_still_timed(profile, tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "MAX_SHADER_BYTES", 1024)
    result = profile(
        glsl(tmp_path, SCATTER), workgroups=2, buffers=["8KiB"], count=True, out=tmp_path
    )
    assert result.time_ns.value > 0 and result.counted is None
    assert "its copy would pass the limit of 1 KiB" in result.unavailable["counted work"]
    assert "its copy would pass" in (tmp_path / "profile.html").read_text("utf-8")


def test_an_instruction_that_is_not_understood_costs_only_the_count(profile, tmp_path, monkeypatch):
    monkeypatch.setattr(Operations, "_number", lambda _self, type_id: {}[type_id])
    result = profile(glsl(tmp_path, SCATTER), workgroups=2, buffers=["8KiB"], count=True)
    assert result.counted is None and "cannot follow" in result.unavailable["counted work"]


def test_the_benchmark_judges_what_it_saved_as_the_profile_did(
    profile, native, tmp_path, monkeypatch
):
    """Its histogram, which also has its atomics replayed."""
    monkeypatch.setattr(
        verdicts, "load_findings", lambda _: replace(report(), device=native.device)
    )
    small = replace(verdicts.TWELVE["atomics"], workgroups=4, buffers=["4KiB", "256:zeros"])
    verdicts.measure({"atomics": small}, tmp_path, tmp_path, LAVAPIPE)
    monkeypatch.undo()
    saved = json.loads((tmp_path / "atomics.json").read_bytes())
    assert saved["counted"]["atomics"] == 1024 and saved["atomics_ns"]["buffer"] > 0
    _, verdict = verdicts.judge_saved(tmp_path)["atomics"]
    assert [verdict.summary, *verdict.evidence] == [
        saved["verdict"]["summary"],
        *saved["verdict"]["evidence"],
    ]
