"""`compare` and its gate, on saved profiles and tunings."""

import json

import pytest

import vkbench
from tests.released import RUN
from tests.test_profile import SAXPY, native, profile  # noqa: F401 - fixtures
from tests.test_tune import case_file, tune  # noqa: F401 - fixtures

# ruff: noqa: F811


def timed_as(folder, name, document, time_ns):
    """A real record, with a time that this machine's load has no part in."""
    document = json.loads(
        json.dumps(document.to_json()).replace('"flagged": true', '"flagged": false')
    )
    timed = {"value": time_ns, "low": 0.99 * time_ns, "high": 1.01 * time_ns}
    (document.get("best") or document)["time_ns"] = timed
    (folder / f"{name}.json").write_text(json.dumps(document))
    return folder / f"{name}.json"


def test_a_slower_profile_fails_the_gate(profile, tmp_path):
    found = profile(SAXPY, workgroups=1, buffers=[1024, 1024], push=1, out=tmp_path / "saved")
    base, same, slower = (timed_as(tmp_path, ns, found, ns) for ns in (5000, 5020, 6000))
    assert vkbench.compare(base, same, fail_over=5).passed
    assert vkbench.compare(slower, base, fail_over=5).passed
    result = vkbench.compare(base, slower, fail_over=5, out=tmp_path / "compared")
    assert (result.kind, result.failures) == ("profile", ("B: Kernel: time_us is 20.0% higher",))
    assert "time_us" in (tmp_path / "compared" / "compare.html").read_text()
    assert vkbench.compare(tmp_path / "saved", tmp_path / "saved", fail_over=5).passed
    with pytest.raises(vkbench.UsageError, match="is no profile or tuning"):
        vkbench.compare(base, RUN)


def test_a_tuning_that_slowed_or_lost_its_winner_fails_the_gate(tune, case_file, tmp_path):
    found = tune(case_file, {"block": [32]})
    base, slower = (timed_as(tmp_path, ns, found, ns) for ns in (5000, 6000))
    result = vkbench.compare(base, slower, fail_over=5)
    assert (result.kind, result.passed) == ("tuning", False)
    assert [row.name for row in result.rows] == ["time_us", "block"]
    tune(case_file, {"way": ["wrong"]}, out=tmp_path / "lost")
    assert not vkbench.compare(base, tmp_path / "lost", fail_over=5).passed
    base.write_text(base.read_text().replace('"finished": true', '"finished": false'))
    with pytest.raises(vkbench.UsageError, match="cut off"):
        vkbench.compare(base, slower)
