"""Sizes as people write them."""

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30


def format_bytes(size_bytes: float) -> str:
    """Three significant digits in binary units, as in "1.5 MiB" and "512 B"."""
    for scale, unit in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if size_bytes >= scale:
            value = size_bytes / scale
            return f"{value:.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"
    return f"{size_bytes:.0f} B"
