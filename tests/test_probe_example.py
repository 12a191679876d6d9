"""The public probe API, and its example on lavapipe. Times are never judged."""

import ast
import json
import re
import shutil

import pytest

import vkbench
from tests.made_aspects import run
from tests.probe_support import CACHE_BYTES, EXAMPLE, CacheBench, write_probe
from vkbench import probe

PAGE = EXAMPLE.parents[1] / "docs" / "probes.md"
SLOWDOWNS = [f"slowdown_{ways}_ways" for ways in (2, 4, 8, 16, 32)]
# CoreCount, which the example needs, has little to find on a CPU.
BRIEF = {"CoreCount": {"max_workgroups": 4}}
PUBLIC = """
    CURVE DISTURBED FIGURES FLOAT_ONE FMAS_PER_ITERATION MAX_LOOP_TURNS NO_ROWS ONCE
    Aspect Axis Buffer Checksum Context Copy Curve Dispatch Estimate Fault Fill Finding FittedLevel
    Grid Image InconclusiveError Job Kernel Marker Measurement Point Points Probe Read Reading
    Schedule Series Setting Shader Step Sweep Upload Verdict Write
    at_most attempt bisect busy_job choose_peak climb estimated exact flagged_warning geometric
    halvings lane_ceiling_gops latency_findings marker optional points rate_estimate read_peak
    read_period remarks rounds_by search_peak select sensitivity shape_grid shape_rates
    time_estimate upper_bound warp_size why_absent
"""


def test_public_names_stay_and_are_documented():
    assert set(PUBLIC.split()) <= set(probe.__all__) <= set(vars(probe))
    documented = re.findall(r"`(\w+)", PAGE.read_text(encoding="utf-8"))
    assert set(probe.__all__) - set(documented) == set()


def test_the_example_is_short_and_uses_only_public_names():
    text = EXAMPLE.read_text(encoding="utf-8")
    nodes = list(ast.walk(ast.parse(text)))
    imports = [ast.unparse(each) for each in nodes if isinstance(each, ast.Import | ast.ImportFrom)]
    assert imports == ["from vkbench import probe as vk"]
    assert set(re.findall(r"\bvk\.(\w+)", text)) <= set(probe.__all__)
    assert not [each for each in nodes if isinstance(each, ast.Attribute) and each.attr[0] == "_"]
    assert len(text.splitlines()) <= 40


def test_the_example_runs_and_opens_without_its_file(run_cli, tmp_path):
    own = shutil.copytree(EXAMPLE.parent, tmp_path / "own")
    (tmp_path / "brief.json").write_text(json.dumps(BRIEF))
    flags = "--quick --config brief.json -d llvmpipe --max-dispatch-ms 20000 --out run --json"
    done = run_cli("arch", "--load", own / EXAMPLE.name, *flags.split(), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    document, out = json.loads(done.stdout), tmp_path / "run"
    assert list(document["aspects"]) == ["CoreCount", "Divergence"]
    result = document["aspects"]["Divergence"]
    assert (result["status"], result["source"]["file"]) == ("measured", EXAMPLE.name)
    assert list(result["findings"]) == SLOWDOWNS
    assert all(0 < each["low"] < each["high"] for each in result["findings"].values())
    assert result["plots"][0]["series"][0]["x"] == [1, 2, 4, 8, 16, 32]

    shutil.rmtree(own)
    assert vkbench.report(out, out=tmp_path / "again").to_json() == document
    assert 'href="#plot-Divergence-ways"' in (tmp_path / "again" / "report.html").read_text("utf-8")
    assert (tmp_path / "again" / "Divergence.csv").read_text() == (
        out / "Divergence.csv"
    ).read_text()
    compared = vkbench.compare(out, tmp_path / "again", out=tmp_path / "both")
    verdicts = {
        row.name: row.entries[1].verdict for row in compared.rows if row.group != "CoreCount"
    }
    assert verdicts == dict.fromkeys(SLOWDOWNS, "same")
    assert list((tmp_path / "both").glob("compare_plots/*Divergence-ways.svg"))


@pytest.mark.parametrize("engine", ["kompute", "native"])
def test_a_time_counts_only_with_its_proof(tmp_path, engine):
    sweep = "probe.run([vk.Point(job(probe, %s, iterations=50), 'a', n=1)], vk.ONCE)"
    ones = "setup=[vk.Write(vk.Buffer('data', 4096), np.ones(1024, 'uint32').tobytes())]"
    right = write_probe(tmp_path, sweep=sweep % ones)
    end = "ASPECTS = [vk.Aspect('Wrong', '', sweep, read)]"
    wrong = write_probe(tmp_path, "wrong.py", sweep=sweep % "proves=lambda n: 2 * n", end=end)
    target = vkbench.Target(device="llvmpipe", engine=engine, max_dispatch_ms=20_000)
    found = vkbench.arch(load=[wrong, right], quick=True, out=tmp_path / "run", target=target)
    assert (found.aspects["Mine"].status, found.aspects["Mine"].engine) == ("measured", engine)
    assert (found.aspects["Wrong"].status, found.aspects["Wrong"].findings) == ("failed", {})
    words = r"wrong.py, line 11: the proof does not hold: .* up to (\d+), .* words to (\d+)$"
    expected, proved = map(int, re.search(words, found.aspects["Wrong"].reason).groups())
    assert expected == 2 * proved > 0


def test_the_pages_sweep_finds_an_edge_and_its_search_a_peak(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    end = "\n".join(block for block in blocks if re.search(r"def \w+_(edge|peak)", block))
    end += """
ASPECTS = [
    vk.Aspect("Edge", "", sweep_edge, read_edge), vk.Aspect("Peak", "", sweep_peak, read_peak)
]"""
    path = write_probe(tmp_path, end=end)
    found = run(tmp_path / "run", load=path, everything=False, bench=CacheBench())
    edge, peak = found.finding("Edge", "cache_bytes"), found.finding("Peak", "loads")
    assert edge.low <= CACHE_BYTES < edge.high < 1.5 * CACHE_BYTES
    assert (edge.basis, edge.warning) == ("edge", None)
    assert (peak.shape, peak.value) == ("128 threads", pytest.approx(12.8))
    assert vkbench.report(found.path, load=path).to_json() == found.to_json()
