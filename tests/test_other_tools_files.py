"""Latency tables and peaks as other tools, spreadsheets and shells save them."""

import json
import shutil

import pytest

import vkbench
from tests import released
from vkbench import UsageError
from vkbench.formats.importing import import_tables
from vkbench.formats.loading import load_run
from vkbench.formats.peak_logs import read_peak_logs
from vkbench.formats.table_units import parse_units
from vkbench.formats.tables import read_table

KIB = [2**power for power in range(1, 17)]
NS = [(25 if size <= 64 else 140 if size <= 4096 else 410) + size % 7 / 100 + 0.01 for size in KIB]


def rows(line="{kib},{ns:.2f}"):
    cells = (
        {"kib": k, "b": k * 1024, "ns": ns, "us": ns / 1000} for k, ns in zip(KIB, NS, strict=True)
    )
    return "".join(line.format(**each) + "\n" for each in cells)


def read(tmp_path, content, units=()):
    path = tmp_path / "curve.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    report, tables = import_tables([path], parse_units(units))
    (table,) = tables.values()
    kinds = [each.kind for each in report.warnings]
    return table["size_bytes"].tolist(), table["time_ns"].tolist(), kinds


def whole(*warnings):
    return [size * 1024 for size in KIB], pytest.approx(NS), list(warnings)


@pytest.mark.parametrize(
    "content",
    [
        "Region,Latency (ns)\n" + rows("{kib}.0KiB,{ns:.2f}").replace("2048.0KiB", "2.0MiB"),
        rows("{kib} KB;{ns:.2f} ns").replace(".", ","),
        "size (B),latency (us)\n" + rows("{kib}K,{ns:.2f}ns"),
        "A card with 8 GB\n\nLoad latency (region size in KB, time in ns)\n" + rows(),
        ("size (B)\tlatency (µs)\n" + rows("{b}\t{us:.5f}")).replace("\n", "\r\n").encode("utf-16"),
        ("size (B),latency (µs)\n" + rows("{b},{us:.5f}")).encode("cp1252"),
    ],
)
def test_units_are_found_wherever_they_stand(tmp_path, content):
    assert read(tmp_path, content) == whole()


def test_a_console_log_of_a_pointer_chase(tmp_path):
    title = "\nSattolo, global memory latency (up to 65536 K) unroll:\n"
    end = "98304 K would exceed device's max buffer size of 65536 K, stopping here.\n"
    assert read(tmp_path, title + rows() + end) == whole("units-assumed")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Region,Latency (ns)\n" + rows(), "--units KiB"),
        (rows().partition("\n32,")[2].partition("\n")[2], "--units KiB"),
        ("Sizes up to 64 MB\n" + rows(), "--units KiB"),
        ("size (B),latency\n" + rows("{b},{us:.5f}"), "--units us"),
        ("Memory bandwidth (up to 65536 K):\n" + rows(), "speaks of 'bandwidth'"),
        ("Latency (ns), size (KB)\n" + rows(), "swapped"),
        ("Latency with sizes in KB\n1,\n" + rows(), "line 2: 'latency' has no value"),
        ("Latency with sizes in KB\n1,NaN\n" + rows(), "line 2: 'NaN'"),
        (rows("{kib}KiB,{ns}").replace("64KiB", "64"), "line 6: '64' lacks a unit"),
        ("size,latency\n" + rows("{kib}KiB,{ns} cycles"), "line 2: '25.03 cycles'"),
    ],
)
def test_an_unlikely_table_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path, content)


def test_the_flag_gives_only_what_the_file_leaves_out(tmp_path):
    assert read(tmp_path, rows("{kib},{us:.5f}"), "KiB,µs") == whole()
    assert read(tmp_path, "size (KiB),latency\n" + rows(), ["ns", "MB"]) == whole("units-stated")
    with pytest.raises(UsageError, match="--units takes"):
        parse_units("KiB,MiB")


@pytest.mark.parametrize("number", ["{ns:.2f}", "{ns:.0f}", "{ns:g}", "{ns:.4e}", "{ns:.2f} ns"])
def test_wherever_a_table_is_cut_no_number_changes(tmp_path, number):
    text = "size (KiB),latency (ns)\n" + rows("{kib}," + number)
    sizes, latencies, _ = read(tmp_path, text)
    for end in range(len(text) - 40, len(text)):
        if text[:end].endswith(" n"):
            continue  # refused, as a unit that nobody knows
        found = read(tmp_path, text[:end])
        count = len(found[0])
        assert found[:2] == (sizes[:count], pytest.approx(latencies[:count], rel=1e-3))
        is_begun = not text[:end].endswith("\n")
        assert count == text[:end].count("\n") - 1 + is_begun or found[2] == ["cut-row"]


def test_a_whole_last_row_needs_no_line_end(tmp_path):
    assert read(tmp_path, "size (KiB),latency (ns)\n" + rows().strip()) == whole()


def test_a_cut_time_gives_no_peak(tmp_path):
    device = {"Device": {"LogicThreadCount": 512, "SmCount": 4}}
    (tmp_path / "ArchProbeReport.json").write_text(json.dumps(device))
    table = "float width (bit),ncomp,niter,t (us)\n32,1,50,6710.9\n32,2,50,6712.4\n32,4,50,67"
    (tmp_path / "Gflops.csv").write_text(table)
    report = load_run(tmp_path).report
    assert report.finding("Gflops", "fp32_gflops").value == pytest.approx(1000, rel=0.001)
    assert "Gflops.csv, line 4 is left out" in str(report.warnings[0])


def test_our_own_cut_table_is_reported_and_never_resumed(tmp_path):
    for name in ("report.json", "CoreCount.csv"):
        shutil.copy(released.RUN / name, tmp_path)
    table = tmp_path / "CoreCount.csv"
    table.write_bytes(table.read_bytes()[:-25])
    assert "cut-row" in [each.kind for each in load_run(tmp_path).report.warnings]
    with pytest.raises(UsageError, match="cut off"):
        read_table(table)


CLPEAK = """
Platform: Some platform
  Device: First
    Driver version  : 1.0 (Linux x64)

    Global memory bandwidth (GBPS)
      float   : 90.50
      float2  : 101.25

    Single-precision compute (GFLOPS)
      float   : 500.00
      float16 : 480.00

    Integer compute Fast 24bit (GIOPS)
      int   : 999.00

    Kernel launch latency : 7.88 us
"""
CLPEAK_2 = """Backend: Vulkan
  Device 0: First
    Single-precision compute (GFLOPS)
      float    : 500.00  (was 400.00, +25.0%)
    Double-precision compute (GFLOPS)
      double   : [unsupported] No double precision support
    Global memory bandwidth (GBPS)
      float4   : 101.25
"""
XML = """<?xml version="1.0"?><clpeak><platform name="p"><device name="First">
<single_precision_compute unit="gflops"><float>500</float><float2>20</float2>
</single_precision_compute>
<global_memory_bandwidth unit="gbps"><float>101.25</float></global_memory_bandwidth>
</device></platform></clpeak>"""
XML_2 = """<clpeak format_version="2"><run backend="Vulkan" device="First"><category>
<test name="single_precision_compute" unit="tflops"><metric name="float">0.5</metric></test>
<test name="global_memory_bandwidth" unit="gbps"><metric name="float">101.25</metric>
<metric name="float2" status="skipped"/></test></category></run></clpeak>"""
CSV = """format_version,backend,device,test,metric,unit,value,reason
2,Vulkan,First,single_precision_compute,float,gflops,500.0,
2,Vulkan,First,global_memory_bandwidth,float4,gbps,101.25,
"""
HEADER, *ROWS = (line.split(",") for line in CSV.splitlines())
JSON = json.dumps(
    {"clpeak_version": "2", "entries": [dict(zip(HEADER, row, strict=True)) for row in ROWS]}
)
VKPEAK = """device       = NVIDIA H200

fp32-scalar  = 33000.00 GFLOPS
fp32-vec4    = 66000.00 GFLOPS
fp16-matrix  = 0.00 GFLOPS
int32-vec4   = 16000.00 GIOPS
copy-h2d     = 17.93 GBPS
"""


def peaks(tmp_path, text):
    (tmp_path / "peaks.txt").write_text(text, "utf-16")  # as PowerShell's > saves it
    return [
        (log.device, {key[1]: each.value for key, each in log.findings.items()})
        for log in read_peak_logs(tmp_path / "peaks.txt")
    ]


@pytest.mark.parametrize("text", [CLPEAK, CLPEAK_2, XML, XML_2, CSV, JSON])
def test_each_of_clpeaks_formats(tmp_path, text):
    assert peaks(tmp_path, text) == [("First", {"fp32_gflops": 500, "dram_read_gbps": 101.25})]


def test_a_cut_or_damaged_log(tmp_path, caplog):
    assert peaks(tmp_path, CLPEAK.partition("1.25")[0]) == [("First", {"dram_read_gbps": 90.5})]
    assert "line 8 is cut short" in caplog.text
    for text in (XML[:-30], JSON[:-9], CLPEAK.replace("500.00", "1,500")):
        with pytest.raises(UsageError, match=r"peaks\.txt"):
            peaks(tmp_path, text)


def test_compare_sets_each_logged_device_beside_a_run(tmp_path):
    shutil.copy(released.RUN / "report.json", tmp_path / "ours.json")
    (tmp_path / "vkpeak.txt").write_text(VKPEAK)
    (tmp_path / "clpeak.log").write_text(CLPEAK + CLPEAK.replace("First", "Second"))
    paths = [tmp_path / name for name in ("ours.json", "vkpeak.txt", "clpeak.log")]
    comparison = vkbench.compare(*paths, out=tmp_path / "out")
    assert [each.device for each in comparison.inputs[1:]] == ["NVIDIA H200", "First", "Second"]
    assert {row.name: row.entries[1].verdict for row in comparison.rows} == {
        "fp32_gflops": "same",
        "int32_fma_gops": "lower",
        "dram_read_gbps": "lost",
    }
    assert "vkpeak ran kernels of its own" in (tmp_path / "out" / "compare.html").read_text()
    with pytest.raises(UsageError, match="vkbench compare RUN vkpeak"):
        load_run(paths[1])


def test_compare_takes_a_latency_table_of_any_name(tmp_path):
    (tmp_path / "a.txt").write_text(rows())
    comparison = vkbench.compare(tmp_path / "a.txt", tmp_path / "a.txt", units="KiB,ns")
    sizes = [row.entries[0].finding.value for row in comparison.rows if "size" in row.name]
    assert sizes == [pytest.approx(64 << 10, rel=0.5), pytest.approx(4 << 20, rel=0.5)]
