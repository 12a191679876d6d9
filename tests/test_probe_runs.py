"""A run that holds a loaded aspect: its settings, resuming it, and opening it without the file."""

import json
import re
from xml.etree import ElementTree

import pytest

import vkbench
from tests.made_aspects import contents, made_aspects, run, saved  # noqa: F401 - a fixture
from tests.probe_support import SHADER, SWEEP, CacheBench, listing, write_probe
from vkbench import UsageError
from vkbench.formats.tables import read_table

pytestmark = pytest.mark.usefixtures("made_aspects")
ROUNDS = 3  # of a point whose times never differ


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def pair(tmp_path):
    return write_probe(tmp_path, end=listing("First", "Second", more="needs=['CoreCount']"))


def measure(out, *names, value=10, stop_after=None, **flags):
    bench = CacheBench(value=value, stop_after=stop_after)
    return run(out, *names, bench=bench, everything=False, **flags)


def times(report):
    loaded = {name: each for name, each in report.aspects.items() if each.source}
    return {name: each.findings["time_ns"].value for name, each in loaded.items()}


def stop_in_second(out, pair, *names):
    with pytest.raises(KeyboardInterrupt):
        measure(out, *names, load=pair, stop_after=ROUNDS)
    assert saved(out)["pending"] == ["Second"]


def test_config_reaches_a_loaded_aspect(tmp_path, out):
    sweep = SWEEP.replace("(probe)", "(probe, probe.context.settings['size'])")
    end = listing("Mine", more="settings={'size': vk.Setting(4096, 4, 1 << 20, 'bytes')}")
    path = write_probe(tmp_path, sweep=sweep, end=end)
    with pytest.raises(UsageError, match=r"Mine\.size takes 4 to 1048576"):
        measure(out, load=path, config={"mine": {"size": 1}})
    assert times(measure(out, load=path, config={"mine": {"size": 1 << 20}})) == {"Mine": 40}


def test_resuming_measures_only_what_is_left_even_if_the_file_moved(out, pair, caplog):
    stop_in_second(out, pair)
    moved = pair.rename(pair.with_name("moved.py"))
    assert times(measure(out, load=moved, value=20)) == {"First": 10, "Second": 20}
    assert "other code" not in caplog.text


def test_without_the_file_the_rest_is_measured_and_nothing_is_lost(out, pair):
    stop_in_second(out, pair)
    before, table = contents(out), (out / "First.csv").read_bytes()
    with pytest.raises(UsageError, match="has yet to measure Second; give its file with --load"):
        measure(out)
    assert contents(out) == before
    first = saved(out)["aspects"]["First"]
    assert measure(out, clear="CoreCount").pending == ("Second",)
    assert (saved(out)["aspects"]["First"], (out / "First.csv").read_bytes()) == (first, table)
    assert (out / "plots" / "First-p.svg").exists()
    assert times(measure(out, load=pair, value=20)) == {"First": 10, "Second": 20}


@pytest.mark.parametrize("change", [{"read": "1 + 1"}, {"shader": SHADER.replace("33u", "65u")}])
def test_what_other_code_measured_stays_until_it_is_cleared(tmp_path, out, pair, change, caplog):
    stop_in_second(out, pair)
    first = saved(out)["aspects"]["First"]
    write_probe(tmp_path, end=listing("First", "Second", more="needs=['CoreCount']"), **change)
    assert times(measure(out, load=pair, value=20)) == {"First": 10, "Second": 20}
    assert "First was measured with other code and stays as saved; --clear First" in caplog.text
    measure(out, load=pair, clear="CoreCount")
    assert saved(out)["aspects"]["First"] == first
    assert saved(out)["aspects"]["Second"]["source"] != first["source"]
    assert times(measure(out, load=pair, clear="First", value=30)) == {"First": 30, "Second": 20}


def test_a_name_in_another_letter_case_cannot_take_a_saved_table(tmp_path, out, pair):
    stop_in_second(out, pair)
    with pytest.raises(UsageError, match="holds First, which FIRST is too like"):
        measure(out, load=write_probe(tmp_path, end=listing("FIRST")))


def test_a_mended_reader_needs_no_new_measurement(tmp_path, out, caplog):
    path = write_probe(tmp_path, read="table['typo']")
    failed = measure(out, load=path).aspects["Mine"]
    assert failed.status == vkbench.report(out).aspects["Mine"].status == "failed"
    with pytest.raises(UsageError, match=r"mine\.py, line 16: KeyError"):
        vkbench.report(out, load=path)
    mended = vkbench.report(out, load=write_probe(tmp_path, end=listing("Mine", "New")))
    assert (times(mended), mended.aspects["Mine"].source) == ({"Mine": 10}, failed.source)
    assert "has no table for New" in caplog.text


def test_opening_a_run_executes_nothing(tmp_path, out, monkeypatch):
    found = measure(out, load=write_probe(tmp_path))
    for folder in (tmp_path, out):
        (folder / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.chdir(out)
    assert vkbench.report(out).to_json() == found.to_json()
    assert times(vkbench.report(out / "Mine.csv", out=tmp_path / "alone")) == {"Mine": 10}
    assert vkbench.compare(out, out / "report.json", fail_over=0).passed
    measure(out, clear="Gflops")
    assert not (tmp_path / "ran").exists()


def test_an_aspect_that_only_derives_opens_too(tmp_path, out):
    derive = "lambda _, context: vk.Reading({'x': context.finding('CoreCount', 'cores')})"
    end = f"ASPECTS = [vk.Aspect('Mine', '', lambda probe: None, {derive}, ['CoreCount'])]"
    measure(out, load=write_probe(tmp_path, end=end))
    assert vkbench.report(out).finding("Mine", "x").value == 10


def test_a_damaged_record_gets_a_message(tmp_path, out):
    measure(out, load=write_probe(tmp_path))
    text = json.dumps(saved(out))
    for right, wrong, words in [
        ('"Mine": {', '"../Mine": {', "no name for an aspect"),
        ('"name": "Mine-p"', '"name": "../p"', "a plot's name"),
        ('"x": [1.0]', '"x": [1, 2]', "unequal lengths"),
        ('"x": [1.0]', '"x": [1e308]', "has no place for"),
        ('"x": [1.0]', '"x": ["one"]', "/aspects/Mine/plots/0 cannot be"),
        ('"value": 10.0', '"value": NaN', "/aspects/Mine/findings/time_ns/value cannot be"),
        ('"file": "mine.py"', '"file": 1', "/aspects/Mine/source cannot be"),
    ]:
        assert right in text
        (out / "report.json").write_text(text.replace(right, wrong))
        with pytest.raises(UsageError, match=rf"report\.json: .*{words}"):
            vkbench.report(out)


def test_a_users_text_stays_text(tmp_path, out):
    text = '=1+1, "<script>&$\\frac$'
    sweep = SWEEP.replace("n=1", "n=1, word=TEXT") + "; probe.note(TEXT)"
    axis, series = "vk.Axis(TEXT, TEXT)", "[vk.Series(TEXT, [1], [1])]"
    read = [
        "reading.findings[TEXT] = vk.estimated(time, TEXT, TEXT, warning=TEXT, shape=TEXT)",
        f"reading.plots.append(vk.Curve('q', TEXT + chr(7), {axis}, {axis}, {series}))",
        f"reading.plots.append(vk.Grid('g', TEXT, X, X, {axis}, [TEXT], [TEXT], [[1]]))",
    ]
    end = f"TEXT = {text!r}; {listing('Mine')}"
    measure(out, load=write_probe(tmp_path, sweep=sweep, read="; ".join(read), end=end))
    vkbench.compare(out, out, out=tmp_path / "both")
    for page in (out / "report.html", tmp_path / "both" / "compare.html"):
        assert "&lt;script&gt;" in page.read_text("utf-8")
        assert "<script" not in page.read_text("utf-8")
    for svg in tmp_path.rglob("*.svg"):
        assert not [each for each in ElementTree.parse(svg).iter() if "script" in each.tag[-6:]]
    for table in (out / "Mine.csv", tmp_path / "both" / "compare.csv"):
        assert set(re.findall(r"(.)=1\+1", table.read_text("utf-8"))) == {"'"}
    assert read_table(out / "Mine.csv")["word"][0] == text
