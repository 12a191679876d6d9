"""--config and --budget."""

import json

import pytest

from tests.made_aspects import made_aspects  # noqa: F401
from vkbench import UsageError
from vkbench.api.pacing import FIXED_SHARE, MIN_EFFORT, Pace
from vkbench.formats.config import read_config
from vkbench.probe.aspect import Aspect


@pytest.mark.usefixtures("made_aspects")
class TestConfig:
    def test_only_changes_are_kept(self, tmp_path):
        text = json.dumps({"regcount": {"Max_Registers": 3e2, "sensitivity": 0.2}}, indent=1)
        (tmp_path / "c.json").write_text(text, "utf-8-sig", newline="\r\n")
        assert read_config(tmp_path / "c.json") == ({"RegCount": {"max_registers": 300}}, [])

    def test_archprobes_keys_are_mapped_and_the_idle_ones_named(self):
        theirs = {"Threshold": 20, "Compensate": 0.01, "NRegMin": 1, "NRegMax": 256, "NRegStep": 1}
        config, notices = read_config({"RegCount": theirs, "Gflops": {"Threshold": 10}})
        assert config == {
            "RegCount": {"sensitivity": 0.4, "min_registers": 4, "max_registers": 256}
        }
        assert "no effect: RegCount.NRegStep, Gflops.Threshold." in str(notices[0])
        assert "RegCount.min_registers = 4" in str(notices[1])

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            ("", "is empty"),
            ("[]", "one JSON object"),
            ('{\n"RegCount": {},\n}', r"line [23]: not valid JSON"),
            ('{"RegCount": {}, "RegCount": {}}', "stands twice"),
            ("[" * 100_000, "not valid JSON"),
            ('{"RegCont": {}}', "did you mean RegCount"),
            ('{"RegCount": 3}', "should be an object"),
            ('{"RegCount": {"max_register": 9}}', "did you mean max_registers"),
            ('{"RegCount": {"max_registers": NaN}}', "takes a number"),
            ('{"RegCount": {"max_registers": true}}', "takes a number"),
            ('{"RegCount": {"max_registers": 5000}}', "takes 8 to 1024, not 5000"),
            ('{"RegCount": {"min_registers": 600}}', "less than its max_registers"),
        ],
        ids=lambda text: text[:30],
    )
    def test_a_bad_file_is_refused_by_name(self, tmp_path, text, message):
        (tmp_path / "c.json").write_text(text)
        with pytest.raises(UsageError, match=rf"c\.json.*{message}"):
            read_config(tmp_path / "c.json")


def test_archprobes_own_config_is_accepted(shared_data):
    config, notices = read_config(shared_data / "archprobe-pixel4" / "ArchProbe.json")
    assert config["ImageCacheHierarchyPChase"] == {"max_bytes": 262144}
    assert "RegCount.NGrpStep" in str(notices[0])


def paced(budget, slowness, full_effort=1.0):
    """The time taken and the efforts, on a device `slowness` times slower than typical."""
    now, efforts = [0.0], []
    aspects = [Aspect(f"A{n}", "", print, print, typical_seconds=1 + n % 3) for n in range(20)]
    pace = Pace(aspects, full_effort, budget, None, lambda: now[0])
    for aspect in aspects:
        efforts.append(pace.begin())
        cost = FIXED_SHARE + (1 - FIXED_SHARE) * efforts[-1]
        now[0] += slowness * aspect.typical_seconds * cost
        pace.end()
    return now[0], efforts


@pytest.mark.parametrize(("budget", "slowness"), [(30, 1), (140, 5), (14, 0.4)])
def test_a_budget_is_used_and_not_passed(budget, slowness):
    assert 0.7 * budget < paced(budget, slowness)[0] <= budget


def test_a_budget_never_raises_the_effort_nor_drops_it_to_nothing():
    assert set(paced(1000, 1, full_effort=0.3)[1]) == {0.3}
    assert set(paced(None, 50)[1]) == {1.0}
    assert set(paced(1, 1)[1]) == {MIN_EFFORT}
