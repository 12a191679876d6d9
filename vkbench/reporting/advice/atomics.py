"""Advice on the layout of atomic words."""

from collections.abc import Iterator

from vkbench.model.findings import Report
from vkbench.reporting.advice.piece import WORD_BYTES, Advice, inputs_of
from vkbench.reporting.trusted import trusted


def atomics(report: Report) -> Iterator[Advice]:
    if breaks := trusted(report, "Atomics.break_contention", any_width=True):
        limit, formula = round(breaks.low) - 1, f"low({breaks.key}) - 1"
        span = " to ".join(dict.fromkeys(f"{end:.0f}" for end in (breaks.low, breaks.high)))
        text = f"With packed atomic words, throughput starts to fall at contention {span}."
        inputs: dict[str, float | str] = {f"low({breaks.key})": breaks.low}
        yield Advice("atomic_contention_limit", limit, "threads", text, formula, inputs)
    if settled := trusted(report, "Atomics.settled_padding"):
        words = round(settled.value)
        text = (
            f"Put atomic words at most {words * WORD_BYTES} B apart; more seldom changes a thing."
        )
        yield Advice("atomic_padding_limit", words, "words", text, settled.key, inputs_of(settled))
    sharing, padding = (
        trusted(report, f"Atomics.best_{part}", any_width=True)
        for part in ("contention", "padding")
    )
    if sharing and padding:
        layout = f"contention {sharing.value:.0f}, padding {padding.value:.0f}"
        text, inputs = (
            f"No layout of atomic adds ran faster than {layout}.",
            inputs_of(sharing, padding),
        )
        if (merge := trusted(report, "Atomics.merge_contention")) and sharing.value >= merge.value:
            text += " There a warp's adds to one word are merged into a single operation."
            inputs |= inputs_of(merge)
        yield Advice("atomic_layout", layout, "", text, f"{sharing.key}, {padding.key}", inputs)
