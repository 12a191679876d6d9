"""A fleet's page and CSV, from saved runs, and what the command refuses."""

import json
import re
import shutil
from dataclasses import replace

import pytest

import vkbench
from tests import made_reports
from tests.made_reports import NASTY, exact, rate, save_run, with_findings
from tests.released import HEATMAP, RUN
from tests.remote.shelf import csv_rows
from vkbench.api import fleet_run
from vkbench.cli import fleet as fleet_command
from vkbench.cli.binding import bind
from vkbench.cli.options import describe
from vkbench.fleets.members import Member, Reach
from vkbench.fleets.record import Record, State, folder_name, with_members
from vkbench.fleets.running import Running
from vkbench.formats.folders import open_folder
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UsageError
from vkbench.model.findings import AspectResult


def run(*words):
    return bind(describe("fleet", fleet_command), [*map(str, words)])()


def with_fp32(gflops, name="Big GPU", **extras):
    peak = rate(gflops, "GFLOP/s", **extras)
    return with_findings(made_reports.desktop(name), "Gflops", fp32_gflops=peak)


def summary(tmp_path, *reports):
    (tmp_path / "runs").mkdir()
    for number, report in enumerate(reports):
        save_run(tmp_path / "runs" / f"node{number}", report)
    return vkbench.fleet("report", tmp_path / "runs", out=tmp_path / "out")


def outliers(result):
    return {row.name: [each.figure for each in row.outliers] for row in result.rows if row.outliers}


@pytest.mark.parametrize(
    ("peaks", "odd"),
    [
        ([1000, 1010, 700], [2]),
        ([1000, 1010, 990, 1300], [3]),
        ([1000, 700], []),  # which of the two?
        ([1000, 1001, 930], []),
        ([1000, 1150, 850, 1300, 700], []),  # the whole model scatters
        ([1000, 1000, 700, 700], []),
    ],
)
def test_an_outlier_stands_apart_from_its_own_model(tmp_path, peaks, odd):
    result = summary(tmp_path, *map(with_fp32, peaks), with_fp32(50, "Small GPU"))
    assert outliers(result) == {f"node{number}": ["fp32"] for number in odd}
    assert [len(group.rows) for group in result.groups] == [len(peaks), 1]


@pytest.mark.parametrize("doubt", [{"warning": "The GPU was busy."}, {"spread": 0.45}])
def test_a_figure_in_doubt_or_with_a_wide_interval_is_no_outlier(tmp_path, doubt):
    result = summary(tmp_path, *map(with_fp32, [1000, 1000, 1000]), with_fp32(700, **doubt))
    assert outliers(result) == {}
    assert (csv_rows(tmp_path / "out")["node3"]["fp32_gflops"] == "") == ("warning" in doubt)


def test_a_missing_core_is_marked_with_the_driver_that_differs(tmp_path, capsys):
    whole = made_reports.desktop()
    short = with_findings(whole, "CoreCount", cores=exact(130, "cores"))
    short = replace(short, device=replace(short.device, driver_info="550.0"))
    assert outliers(summary(tmp_path, whole, short, whole)) == {"node1": ["Cores"]}
    row = csv_rows(tmp_path / "out")["node1"]
    assert (row["cores"], row["outliers"], row["driver"]) == ("130", "Cores", "Maker 550.0")
    assert run("report", tmp_path / "runs", "-o", tmp_path / "out") == 0
    shown = capsys.readouterr().out
    assert "*130" in shown and "differs in its driver (Maker 550.0)" in " ".join(shown.split())
    assert max(map(len, shown.splitlines()[:-1])) <= 80


def only(**aspects):
    return replace(made_reports.desktop(), aspects=aspects)


def test_the_phone_that_throttles_most_is_marked(tmp_path):
    def held(percent):
        kept = made_reports.measured(compute_sustained_percent=rate(percent, "%"))
        return only(**made_reports.desktop().aspects, Sustain=kept)

    assert outliers(summary(tmp_path, held(90), held(91), held(55))) == {"node2": ["Compute keeps"]}


def test_a_short_run_shows_what_it_was_made_for(tmp_path, capsys):
    def textures(bilinear, **doubt):
        found = made_reports.measured(bilinear_gtexels=rate(bilinear, "Gtexel/s", **doubt))
        return only(CoreCount=made_reports.measured(cores=exact(4, "cores")), TextureRate=found)

    result = summary(tmp_path, *map(textures, [10, 10, 5]), textures(3, warning="It was busy."))
    assert [*result.rows[0].figures] == ["Cores", "bilinear_gtexels"]
    assert outliers(result) == {"node2": ["bilinear_gtexels"]}
    assert run("report", tmp_path / "runs", "-o", tmp_path / "out") == 0
    assert "† In doubt" in capsys.readouterr().out


def test_an_aspect_that_no_device_could_tell_keeps_a_column_with_the_reason(tmp_path):
    whole = made_reports.desktop()
    blank = AspectResult("inconclusive", reason="no use costs a workgroup")
    found = summary(tmp_path, *[replace(whole, aspects={"SharedCapacity": blank})] * 2)
    assert [row.figures["SharedCapacity"].value for row in found.rows] == ["inconclusive"] * 2
    assert (tmp_path / "out" / "fleet.html").read_text("utf-8").count(blank.reason) == 2


def test_every_headline_is_a_finding_of_a_real_run(tmp_path):
    (row,) = vkbench.fleet("report", RUN, out=tmp_path / "out").rows
    assert len(row.figures) == 12 and row.figures["Warp"].value == 32


def test_one_gpu_in_two_makes_of_phone_is_two_models(tmp_path):
    def phone(model, gflops):
        report = with_fp32(gflops)
        return replace(report, device=replace(report.device, platform={"model": model}))

    result = summary(tmp_path, phone("A", 1000), phone("A", 1000), phone("B", 700))
    assert [group.model for group in result.groups] == ["A, Big GPU", "B, Big GPU"]
    assert outliers(result) == {}


def test_each_kind_of_run_has_its_table_and_a_damaged_one_only_its_row(tmp_path):
    runs = tmp_path / "runs"
    shutil.copytree(HEATMAP, runs / "lab" / "sweep")
    shutil.copytree(HEATMAP, runs / "lab" / "earlier-20250101-120000")
    save_run(runs / "half", made_reports.half_finished())
    whole = save_run(runs / "cut", made_reports.desktop()) / "report.json"
    whole.write_bytes(whole.read_bytes()[:500])
    (runs / "lab" / "up").symlink_to(runs)
    assert run("report", runs, runs / "half", "-o", tmp_path / "o") == 1
    rows = csv_rows(tmp_path / "o")
    assert {name: (row["command"], row["status"]) for name, row in rows.items()} == {
        "lab/sweep": ("heatmap", "done"),
        "half": ("arch", "unfinished"),
        "cut": ("arch", "unreadable"),
    }
    assert "not valid JSON" in rows["cut"]["reason"]
    best = json.loads((HEATMAP / "atomic_heatmap.json").read_bytes())["sweeps"][0]["findings"][
        "best"
    ]
    assert float(rows["lab/sweep"]["best_ops_per_us"]) == best["throughput"]


@pytest.mark.parametrize(("unsettled", "shown", "fact"), [([], "64", "64"), ([16], "≥ 33", None)])
def test_a_padding_that_is_only_a_bound_is_no_fact(tmp_path, unsettled, shown, fact):
    file = shutil.copytree(HEATMAP, tmp_path / "sweep") / "atomic_heatmap.json"
    document = json.loads(file.read_bytes())
    level = {"padding": 64, "earliest": 33, "unsettled": unsettled}
    document["sweeps"][0]["findings"]["settled_padding"] = level
    file.write_text(json.dumps(document))
    vkbench.fleet("report", file.parent, out=tmp_path / "out")
    assert f">{shown}</td>" in (tmp_path / "out" / "fleet.html").read_text("utf-8")
    (row,) = csv_rows(tmp_path / "out").values()
    assert row.get("settled_padding") == fact


def test_names_stay_text_in_the_page_and_the_csv(tmp_path):
    save_run(tmp_path / "=2+2 #<b>?", made_reports.half_finished(f"={NASTY}"))
    vkbench.fleet("report", tmp_path / "=2+2 #<b>?", out=tmp_path / "out")
    page = (tmp_path / "out" / "fleet.html").read_text("utf-8")
    assert "<script>" not in page and 'href="../%3D2%2B2%20%23%3Cb%3E%3F/report.json"' in page
    (row,) = csv_rows(tmp_path / "out").values()
    assert row["device"].startswith("'=") and row["model"].startswith("'=")


def test_somebody_elses_csv_is_not_replaced(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "fleet.csv").write_text("our phones\n")
    with pytest.raises(UsageError, match="belongs to no vkbench fleet"):
        summary(tmp_path, made_reports.desktop())
    assert (tmp_path / "out" / "fleet.csv").read_text() == "our phones\n"


def test_folders_of_different_devices_differ():
    names = ["a:1", "a/1", "a-1", "..", "../..", "显卡", "x" * 300, "x" * 301]
    folders = {folder_name(name) for name in names}
    assert len(folders) == len(names)
    assert all(each.replace("-", "").replace("_", "").isalnum() for each in folders)


def test_a_host_that_comes_back_is_replaced_by_its_gpus(tmp_path):
    earlier = {"rig": State("rig", "failed", "off"), "gone": State("gone"), "sold": State("sold")}
    for name in ("rig", "gone"):
        (tmp_path / name).mkdir()
    found = [Member(f"rig/{index}", "rig", DeviceInfo("G")) for index in range(2)]
    record = with_members(Record(("arch",), ".", Reach(), members=earlier), found, tmp_path)
    statuses = {name: each.status for name, each in record.members.items()}
    assert statuses == {"gone": "failed", "rig/0": "waiting", "rig/1": "waiting"}


def test_a_fleet_of_arch_runs_gives_each_device_its_own_ceilings(tmp_path):
    (tmp_path / "shelf").mkdir()
    (tmp_path / "shelf" / "jobs.json").touch()
    for words in (["--arch", "shelf"], ["--arch=shelf"]):
        record = Record(("profile", "a.comp", *words), str(tmp_path), Reach())
        with open_folder(tmp_path / "out") as folder:
            folder.expect(["jobs.json"], lambda _: True)
            job = Running(record, folder, None, None).job(Member("rig", "rig"))
        assert job.words[-1] == f"{words[-1]}/rig"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("", "fleet takes arch, heatmap"),
        ("atomic", "not 'atomic'"),
        ("arch --all", "found no device"),
        ("arch --al", "did you mean --all"),
        ("arch --all --schedular x", "see `vkbench fleet --help` and `vkbench arch --help`"),
        ("arch --all --trace t.json", "takes no --trace"),
        ("arch --all --jobs 0", "1 or more"),
        ("arch --all --ssh a;b", "--ssh takes"),
        ("arch --all --hosts hosts.txt", "hosts.txt, line 3"),
        ("arch --all --resume --fresh", "measures it again"),
        ("--android arch --all --no-phones --jobs 2 --scheduler x", "the workers set the pace"),
        ("heatmap hosts.txt", "fleet report"),
        ("--resume", "no unfinished fleet"),
        ("report", "needs saved runs"),
        ("report .", "holds no report.json"),
        ("report nowhere", "cannot read nowhere"),
        ("report . --local", "no flag but --out"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(tmp_path, monkeypatch, words, said):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hosts.txt").write_text("\ufeffrig  # the lab's\r\n\r\ntwo words\r\n", "utf-8")
    with pytest.raises(UsageError, match=re.escape(said)):
        run(*words.split())
    assert not list(tmp_path.glob("runs/*"))


def test_without_dask_the_flag_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setattr(fleet_run, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match="pip install"):
        vkbench.fleet("arch", all=True, scheduler="tcp://127.0.0.1:1", out=tmp_path)
