"""Tunings on lavapipe: what becomes of each kind of candidate, files and resuming. No time is
judged."""

import csv
import json
import shlex
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest

import vkbench
from tests.profile_support import EXAMPLES, glsl
from tests.test_profile import LAVAPIPE, native  # noqa: F401 - a fixture
from vkbench.api import tune as api
from vkbench.cli.values import assignments
from vkbench.device.session import Session
from vkbench.device.steps import Dispatch, Fill
from vkbench.model.findings import Report
from vkbench.profiling.case_file import case_to_profile
from vkbench.tuning import run, trying, wording

# ruff: noqa: F811

SHADER = """#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#ifdef broken
#error no such variant
#endif
layout(local_size_x_id = 0) in;
layout(buffer_reference) buffer Wild { float at; };
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(push_constant) uniform P { uint turns; };
void main() {
    uint i = gl_GlobalInvocationID.x % 256;
    float value = x[i];
#if defined(hang)
    for (uint turn = 0; turn < turns; turn++) value = sin(value);
#elif defined(crash)
    Wild(uvec2(turns & 16u, 0)).at = value;
#elif defined(wrong)
    value += i == 200 ? 1 : 0;
#elif defined(idle)
    return;
#endif
    y[i] = 2 * value;
}"""
CASE = """import numpy as np
import vkbench

SPACE = {"block": [32, 64], "way": ["right", "wrong"]}
x = np.arange(256, dtype="float32")

def case(block=64, way="right"):
    if way == "invalid":
        return None
    out = vkbench.Buffer(np.zeros_like(x))
    launch = vkbench.Launch(
        "test.comp",
        workgroups=(60_000, 60_000) if way == "hang" else 256 // {"odd": 0}.get(way, block) or 1,
        bindings={0: vkbench.Buffer(x), 1: out},
        defines={way: 1},
        spec={0: block},
        push=[60_000] * (way in ("hang", "crash")),
    )
    return vkbench.Case([launch], expect={out: 2 * x})
"""


@pytest.fixture
def case_file(tmp_path):
    glsl(tmp_path, SHADER)
    (tmp_path / "scale.py").write_text(CASE)
    return tmp_path / "scale.py"


@pytest.fixture
def tune(native, monkeypatch):
    """`vkbench.tune`, on one device that stays open and warm."""
    monkeypatch.setattr(api, "open_bench", lambda _target: nullcontext(native))
    monkeypatch.setattr(trying, "FINAL_ROUNDS", 2)
    monkeypatch.setattr(trying, "MOST_FINAL_ROUNDS", 2)
    native.notices.clear()
    return vkbench.tune


def by_way(result):
    return {each.params["way"]: each for each in result.trials}


def test_each_failure_is_recorded_and_the_search_goes_on(tune, case_file):
    ways = ["right", "wrong", "idle", "broken", "odd", "invalid", "crash", "other"]
    result = tune(case_file, {"way": ways})
    trials = by_way(result)
    assert [trials[way].status for way in ways] == [
        *("ok", "wrong", "wrong", "refused", "refused", "skipped", "crashed", "ok")
    ]
    assert "holds 402.0 at [200], not 400.0" in trials["wrong"].reason
    assert "no such variant" in trials["broken"].reason
    assert "line 13: ZeroDivisionError" in trials["odd"].reason
    assert result.best.params["way"] in ("right", "other") and result.exhausted


def test_crashes_in_a_row_and_a_hang_do_not_count_as_a_lost_device(case_file):
    given = [{"way": "crash", "block": 32}, {"way": "crash", "block": 64}]
    given += [{"way": "hang", "block": 64}, {"way": "right", "block": 64}]
    space = {"way": ["right", "crash", "hang"], "block": [32, 64]}
    result = vkbench.tune(case_file, space, candidates=given, timeout=4, target=LAVAPIPE)
    assert [each.status for each in result.trials] == ["crashed"] * 3 + ["ok"]
    assert "hung" in by_way(result)["hang"].reason and result.best.params == given[-1]


def test_a_workgroup_past_the_limit_is_refused_unrun_and_an_array_is_sent_once(
    tune, case_file, native, monkeypatch
):
    lines, flush = [], Session._flush
    monkeypatch.setattr(
        Session, "_flush", lambda self, *rest: lines.extend(self._lines) or flush(self, *rest)
    )
    native.gpu.release()
    result = tune(case_file, {"block": [16, 32, 64, 4096]})
    assert result.counts == {"ok": 3, "refused": 1}
    assert "maxComputeWorkGroupInvocations" in next(it.reason for it in result.trials if it.reason)
    sent = [line.subject for line in lines if line.text.startswith("write")]
    assert sent == ["binding 0 (x), as given", "expected"]


def test_without_expect_the_defaults_are_the_reference(tune, case_file):
    case_file.write_text(CASE.replace(", expect={out: 2 * x}", ""))
    trials = by_way(tune(case_file, {"way": ["wrong", "other"]}))
    assert {way: it.status for way, it in trials.items()} == {
        "wrong": "wrong",
        "other": "ok",
    }
    case_file.write_text(case_file.read_text().replace('way="right"', 'way="broken"'))
    with pytest.raises(vkbench.UsageError, match=r"is the reference, but .*no such variant"):
        tune(case_file, {"way": ["other"] * 2 + ["wrong"]})


def test_a_reference_that_shows_no_work_is_pointed_out(tune, case_file):
    case_file.write_text(CASE.replace(", expect={out: 2 * x}", "").replace("arange", "zeros"))
    assert "no-output" in {each.kind for each in tune(case_file, {"block": [64]}).warnings}


def test_an_input_that_one_candidate_damaged_does_not_fail_the_next(
    tune, case_file, native, monkeypatch
):
    screen, damaged = trying.Trier._screen, []

    def then_damage(self, candidate):
        screen(self, candidate)
        if not damaged:
            damaged.extend(candidate.workspace.originals)
            native.gpu.run([Fill(damaged[0])], "native")

    monkeypatch.setattr(trying.Trier, "_screen", then_damage)
    assert tune(case_file, {"block": [32, 64]}).counts == {"ok": 2}


def test_finalists_take_turns(tune, case_file, native, monkeypatch):
    order, measure = [], native.measure

    def watched(job):
        assert isinstance(job.step, Dispatch)
        order.append(job.step.kernel.constants[0])
        return measure(job)

    monkeypatch.setattr(native, "measure", watched)
    result = tune(case_file, {"block": [16, 32, 64]}, finalists=3)
    assert sorted(order[-6:-3]) == sorted(order[-3:]) == [16, 32, 64]
    assert all(each.finalist for each in result.trials)
    near = [it.params for it in result.trials if it.time_ns.low <= result.best.time_ns.high]
    assert {each["block"] for each in (result.best.params, *result.ties)} == {
        each["block"] for each in near
    }


def test_it_resumes_and_refuses_the_trials_of_other_code(tune, case_file, tmp_path):
    def stop_at_three(label, _done):
        if label.startswith("3 trials"):
            raise KeyboardInterrupt

    out = tmp_path / "out"
    with pytest.raises(KeyboardInterrupt) as stop:
        tune(case_file, out=out, progress=stop_at_three)
    assert "To resume" in stop.value.__notes__[0]
    saved = json.loads((out / "tune.json").read_text())
    assert (len(saved["trials"]), saved["best"], saved["finished"]) == (3, None, False)
    case_file.write_text(CASE.replace("[32, 64]", "[16, 32, 64]") + "# wider\n")
    result = tune(case_file, out=out)
    assert (result.seconds.trials, result.counts) == (3, {"ok": 3, "wrong": 3})
    with pytest.raises(vkbench.UsageError, match="another setting of --cold"):
        tune(case_file, out=out, cold=True)
    with pytest.raises(vkbench.UsageError, match="trials outside this space"):
        tune(case_file, out=out, params={"block": 64})
    glsl(tmp_path, SHADER.replace("i == 200", "i == 201"))
    with pytest.raises(vkbench.UsageError, match="before its code changed; give --fresh"):
        tune(case_file, out=out)
    assert tune(case_file, {"block": [64]}, out=out, fresh=True).counts == {"ok": 1}


@pytest.mark.parametrize("cold", [False, True])
def test_the_finals_allow_for_emptying_the_caches(tune, case_file, monkeypatch, cold):
    triers = []
    monkeypatch.setattr(api, "flush_bytes", lambda device: 1 << 20)
    monkeypatch.setattr(api, "Trier", lambda *it: triers.append(trying.Trier(*it)) or triers[0])
    tune(case_file, {"block": [64]}, cold=cold)
    assert (triers[0].sample_seconds > triers[0].best_ns / 1e9) == cold


def test_defaults_that_are_not_valid_are_skipped(tune, case_file):
    result = tune(case_file, {"block": [64]}, params={"way": "invalid"})
    assert (result.best, result.counts) == (None, {"skipped": 1})


def test_parts_share_out_the_space(tune, case_file):
    space = {"block": [8, 16, 32, 64, 128]}
    parts = [tune(case_file, space, part=(number, 2), finalists=1) for number in (1, 2)]
    assert sorted(it.params["block"] for each in parts for it in each.trials) == space["block"]


def test_a_function_and_a_spent_budget(tune):
    x = np.arange(256, dtype="float32")

    def case(block=64, unused=0):
        bindings = {0: vkbench.Buffer(x), 1: (y := vkbench.Buffer(x))}
        given = {"threads": 256, "bindings": bindings, "spec": {0: block}, "push": [2]}
        return vkbench.Case(vkbench.Launch(EXAMPLES / "saxpy.comp", **given), {y: 3 * x})

    result = tune(case, {"block": [32, 64], "unused": range(1000)}, budget=1e-3)
    assert result.best.params == {"block": 64, "unused": 0} and not result.exhausted
    assert result.to_frame()["status"].tolist() == ["ok"] and not result.effects
    assert "block=64" in repr(replace(result, files=()))


@pytest.mark.parametrize(
    ("old", "new", "given", "message"),
    [
        ("SPACE", "OTHER", {}, "SPACE should map"),
        ("[32, 64]", "32", {}, "a list of values for each name, unlike 'block'"),
        ('"block"', '"bloc"', {}, "SPACE has bloc, which is no parameter"),
        ("np.zeros_like", "np.zero_like", {}, "line 10: AttributeError"),
        ("1: out", "7: out", {}, "line 11: the shader has no binding 7"),
        ("[32, 64]", "[lambda: 32, lambda: 64]", {}, "two values of block that are both called"),
        ("", "", {"resume": True, "fresh": True}, "give one of them"),
        ("", "", {"budget": 0}, "--budget takes"),
        ("", "", {"part": (3, 2)}, "--part takes"),
        ("", "", {"candidates": [{"block": 1, "way": "right"}]}, "one of SPACE's values"),
    ],
)
def test_a_mistake_is_named(tune, case_file, old, new, given, message):
    case_file.write_text(CASE.replace(old, new))
    with pytest.raises(vkbench.UsageError, match=message):
        tune(case_file, **given)


def test_printed_params_stand_for_the_values_of_the_space(tune, case_file):
    space = 'SPACE = {"kind": [np.float16], "cap": [np.inf, -np.inf, None], "tile": [(8, 8)]}'
    start = "def case(block=64, way='right', kind=np.float32, cap=0, tile=(1, 1)):"
    start += "\n    assert kind(1) and (cap is None or cap + 1) and hash(tile)"
    lines = CASE.splitlines()
    case_file.write_text("\n".join([*lines[:3], space, lines[4], start, *lines[7:]]))
    result = tune(case_file, finalists=1)
    assert {each.params["cap"] for each in result.trials} == {"inf", "-inf", None}
    assert [each.parameter for each in result.effects] == ["cap"]
    for trial in result.trials:
        typed = assignments(wording.assignments(trial.params).split(","), "--params")
        assert case_to_profile(case_file, typed)[2]["kind"] is np.float16
    assert tune(case_file, params=typed).counts == {"ok": 1}


def test_the_command_prints_flags_that_profile_takes(run_cli, case_file, tmp_path):
    case_file.write_text(CASE.replace('"wrong"]', '"wrong", "=1+<b>"]'))
    done = run_cli("tune", "scale.py", "--params", "block=32", "-d", "llvmpipe", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    (folder,) = (tmp_path / "runs").iterdir()
    best = json.loads((folder / "tune.json").read_text())["best"]
    assert best["params"] == {"block": 32, "way": "right"} and best["flags"] in done.stdout
    assert best["launches"][0]["flags"] == "-Dright=1 --spec local_size_x=32 --workgroups 8"
    rows = list(csv.DictReader((folder / "tune.csv").read_text().splitlines()))
    assert {row["way"] for row in rows} == {"right", "wrong", "'=1+<b>"}
    assert "=1+&lt;b&gt;" in (folder / "tune.html").read_text()
    flags = [*shlex.split(best["flags"]), "--no-ceilings", "-d", "llvmpipe"]
    assert run_cli("profile", "scale.py", *flags, cwd=tmp_path).returncode == 0


def test_with_no_right_candidate_there_is_no_best(run_cli, case_file, tmp_path):
    arguments = ["--params", "way=wrong", "--json", "-d", "llvmpipe"]
    done = run_cli("tune", case_file, *arguments, cwd=tmp_path)
    found = json.loads(done.stdout)
    assert (done.returncode, found["format"], found["best"]) == (1, 1, None)
    assert [each["status"] for each in found["trials"]] == ["wrong"] * 2


def test_an_arch_run_puts_shapes_that_fill_the_chip_first(tune, case_file, native, monkeypatch):
    monkeypatch.setattr(run, "SMALL_SPACE", 1)
    monkeypatch.setattr(run, "POPULATION", 6)
    monkeypatch.setattr(api, "advised_numbers", lambda _report: {"workgroup_multiple": 32})
    arch = Report(native.device, {})
    result = tune(case_file, {"block": [2, 4, 8, 16, 32, 64]}, arch=arch, finalists=1)
    blocks = [each.params["block"] for each in result.trials]
    assert blocks[:3] == [64, 32, 16] and len(blocks) == 6
