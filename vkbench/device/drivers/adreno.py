"""Adreno's counters, through kgsl. Their numbers and formulas are those that Mesa's freedreno has.

kgsl does not say how many cores a count sums, so no figure here is a share of the whole chip.
"""

import re
from contextlib import suppress

from vkbench.device.drivers.source import NO_PHONE_YET, Ask, Figures, Tally, ratios
from vkbench.model.errors import UnsupportedError

_UCHE, _TP, _SP = 8, 9, 10  # the L2, the texture pipes and the shader processors
# The same on the 600 and 700 series, and not on others.
_COUNTERS = {
    (_SP, 0): "busy",
    (_SP, 1): "alu",
    (_SP, 2): "special",
    (_SP, 7): "stalled",
    (_TP, 6): "texture_requests",
    (_TP, 7): "texture_misses",
    (_UCHE, 4): "image_beats",
    (_UCHE, 8): "buffer_beats",
    (_UCHE, 9): "image_requests",
    (_UCHE, 13): "buffer_requests",
    (_UCHE, 18): "evictions",
}
BEAT_BYTES, REQUEST_BYTES, LINE_BYTES = 32, 16, 64
_SWITCHED_OFF = "this kernel keeps them behind a switch that only root can set"


class AdrenoCounters:
    name = f"Adreno's kgsl ({NO_PHONE_YET})"

    def __init__(self, ask: Ask, device_name: str) -> None:
        model = re.search(r"Adreno\D*([67]\d\d)(?!\d)", device_name)
        if not model:
            raise UnsupportedError(f"the counters of the {device_name} are unknown")
        self._ask, self._series = ask, 6 if model[1] == "702" else int(model[1][0])
        self._last: dict[str, int] | None = None
        ask("kgsl " + ",".join(f"{group}:{countable}" for group, countable in _COUNTERS))
        try:
            self.sample()
        except UnsupportedError as error:
            with suppress(UnsupportedError):
                self.close()
            is_off = "not permitted" in str(error)
            raise UnsupportedError(f"{error}; {_SWITCHED_OFF}" if is_off else str(error)) from None

    def sample(self) -> Tally | None:
        values, now_ns = self._ask("kgsl read")
        now = {_COUNTERS[group, countable]: value for group, countable, value in values}
        last, self._last = self._last, now | {"ns": now_ns}
        if last is None:
            return None
        counted = {name: value - last[name] for name, value in self._last.items()}
        return counted if min(counted.values()) >= 0 else None  # a reset clears them

    def figures(self, tally: Tally) -> Figures:
        def total(scale: float, *names: str) -> float | None:
            known = all(name in tally for name in names)
            return scale * sum(tally[name] for name in names) if known else None

        busy, ns = tally.get("busy"), tally["ns"]
        derived = {
            "busy_cores_alu_percent": (total(0.5, "alu"), busy),
            "busy_cores_special_percent": (total(0.5 if self._series == 6 else 1, "special"), busy),
            "busy_cores_stalled_percent": (tally.get("stalled"), busy),
            "texture_miss_percent": (tally.get("texture_misses"), tally.get("texture_requests")),
            "dram_read_gbps": (total(BEAT_BYTES, "buffer_beats", "image_beats"), ns),
        }
        if self._series == 7:  # Mesa gives these sizes for no other
            derived |= {
                "dram_write_gbps": (total(LINE_BYTES, "evictions"), ns),
                "l2_read_gbps": (total(REQUEST_BYTES, "buffer_requests", "image_requests"), ns),
            }
        return Figures(derived=ratios(derived))

    def close(self) -> None:
        self._ask("kgsl -")
