"""Where and how to measure: the options that every measuring command shares."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from vkbench.model.errors import UsageError

EngineChoice = Literal["auto", "kompute", "native"]


@dataclass(frozen=True, kw_only=True)
class Target:
    """The device to measure and the way to reach it.

    Args:
        device: An index from `vkbench devices`, or one device's name or a part of it.
        engine: Force kompute or native; auto takes Kompute for all that it can run.
        android: Measure a phone through adb: the only one attached, or the one with this serial.
        ssh: Measure on this host, through ssh.
        max_dispatch_ms: The longest that one dispatch may take.
        trace: Write a timeline to this file, as Chrome trace JSON.
    """

    device: int | str | None = None
    engine: EngineChoice = "auto"
    android: bool | str = False
    ssh: str | None = None
    max_dispatch_ms: float = 200.0
    trace: Path | str | None = None

    def __post_init__(self) -> None:
        if self.engine not in get_args(EngineChoice):
            raise UsageError(f"--engine takes auto, kompute or native, not {self.engine!r}")
        if self.android == "" or self.ssh == "":
            raise UsageError("a serial or host name cannot be empty")
        if self.android and self.ssh:
            raise UsageError("give --android or --ssh, not both")
        if self.is_remote and self.engine == "kompute":
            raise UsageError("Kompute runs only on this machine; leave --engine out")
        if not (math.isfinite(self.max_dispatch_ms) and 1 <= self.max_dispatch_ms <= 60_000):
            raise UsageError(f"--max-dispatch-ms takes 1 to 60000, not {self.max_dispatch_ms:g}")

    @property
    def is_remote(self) -> bool:
        return bool(self.android or self.ssh)
