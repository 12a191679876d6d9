"""Saved sweeps: result.txt as programs and people leave it, and our own JSON."""

import json
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.atomic_support import made_sweep
from vkbench.atomics.findings import read_findings
from vkbench.formats.heatmap_json import load_record, load_sweeps, record_document
from vkbench.formats.result_txt import format_sweeps
from vkbench.model.atomic_options import Variant
from vkbench.model.errors import UsageError
from vkbench.model.heatmap import Cell, Record

TITLE = "256,4:Some GPU, contiguous_access: atomic_fa_relaxed\n"
CELLS = "(1, 1, 1200.5)\n(1, 2, 300.0)\n(2, 1, 45.25)\n(2, 2, 8.0)\n"
CLEAN = TITLE + CELLS
FIGURES = {(1, 1): 1200.5, (1, 2): 300, (2, 1): 45.25, (2, 2): 8}


@pytest.fixture
def load(tmp_path):
    def read(text, name="result.txt"):
        path = tmp_path / "résultats 測定" / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
        return load_sweeps(path)

    return read


def figures(sweep):
    return {(cell.contention, cell.padding): cell.throughput for cell in sweep.cells}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  \n\n").rstrip(),
        CLEAN.replace(":Some", ": Some").replace(", ", ","),
        CLEAN.replace("300.0", "300").replace("1200.5", "1.2005e+03"),
        CLEAN.replace("45.25", "45,25"),
        "Tuesday's run\n\n" + CLEAN + "# done\n",
        "".join(f'"{line}";;\n' for line in CLEAN.splitlines()),
        TITLE.replace(", ", "\t") + CELLS.replace(", ", "\t"),
        TITLE + "".join(reversed(CELLS.splitlines(keepends=True))),
        CLEAN + "(2, 2, 8.0)\n",
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(load, text):
    (sweep,) = load(text)
    assert (sweep.device, sweep.workgroup_size, sweep.workgroups) == ("Some GPU", 256, 4)
    assert sweep.variant == Variant(memory="unknown")
    assert figures(sweep) == FIGURES


@pytest.mark.parametrize(
    "device",
    ["AMD Radeon (RADV NAVI21, LLVM 15.0.7)", "Intel(R) Arc(tm) [DG2], rev: 8", "Mali-G78 (r1p1"],
)
def test_device_names_keep_their_commas_and_brackets(load, device):
    assert load(CLEAN.replace("Some GPU", device))[0].device == device


@pytest.mark.parametrize("failed", ["0", "0.0", "", "inf", "-nan"])
def test_a_failed_cell_is_blank(load, failed):
    (sweep,) = load(CLEAN.replace("8.0", failed))
    assert figures(sweep) == {**FIGURES, (2, 2): None}


def test_a_sweep_cut_short_keeps_its_whole_lines(load, caplog):
    (sweep,) = load(CLEAN + "(4, 1, 7.5)\n(4, 2, 12")
    assert (sweep.contentions, sweep.paddings) == ([1, 2, 4], [1, 2])
    assert sweep.cell(4, 2).throughput is None
    assert "line 7 is cut short" in caplog.text


def test_several_sweeps_in_one_file(load):
    second = CLEAN.replace("contiguous_access", "cross_warp").replace("fa_relaxed", "cas_weak")
    sweeps = load(CLEAN + second + TITLE)
    assert [(each.variant.pattern, each.variant.op) for each in sweeps] == [
        ("contiguous", "add"),
        ("cross-warp", "atomic_cas_weak"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no sweep"),
        (TITLE, "holds no sweep"),
        (CLEAN.replace("300.0", "1,300"), "line 3: the comma in '1,300'"),
        (CLEAN.replace("300.0", "-3"), "line 3: '-3' is not a throughput"),
        (CLEAN.replace("300.0)", "300"), "line 3: .* is neither a title nor"),
        (CLEAN.replace("(1, 2,", "(0, 2,"), "line 3: contention and padding go from 1"),
        (CLEAN + "(1, 1, 5.0)\n", "line 6: a second figure"),
        (CLEAN * 37, "limit of 36 sweeps"),
        (TITLE + "".join(f"({at}, 1, 2.0)\n" for at in range(1, 40)), "limit of 32 contentions"),
        (CLEAN + "\n" * (3 << 20), "larger than the limit"),
    ],
    ids=range(10),
)
def test_what_is_unclear_is_refused_with_its_line(load, text, message):
    with pytest.raises(UsageError, match=message):
        load(text)


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.integers(0, len(CLEAN)), st.text('(),;:.e-+019 \n\t"²٣x', max_size=4), st.integers(0, 3))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, at, inserted, dropped):
    path = tmp_path_factory.getbasetemp() / "damaged.txt"
    path.write_text(CLEAN[:at] + inserted + CLEAN[at + dropped :], encoding="utf-8")
    try:
        sweeps = load_sweeps(path)
    except UsageError as error:
        assert str(path) in str(error)
    else:
        assert all(cell.throughput > 0 for sweep in sweeps for cell in sweep.measured)


def test_what_we_write_is_in_the_original_form_and_reads_back(load):
    variant = Variant("cas-loop", "u64", "cross-warp", "host", "acq-rel", use_result=True)
    cells = (Cell(1, 1, 1e7), Cell(1, 2, 1e-5), Cell(2, 1, reason="too large"))
    plain = replace(made_sweep(), device="llvmpipe (LLVM 15, 256 bits) [CPU]", cells=cells)
    text = format_sweeps([plain, replace(plain, variant=variant)])
    assert text.splitlines()[:5] == [
        "1024,46:llvmpipe (LLVM 15 256 bits) [CPU], contiguous_access: atomic_fa_relaxed",
        "(1, 1, 10000000.0)",
        "(1, 2, 0.00001000)",
        "(2, 1, 0.0)",
        "(2, 2, 0.0)",
    ]
    first, second = load(text)
    assert "memory unknown, probably host" in str(first.variant)
    assert second.variant == variant
    assert figures(second) == {(1, 1): 1e7, (1, 2): 1e-5, (2, 1): None, (2, 2): None}


def test_the_originals_own_files_open(shared_data):
    (host,) = load_sweeps(shared_data / "rmw" / "h100-host-memory.txt")
    assert (host.device, len(host.measured)) == ("NVIDIA H100 80GB HBM3", 121)
    assert read_findings(host).merge.contention == 32
    (software,) = load_sweeps(shared_data / "rmw" / "lavapipe.txt")
    assert software.device.endswith("[CPU]")
    assert (software.workgroup_size, software.workgroups) == (None, 2)
    noisy = read_findings(software)
    assert (noisy.best, noisy.worst, noisy.merge) == (None, None, None)
    assert noisy.contention_break.contention == 128  # from here all words share a cache line


def saved_json(**changes):
    sweep = made_sweep(axis=(1, 2))
    return json.dumps({**record_document(Record((sweep,)), [read_findings(sweep)]), **changes})


def test_our_json_reads_back_whole_and_comes_first_in_a_folder(tmp_path):
    (tmp_path / "atomic_heatmap.json").write_text(saved_json())
    (tmp_path / "result.txt").write_text(CLEAN)
    assert load_record(tmp_path) == Record((made_sweep(axis=(1, 2)),))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (saved_json(format=2), "has format 2"),
        (saved_json(sweeps=[]), "not a saved sweep"),
        (saved_json()[:200], "not valid JSON"),
        (re.sub(r'"throughput": \d+', '"throughput": -1', saved_json()), "cannot be true"),
        (saved_json().replace('"padding": 2', '"padding": 1'), "stands twice"),
        (saved_json().replace('"padding": 2', '"padding": "wide"'), "padding cannot be"),
    ],
    ids=range(6),
)
def test_a_damaged_json_is_refused(load, text, message):
    with pytest.raises(UsageError, match=message):
        load(text, "sweep.json")
