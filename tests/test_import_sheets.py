"""CSV files as people save them."""

import csv
import io
import math

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vkbench import UsageError
from vkbench.formats import sheets
from vkbench.formats.importing import import_tables
from vkbench.formats.tables import read_table, table_csv

SIZES, LATENCIES = [512, 4096, 1048576], [24.25, 150.0, 1234.5]
CLEAN = "size (B),latency (ns)\n512,24.25\n4096,150\n1048576,1234.5\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("a folder é 测量")


def curve(folder, content):
    path = folder / "curve.CSV"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    report, tables = import_tables([path])
    (table,) = tables.values()
    return table["size_bytes"].tolist(), table["time_ns"].tolist(), report.warnings


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").strip(),
        CLEAN.replace("\n", ",\n\n ,\n"),
        CLEAN.replace(",", "\t").upper(),
        CLEAN.replace(",", ", "),
        "Buffer size,latency test\nExported,2024\n\n" + CLEAN,
        f"```csv\n# by my tool\n{CLEAN}```\n",
        "sep=;\n" + EUROPEAN,
        EUROPEAN.replace("1048576", "1.048.576").replace("4096", "4.096"),
        EUROPEAN.replace("1234", "1\u00a0234").replace("1048576", "1.048576e+06"),
        CLEAN.replace("1048576", '"1,048,576"'),
        'size (B),latency (ns)\n512,"24,25"\n4096,150\n1048576,"1234,5"',
        "size (B);latency (ns)\n512;24,250\n4096;150,000\n1048576;1234,500",
        ",Latency [µs],who,Region (KB)\n0,0.02425,me,.5\n1,0.15,,4\n2,1.2345,,1024",
        "sizeKiB,time_ns\n0.5,24.25\n4,150\n1024,1234.5",
    ],
)
def test_each_way_of_saving_reads_the_same(folder, text):
    assert curve(folder, text) == (SIZES, pytest.approx(LATENCIES), ())


@pytest.mark.parametrize("header", ["", "# no names\n", "size,latency\n"])
def test_missing_units_are_assumed_aloud(folder, header):
    sizes, latencies, (warning,) = curve(folder, header + CLEAN.partition("\n")[2])
    assert (sizes, latencies) == (SIZES, pytest.approx(LATENCIES))
    assert "bytes" in str(warning)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("size,latency\n", "no rows"),
        (b"PK\3\4\x14\0\6\0", "save it as CSV"),
        (CLEAN.replace("150", "NaN"), "line 3: 'NaN' under 'latency (ns)' is not a number"),
        (CLEAN.replace("4096", "#N/A"), "line 3: '#N/A'"),
        (CLEAN.replace("150", "10²"), "line 3: '10²'"),
        (CLEAN.replace("150", "1e999"), "line 3: '1e999'"),
        (CLEAN.replace("150", "-1"), "line 3: '-1'"),
        (CLEAN.replace("150", "0"), "line 3: 'latency (ns)' cannot be 0"),
        (CLEAN.replace(",150", ""), "line 3: 'latency (ns)' has no value"),
        (CLEAN.replace("24.25", "24,25"), "line 2: more cells"),
        (CLEAN.replace("150", '"150'), "line 3: a cell's quotes are broken"),
        (CLEAN + CLEAN, "line 5: 'size (B)'"),
        (EUROPEAN.replace("150", "150.5"), "line 3: '150.5'"),
        ("size (B);latency (ns)\n512;24\n4.096;150\n", "line 3: '4.096' may have a decimal mark"),
        (CLEAN.replace("(ns)", "(cycles)"), "line 1: cannot use the unit of 'latency (cycles)'"),
        (CLEAN.replace("(B)", "(4K pages)"), "cannot use the unit"),
        (CLEAN.replace("latency (ns)", "bandwidth (GB/s)"), "found no size and latency"),
        (CLEAN.replace("size (B),latency (ns)", "x,y"), "found no size and latency"),
        ("size,latency\n0.5,24\n", "line 2: 0.5 is no number of bytes"),
        ("size,latency A,latency B\n1,2,3\n", "keep one"),
        ("range (byte),stride (byte),niter,t (us)\n16,16,9,1\n", "rename it"),
        ("range (byte),stride (byte),t (us)\n16,16,1\n", "found no size and latency"),
    ],
)
def test_damage_and_ambiguity_name_the_file_and_line(folder, content, message):
    with pytest.raises(UsageError, match=r"curve\.CSV") as raised:
        curve(folder, content)
    assert message in str(raised.value)


def test_limits(folder):
    with pytest.raises(UsageError, match="limit of 1,000,000 rows"):
        curve(folder, CLEAN + "1,1\n" * sheets.MAX_ROWS)
    with pytest.raises(UsageError, match="limit of 100 columns"):
        curve(folder, "size,latency" + ",more" * sheets.MAX_COLUMNS)
    with (folder / "large.csv").open("wb") as stream:
        stream.truncate(sheets.MAX_TABLE_BYTES + 1)
    with pytest.raises(UsageError, match="limit of 64 MiB"):
        import_tables([folder / "large.csv"])


@seeded
@given(
    rows=st.lists(st.tuples(st.integers(1, 2**40), st.integers(1, 10**8)), min_size=1, max_size=9),
    separator=st.sampled_from(",;\t"),
    marks=st.sampled_from([".", ",", ".,", ",.", ",\u202f", ".'"]),
    decimals=st.integers(0, 4),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_any_locale_is_read_rightly_or_called_ambiguous(
    folder, rows, separator, marks, decimals, ending
):
    local = str.maketrans({".": marks[0], ",": marks[1:]})
    latencies = [latency / 10**decimals for _, latency in rows]
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=separator, lineterminator=ending)
    writer.writerow(["size (B)", "latency (ns)"])
    for (size, _), latency in zip(rows, latencies, strict=True):
        writer.writerow([f"{size:,}".translate(local), f"{latency:,.{decimals}f}".translate(local)])
    try:
        found = curve(folder, stream.getvalue())
    except UsageError as error:
        found = str(error)
        assert "may have a decimal mark or a thousands separator" in found
    else:
        # Between commas, a lone point is a decimal one.
        if (separator, marks) != (",", ",."):
            assert found == ([size for size, _ in rows], pytest.approx(latencies), ())


@seeded
@given(at=st.integers(0, len(CLEAN)), cut=st.integers(0, 9), junk=st.text('\0\n\r",;\t.e-9# µ'))
def test_any_damage_gives_sound_numbers_or_one_line(folder, at, cut, junk):
    try:
        sizes, latencies, _ = curve(folder, CLEAN[:at] + junk + CLEAN[at + cut :])
    except UsageError as error:
        message = str(error)
        assert "curve.CSV" in message
        assert "\n" not in message
    else:
        assert all(0 < value < math.inf for value in sizes + latencies)


texts = st.text(st.characters(codec="utf-8", exclude_characters="\r\0")) | st.sampled_from(
    ["=1+1", "-2", "@x", "1e5", "1,5", "True", "inf", "nan", "'", "", " ", "# x", "```", "a\nb"]
)
numbers = st.floats(allow_nan=False) | st.integers(-(2**53), 2**53)


@seeded
@given(st.lists(st.tuples(texts, numbers, texts | numbers, st.booleans()), min_size=1, max_size=5))
def test_our_tables_read_back_the_same_and_hold_no_formula(folder, rows):
    table = pd.DataFrame(rows, columns=["series", "number", "either", "truth"])
    text = table_csv(table)
    (folder / "ours.csv").write_text(text, "utf-8")
    assert read_table(folder / "ours.csv").to_dict("list") == table.to_dict("list")
    assert not any(row[0].startswith(tuple("=+-@\t")) for row in csv.reader(io.StringIO(text)))


def test_gaps_in_our_tables_stay_gaps(folder):
    table = pd.DataFrame([{"series": "a", "size": 4}, {"series": "note", "note": "5 words"}])
    (folder / "ours.csv").write_text(table_csv(table))
    pd.testing.assert_frame_equal(read_table(folder / "ours.csv"), table)
