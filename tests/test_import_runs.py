"""`vkbench report` on our runs, ArchProbe's folders and latency curves."""

import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import vkbench
from tests.made_aspects import MadeBench, contents, made_aspects, run, saved  # noqa: F401
from vkbench import UsageError
from vkbench.formats.loading import load_report
from vkbench.formats.report_json import read_report
from vkbench.reporting.derived import with_derived

CHASE = "BufferCacheHierarchyPChase"
SIZES = [round(1024 * 2 ** (step / 4)) for step in range(48)]


def latency_ns(size):
    return 20 if size <= 65536 else 200


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def theirs(tmp_path):
    """A folder as ArchProbe leaves it, whose conclusions are wrong."""
    folder = tmp_path / "my phone"
    folder.mkdir()
    rows = "".join(f"{size},16,1000,{latency_ns(size)}\n" for size in SIZES)
    (folder / f"{CHASE}.csv").write_text(f"range (byte),stride (byte),niter,t (us)\n{rows}")
    (folder / "RegCount.csv").write_text("nthread,ngrp,nreg,niter,t (us)\n")
    document = {"Device": {"Done": True, "SmCount": 2}, CHASE: {"CacheVectorCountLv1": 7}}
    (folder / "ArchProbeReport.json").write_text(json.dumps(document))
    return folder


def assert_one_cache(report):
    assert report.finding(CHASE, "cache_levels").value == 1
    assert report.finding(CHASE, "level1_size_bytes").value == pytest.approx(65536, rel=0.2)
    assert report.finding(CHASE, "level1_latency_ns").value == pytest.approx(20)


def test_an_archprobe_folder_is_read_from_its_tables_and_left_alone(theirs):
    before = contents(theirs)
    report = vkbench.report(theirs)
    assert_one_cache(report)
    assert (report.origin, report.aspects["RegCount"].status) == ("archprobe", "inconclusive")
    assert contents(theirs) == before
    assert Path(report.path).parent == Path("runs")
    nearest = saved(Path(report.path))["levels"]["buffer"][0]
    assert nearest["latency_ns"]["value"] == pytest.approx(20)
    assert with_derived(load_report(report.path)).to_json() == report.to_json()


def test_not_even_from_within_is_their_folder_written_to(theirs, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.chdir(theirs)
    before = contents(theirs)
    assert Path(vkbench.report(".").path, "report.html").exists()
    assert contents(theirs) == before


def test_out_may_be_their_folder_whose_files_then_stay(theirs):
    before = contents(theirs)
    for _ in range(2):
        assert_one_cache(vkbench.report(theirs, out=theirs))
    assert before.items() < contents(theirs).items()
    assert (theirs / "report.html").exists()


def test_one_table_is_enough(theirs):
    for name in ("ArchProbeReport.json", "RegCount.csv"):
        (theirs / name).unlink()
    assert_one_cache(load_report(theirs))
    renamed = (theirs / f"{CHASE}.csv").rename(theirs / f"{CHASE.lower()} (2).CSV")
    assert_one_cache(load_report(renamed))
    assert load_report(renamed).aspects[CHASE].plots


def test_a_latency_curve_keeps_its_units(tmp_path):
    rows = "".join(f"{latency_ns(size) / 1000},{size / 1024}\n" for size in SIZES)
    (tmp_path / "curve.csv").write_text(f"latency (us),size (KiB)\n{rows}")
    assert_one_cache(load_report("curve.csv"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("RegCount.csv", "nthread,ngrp,nreg,niter,t (us)\n1,1,1,9,2\n1,1\n", r"csv, line 3"),
        ("RegCount.csv", "nthread,ngrp,nreg,t (us)\n1,1,1,2", "should have a column 'niter'"),
        ("ArchProbeReport.json", '{"Device": {"SmCount": "two"}}', "Device/SmCount"),
        ("ArchProbeReport.json", '{"Device":\n', "line 2: not valid JSON"),
    ],
)
def test_a_damaged_file_of_theirs_is_named(theirs, name, text, message):
    (theirs / name).write_text(text)
    with pytest.raises(UsageError, match=message):
        vkbench.report(theirs)
    assert not Path("runs").exists()


@pytest.mark.parametrize(("path", "message"), [("nothing", "cannot read"), (".", "holds no run")])
def test_a_path_without_a_run(path, message):
    with pytest.raises(UsageError, match=message):
        vkbench.report(path)


def test_the_pixel_4_goes_out_under_archprobes_own_keys(shared_data, tmp_path):
    source = shared_data / "archprobe-pixel4"
    vkbench.report(source, out=tmp_path / "out")
    original, ours = (
        json.loads((folder / "ArchProbeReport.json").read_text())
        for folder in (source, tmp_path / "out")
    )
    assert ours.keys() == original.keys()
    for name in original.keys() - {"Device"}:
        assert ours[name].keys() <= original[name].keys()
    for name in ("WarpSizeMethodA", "WarpSizeMethodB", "BufferVecWidth", "BufferCachelineSize"):
        assert ours[name] == original[name]
    assert ours["Gflops"]["FloatGflops"] == pytest.approx(890, rel=0.01)
    assert (ours["Gflops"]["HalfArch"], ours["RegCount"]["RegType"]) == ("SISD", "Pooled")


@pytest.mark.usefixtures("made_aspects")
class TestOurRuns:
    def test_findings_come_from_the_tables_which_stay_as_they_are(self):
        run("run")
        table = Path("run/CoreCount.csv")
        table.write_bytes(edited := b"Edited\r\nCOUNT;Series\r\n7,0;seen\r\n")
        report = vkbench.report("run")
        assert report.finding("RegCount", "registers_per_thread").value == 70
        assert (report.path, saved(Path("run"))) == ("run", report.to_json())
        assert table.read_bytes() == edited

    def test_a_half_finished_run_is_drawn_and_still_resumes(self):
        with pytest.raises(KeyboardInterrupt):
            run("run", bench=MadeBench(faults={"RegCount": KeyboardInterrupt()}))
        assert vkbench.report("run").pending == ("RegCount", "Gflops")
        assert Path("run/report.html").exists()
        run("run", bench=(bench := MadeBench()))
        assert bench.swept == ["RegCount", "Gflops"]

    def test_out_gets_a_whole_copy_and_never_replaces_another_run(self):
        measured, before = run("run"), contents(Path("run"))
        for _ in range(2):
            vkbench.report("run/report.json", out="copy")
        assert with_derived(load_report("copy")).to_json() == measured.to_json()
        run("other", "Gflops")
        with pytest.raises(UsageError, match="holds another run"):
            vkbench.report("other", out="run")
        assert contents(Path("run")) == before

    def test_one_of_our_tables_is_read_with_its_record_or_with_a_warning(self):
        measured = run("run")
        alone = vkbench.report("run/RegCount.csv")
        assert alone.aspects == {"RegCount": measured.aspects["RegCount"]}
        assert saved(Path("run")) == measured.to_json()
        Path("run/report.json").unlink()
        assert [warning.kind for warning in load_report("run").warnings] == ["no-record"]

    def test_a_report_without_its_tables_keeps_its_findings(self):
        measured = run("run")
        Path("run/report.json").rename("sent.json")
        report = load_report("sent.json")
        assert report.to_json()["aspects"] == measured.to_json()["aspects"]
        assert [warning.kind for warning in report.warnings] == ["tables-missing"]

    @pytest.mark.parametrize(
        ("name", "old", "new", "message"),
        [
            ("report.json", '"format": 1', '"format": 2', "has format 2.*upgrade"),
            ("report.json", '"value": 10,', '"value": [],', "cores/value cannot be"),
            ("CoreCount.csv", "count", "other", r"CoreCount\.csv.*no column 'count'"),
            ("CoreCount.csv", "seen,10", "seen,10\nseen,ten", r"CoreCount\.csv, line 3"),
            ("CoreCount.csv", "seen,10", "", "no rows"),
        ],
    )
    def test_damage_is_named_and_nothing_is_written(self, name, old, new, message):
        run("run")
        path = Path("run", name)
        path.write_text(path.read_text().replace(old, new))
        before = contents(Path("run"))
        with pytest.raises(UsageError, match=message):
            vkbench.report("run")
        assert contents(Path("run")) == before

    @settings(
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.function_scoped_fixture],
    )
    @given(
        route=st.lists(st.integers(0, 99), min_size=1, max_size=5),
        junk=st.sampled_from([None, True, -1, 10**400, "text", [], [[]], {}, {"a": {"b": []}}]),
    )
    def test_any_value_in_report_json_is_usable_or_refused(self, route, junk):
        if not Path("run").exists():
            run("run")
        node = document = saved(Path("run"))
        for step in route:
            if isinstance(node, dict) and node:
                parent, key = node, list(node)[step % len(node)]
                node = parent[key]
        parent[key] = junk
        Path("changed.json").write_text(json.dumps(document))
        try:
            report = read_report(Path("changed.json"))
        except UsageError as error:
            message = str(error)
            assert message.startswith("changed.json")
        else:
            assert json.dumps(report.to_json(), allow_nan=False)


def test_a_second_curve_drawn_into_its_own_folder_replaces_the_first_ones_table():
    for name, scale in (("slow", 2), ("fast", 1)):
        rows = "".join(f"{size},{scale * latency_ns(size)}\n" for size in SIZES)
        Path(f"{name}.csv").write_text(f"size (B),latency (ns)\n{rows}")
        vkbench.report(f"{name}.csv", out=".")
    assert_one_cache(load_report("report.html"))


def test_our_tables_that_lost_their_record_are_not_taken_for_an_import(theirs):
    vkbench.report(theirs, out="ours")
    for path in Path("ours").glob("*eport.*"):
        path.unlink()
    for path in Path("ours/plots").iterdir():
        path.unlink()
    vkbench.report("ours", out="ours")
    before = contents(Path("ours"))
    with pytest.raises(UsageError, match="holds another run"):
        vkbench.report(theirs / f"{CHASE}.csv", out="ours")
    assert contents(Path("ours")) == before
