"""Engine time and memory of some processes on one GPU, as the kernel's drm-usage-stats has them."""

import re
from base64 import b64decode
from collections import Counter
from collections.abc import Mapping, Sequence

from vkbench.device.drivers.source import NO_GPU_YET, Ask, Figures, Tally, ratios
from vkbench.device.sysfs import Sense, pci_id, pci_slot
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UnsupportedError
from vkbench.model.units import KIB, MIB

_SOC_DRIVERS = ("panfrost", "panthor", "msm")  # of GPUs that are not on PCI
_LINE = re.compile(r"^drm-([\w-]+):[ \t]*(.*)\n", re.MULTILINE)  # one that is cut off is no line
_AMOUNT = re.compile(r"(\d{1,20})(?: (ns|KiB|MiB))?")
_RISING = re.compile(r"(engine|cycles|total-cycles)-(?!capacity-).+")
_SCALES = {"KiB": KIB, "MiB": MIB}

Client = Mapping[str, str]


class DrmCounters:
    name = f"DRM's fdinfo ({NO_GPU_YET})"

    def __init__(self, ask: Ask, sense: Sense, device: DeviceInfo, processes: Sequence[int]):
        self._ask, self._sense, self._device = ask, sense, device
        self._request = f"fdinfo {','.join(map(str, processes))}"
        self._is_model: dict[str, bool] = {}  # by PCI address
        self._highest: dict[tuple[str, str], int] = {}  # by client and key
        self._sampled_ns: int | None = None

    def sample(self) -> Tally | None:
        texts, now_ns, _ = self._ask(self._request)
        before_ns, self._sampled_ns = self._sampled_ns, now_ns
        ns = now_ns - (before_ns or now_ns)
        every = [dict(_LINE.findall(b64decode(text).decode(errors="replace"))) for text in texts]
        # A duplicated descriptor is the same client.
        clients = {each.get("client-id", ""): each for each in self._of_device(every)}
        tally = Counter[str]()
        for name, client in clients.items():
            for key, amount in _amounts(client).items():
                engine = key.removeprefix("total-").partition("-")[2]
                if _RISING.fullmatch(key):
                    # A value may dip for a while, and counts again once it has caught up.
                    before = self._highest.get((name, key), amount)
                    self._highest[name, key] = max(before, amount)
                    risen = max(0, amount - before)
                    is_clock = key.startswith("total-")  # the same for every client
                    tally[key] = max(tally[key], risen) if is_clock else tally[key] + risen
                elif key.startswith("engine-capacity-"):
                    tally[key] = amount * ns
                elif key.startswith("resident-") or (
                    key.startswith("memory-") and f"resident-{engine}" not in client
                ):
                    tally[f"resident-{engine}"] += amount * ns
        return {**tally, "ns": ns} if ns and tally else None

    def _of_device(self, clients: Sequence[Client]) -> list[Client]:
        slots = sorted({each["pdev"] for each in clients if "pdev" in each})
        if new := [each for each in slots if each not in self._is_model]:
            events = self._sense([f"/sys/bus/pci/devices/{each}/uevent" for each in new])
            for slot, event in zip(new, events, strict=True):
                self._is_model[slot] = f"PCI_ID={pci_id(self._device)}" in (event or "")
        slots = [each for each in slots if self._is_model[each]]
        if len(slots) > 1 and pci_slot(self._device) not in slots:
            raise UnsupportedError("the process holds several GPUs of this model, which look alike")
        if slots:
            slot = slots[0] if len(slots) == 1 else pci_slot(self._device)
            return [each for each in clients if each.get("pdev") == slot]
        is_on_chip = self._device.kind == "integrated"
        return [each for each in clients if is_on_chip and each.get("driver") in _SOC_DRIVERS]

    def figures(self, tally: Tally) -> Figures:
        ns, derived = tally["ns"], dict[str, tuple[float | None, float | None]]()
        for key, amount in tally.items():
            kind, _, name = key.partition("-")
            word = re.sub(r"\W", "_", name)
            capacity = tally.get(f"engine-capacity-{name}", ns) / ns
            if kind == "resident" and amount:
                derived[f"{word}_resident_mib"] = amount / MIB, ns
            elif kind == "engine" and amount and not name.startswith("capacity-"):
                derived[f"{word}_engine_percent"] = amount, ns * capacity
                derived[f"{word}_engine_mhz"] = 1e3 * tally.get(f"cycles-{name}", 0) or None, amount
            elif kind == "cycles" and amount and f"total-{key}" in tally:
                derived[f"{word}_engine_percent"] = amount, tally[f"total-{key}"] * capacity
        return Figures(derived=ratios(derived))

    def close(self) -> None:
        pass


def _amounts(client: Client) -> dict[str, int]:
    matches = {key: _AMOUNT.fullmatch(text.strip()) for key, text in client.items()}
    return {key: int(it[1]) * _SCALES.get(it[2], 1) for key, it in matches.items() if it}
