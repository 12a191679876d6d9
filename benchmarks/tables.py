"""The benchmark's results as Markdown tables."""

from collections.abc import Mapping, Sequence
from statistics import median

# Each peak's aspect and finding in report.json, and its unit.
PEAKS = {
    "fp32": ("Gflops", "fp32_gflops", "GFLOP/s"),
    "fp16": ("Gflops", "fp16_gflops", "GFLOP/s"),
    "fp64": ("Instructions", "fp64_fma_gops", "GFLOP/s"),
    "int32": ("Instructions", "int32_fma_gops", "GOP/s"),
    "fp16 matrix": ("Matrix", "fp16_matrix_gflops", "GFLOP/s"),
    "int8 matrix": ("Matrix", "int8_matrix_gops", "GOP/s"),
    "DRAM read": ("BufferBandwidth", "dram_read_gbps", "GB/s"),
    "DRAM write": ("BufferBandwidth", "dram_write_gbps", "GB/s"),
    "DRAM copy": ("BufferBandwidth", "dram_copy_gbps", "GB/s"),
    "L1 read": ("BufferBandwidth", "level1_read_gbps", "GB/s"),
    "shared read": ("LocalMemBandwidth", "max_read_gbps", "GB/s"),
    "bilinear": ("TextureRate", "bilinear_gtexels", "Gtexel/s"),
    "host to device": ("Transfer", "host_to_device_gbps", "GB/s"),
    "device to host": ("Transfer", "device_to_host_gbps", "GB/s"),
}
Peaks = Mapping[str, float]


def peak_table(runs: Sequence[Peaks], rivals: Mapping[str, Peaks]) -> str:
    """vkbench's median, its spread (highest less lowest, over the median), and the ratios."""
    header = ["Peak", "vkbench", *(["Spread"] if len(runs) > 1 else [])]
    header += [title for name in rivals for title in (name, f"vkbench / {name}")]
    rows = []
    for peak, (_, _, unit) in PEAKS.items():
        values = [run[peak] for run in runs if peak in run]
        ours = median(values) if values else None
        row = [f"{peak}, {unit}", _number(ours)]
        if len(runs) > 1:
            complete = ours and len(values) == len(runs)
            row.append(f"{(max(values) - min(values)) / ours:.2%}" if ours and complete else "-")
        for theirs in (rival.get(peak) for rival in rivals.values()):
            row += [_number(theirs), f"{ours / theirs:.3f}" if ours and theirs else "-"]
        rows.append(row)
    return markdown(header, rows)


def time_table(seconds: Mapping[str, float]) -> str:
    rows = [[f"`{command}`", f"{value:.2f}"] for command, value in seconds.items()]
    return markdown(["Command", "Seconds from start to exit"], rows)


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.{0 if value >= 1000 else 1}f}"


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    return "\n".join(
        "| " + " | ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) + " |"
        for row in (header, rule, *rows)
    )
