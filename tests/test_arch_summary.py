from vkbench.aspects.registry import ASPECTS
from vkbench.cli.summary import WIDTH, aspect_lines, report_lines
from vkbench.model.device import DeviceInfo
from vkbench.model.findings import AspectResult, Finding, Report


def measured(unknown=None, **findings):
    return AspectResult("measured", None, "native", 1.0, findings, unknown or {}, ("A note.",))


REPORT = Report(
    DeviceInfo("[bold]GPU\x1b[2J " + "x" * 100, kind="cpu"),
    {
        "WarpSizeMethodA": measured(warp_size=Finding(128, "threads", None, 128)),
        "RegCount": AspectResult("inconclusive", "no step " * 30),
        "Instructions": measured(
            fp32_fma_gops=Finding(65000.0, "GOP/s", 64000, 66000),
            fp32_div_gops=Finding(700.0, "GOP/s", 15, 980),
            fp32_fma_latency_ns=Finding(2.0, "ns", 2, 2),
            int32_add_gops=Finding(9e5, "GOP/s", 9e5, 9e5, warning="Impossible."),
        ),
        "BufferCacheHierarchyPChase": measured(
            {"dram_latency_ns": "a limit ended the sweep"},
            level1_size_bytes=Finding(47 << 20, "B", 45.3 * 2**20, 58.7 * 2**20),
            level1_latency_ns=Finding(274.0, "ns", 270, 280),
            level1_latency_cycles=Finding(1540.0, "cycles", 1500, 1550),
        ),
        "BufferBandwidth": measured(level1_read_gbps=Finding(32598.0, "GB/s", 32000, 33000)),
    },
    pending=("Gflops",),
)


def words(lines):
    return [" ".join(line.split()) for line in lines]


def test_the_summary_shows_headlines_levels_bounds_and_doubts():
    lines = words(report_lines(REPORT))
    assert "warp_size ≤ 128 threads upper bound" in lines
    assert "fp32 - - 65,000 700† - - -" in lines
    assert any(line.startswith("† In doubt") for line in lines)
    assert "level 1 47 MiB 45.3 MiB to 58.7 MiB 274 ns 1,540 cycles 32,598 GB/s" in lines
    assert "! Impossible." in lines
    assert "dram_latency_ns: cannot tell: a limit ended the sweep" in lines
    assert "Not measured yet: Gflops." in lines
    assert not any("fp32_fma_latency_ns" in line or "A note" in line for line in lines)


def test_neighbours_with_one_warning_share_it():
    warnings = {"a": "Shared.", "b": "Shared.", "c": None, "d": "Shared."}
    findings = {key: Finding(1.0, "ns", 1, 1, warning=each) for key, each in warnings.items()}
    lines = words(report_lines(Report(REPORT.device, {"Gflops": measured(**findings)})))
    listed = [line if line[0] == "!" else line[0] for line in lines[lines.index("Gflops") + 1 :]]
    assert listed == ["a", "b", "! The 2 above: Shared.", "c", "d", "! Shared."]


def test_verbose_shows_every_finding_and_note():
    text = "\n".join(report_lines(REPORT, verbose=True))
    assert all(name in text for result in REPORT.aspects.values() for name in result.findings)
    assert "A note." in text


def test_all_of_it_is_plain_text_within_80_columns():
    lines = [*report_lines(REPORT), *report_lines(REPORT, True), *aspect_lines(ASPECTS, True)]
    assert max(map(len, lines)) <= WIDTH
    assert all(line.isprintable() and line == line.rstrip() for line in lines)
    assert lines[0].startswith("[bold]GPU")
    assert any("[CPU]" in line for line in lines[:3])
