"""What was released stays: later versions may add to it, and never take away."""

import json

import pytest

import vkbench
from tests import released

RELEASE = released.FIXTURES / "release-0.1.0"
SURFACE = json.loads((RELEASE / "surface.json").read_bytes())
FINDINGS = json.loads((RELEASE / "findings.json").read_bytes())


@pytest.fixture(scope="module")
def surface(tmp_path_factory):
    return released.surface(tmp_path_factory.mktemp("surface"))


@pytest.mark.parametrize("kind", SURFACE)
def test_no_released_name_is_gone(surface, kind):
    assert SURFACE[kind]
    assert sorted(set(SURFACE[kind]) - surface[kind]) == []


@pytest.mark.parametrize("run", FINDINGS)
def test_a_recorded_run_gives_the_released_findings(tmp_path, run):
    """A value may move within the interval that was released with it, and a count not at all."""
    if not released.RECORDED[run].exists():
        pytest.skip("the reference data in ../shared/data is not here")
    found = released.findings(released.RECORDED[run], tmp_path)
    assert sorted(FINDINGS[run].keys() - found.keys()) == []
    for name, (value, low, high, unit) in FINDINGS[run].items():
        assert found[name][3] == unit, name
        if low == high:
            assert found[name][0] == value, name
        elif low is None or high is None:
            assert found[name][0] == pytest.approx(value, rel=0.005), name
        else:
            assert low <= found[name][0] <= high, name


def test_the_saved_heatmap_gives_the_released_findings(tmp_path):
    saved = json.loads((released.HEATMAP / "atomic_heatmap.json").read_bytes())["sweeps"][0]
    (found,) = vkbench.heatmap(released.HEATMAP, out=tmp_path).findings
    for name in ("best", "worst", "contention_break", "merge"):
        layout = getattr(found, name).contention, getattr(found, name).padding
        assert layout == (saved["findings"][name]["contention"], saved["findings"][name]["padding"])


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["--version"], 0),
        (["compare", released.HEATMAP, released.HEATMAP, "--fail-over", 5], 0),
        (
            ["compare", released.RUN, released.RECORDED["h100-image-latency.csv"], "--fail-over=5"],
            1,
        ),
        (["atomic", "-w", 0], 2),
        (["atomic", "--no-such-flag"], 2),
        (["report", "no-such-run"], 2),
        (["no-such-command"], 2),
    ],
)
def test_exit_codes(run_cli, tmp_path, arguments, code):
    assert run_cli(*arguments, cwd=tmp_path).returncode == code
