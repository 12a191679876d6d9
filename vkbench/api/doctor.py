"""Checks each link from this machine to a device, and says where the chain breaks."""

import platform
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from typing import Any, Literal

from vkbench.device.drivers.opening import may_have_counters
from vkbench.device.drivers.tallying import Tallying
from vkbench.device.gpu import GET_KOMPUTE, Gpu
from vkbench.device.sensors import open_sensors
from vkbench.device.steps import Timing
from vkbench.device.stopwatch import Stopwatch
from vkbench.device.transports import open_transport
from vkbench.measure.busy import busy_job
from vkbench.measure.job import MAX_LOOP_TURNS
from vkbench.measure.reference import GROUP_SIZE
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import DeviceLostError, ProofError, VkbenchError
from vkbench.model.samples import Engine
from vkbench.model.target import Target
from vkbench.model.views import Viewed
from vkbench.version import VERSION

Status = Literal["ok", "warning", "failed", "skipped"]

GROUPS = 16  # enough that the longest loop takes milliseconds on the fastest GPU
LONG_NS = 8e6  # long against the jitter of submitting
GROWTH = 4  # so that no dispatch overshoots by more
COUNTED_DISPATCHES = 8
TRIES = 3  # the host's clock also sees whatever else the machine does


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str


@dataclass(frozen=True, repr=False)
class Diagnosis(Viewed):
    """It holds no serial or host name, unless an error had to name one."""

    vkbench: str
    host: str
    device: DeviceInfo | None
    checks: tuple[Check, ...]

    _COLUMNS = ("name", "status", "detail")

    def _headline(self) -> str:
        faults = [f"{each.name}: {each.detail}" for each in self.checks if each.status == "failed"]
        return f"{self.device.label if self.device else 'no device'}: {'; '.join(faults) or 'ok'}"

    def _rows(self) -> Iterator[dict[str, Any]]:
        return map(vars, self.checks)

    @property
    def ok(self) -> bool:
        """Whether the device can be measured, perhaps with a warning."""
        return all(check.status != "failed" for check in self.checks)

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "device": self.device and self.device.to_json(), "ok": self.ok}


def doctor(*, target: Target | None = None) -> Diagnosis:
    """Check a target in seconds. A fault of the target is a failed check, not an exception."""
    target = target or Target()
    transport = open_transport(target)
    checks: list[Check] = []
    device = None
    stage = "runner"
    with ExitStack() as stack:
        try:
            transport.runner_command()
            facts = ", ".join(f"{name} {value}" for name, value in transport.platform().items())
            checks.append(Check(stage, "ok", facts))
            stage = "vulkan"
            gpu = stack.enter_context(closing(Gpu(target, transport)))
            device = gpu.info
            detail = f"{device.label}, Vulkan {device.api_version}, driver {device.driver}"
            checks.append(Check(stage, "ok", detail))
            stage = "trace"
            if target.trace is not None:
                from vkbench.device.trace import tracing

                stack.enter_context(tracing(gpu, target.trace))
            stage = "link"
            for check in _check_device(gpu):  # one by one, to keep those before an error
                checks.append(check)
        except VkbenchError as error:
            checks.append(Check(stage, "failed", str(error)))
    host = f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
    return Diagnosis(VERSION, host, device, tuple(checks))


def _check_device(gpu: Gpu) -> Iterator[Check]:
    target = gpu.target
    if target.is_remote:
        yield Check("link", "ok", f"a round trip takes {_round_trip_ms(gpu):.1f} ms")
    yield from _check_engine(gpu, "native")
    if target.is_remote or target.engine == "native":
        yield Check("kompute dispatch", "skipped", "the native engine runs everything here")
    elif find_spec("kp") is None:
        yield Check("kompute dispatch", "skipped", f"kp is not installed. {GET_KOMPUTE}")
    else:
        yield from _check_engine(gpu, "kompute")
    yield from _check_sensors(gpu)
    if may_have_counters(gpu.info):
        yield _check_counters(gpu)


def _round_trip_ms(gpu: Gpu) -> float:
    seconds = []
    for _ in range(TRIES):
        began = time.perf_counter()
        gpu.sense([])
        seconds.append(time.perf_counter() - began)
    return 1e3 * min(seconds)


def _check_engine(gpu: Gpu, engine: Engine) -> Iterator[Check]:
    # Unless Kompute was forced, the native engine takes over from it.
    replaceable = engine == "kompute" and gpu.target.engine == "auto"
    name = f"{engine} dispatch"
    try:
        iterations = _long_iterations(gpu, engine)
        yield Check(name, "ok", f"all {GROUPS * GROUP_SIZE:,} threads proved their work")
        name = f"{engine} timestamps"
        status, detail = _judge_timestamps(gpu, engine, iterations)
        if status != "ok":
            fallback = "the native engine is" if replaceable else "the host's clock is"
            detail = f"{detail}; {fallback} used instead"
        yield Check(name, status, detail)
    except DeviceLostError:
        raise
    except VkbenchError as error:
        yield Check(name, "warning" if replaceable else "failed", str(error))


def _dispatch(gpu: Gpu, engine: Engine, counts: Sequence[int]) -> list[Timing]:
    job = busy_job(GROUP_SIZE, GROUPS)
    steps = [*job.check.before(), *map(job.with_iterations, counts), *job.check.after()]
    results = gpu.run(steps, engine)
    if job.check.judge(counts, [each for each in results if isinstance(each, bytes)]).errors:
        raise ProofError("a plain fp32 kernel gave wrong results; update the GPU's driver")
    first = len(job.check.before())
    return [each for each in results[first : first + len(counts)] if isinstance(each, Timing)]


def _long_iterations(gpu: Gpu, engine: Engine) -> int:
    enough_ns = min(LONG_NS, gpu.target.max_dispatch_ms * 1e6 / GROWTH)
    iterations = 1
    while iterations < MAX_LOOP_TURNS:
        # The faster of two, since a driver may compile in the first.
        if min(each.host_ns for each in _dispatch(gpu, engine, [iterations] * 2)) >= enough_ns:
            break
        iterations = min(MAX_LOOP_TURNS, GROWTH * iterations)
    return iterations


def _judge_timestamps(gpu: Gpu, engine: Engine, iterations: int) -> tuple[Status, str]:
    if not gpu.info.timestamp_bits:
        return "warning", "the device has none"
    for _ in range(TRIES):
        timings = _dispatch(gpu, engine, [1] * 5 + [iterations] * 3)
        fault = Stopwatch(gpu.info).fault(timings[:5], timings[5:])
        if fault is None:
            read = Stopwatch(gpu.info).read
            host_ns, gpu_ns = min((each.host_ns, ns) for each in timings[5:] if (ns := read(each)))
            return (
                "ok",
                f"{gpu_ns / 1e6:.2f} ms for a dispatch of {host_ns / 1e6:.2f} ms on the host",
            )
    return "warning", str(fault)


def _check_sensors(gpu: Gpu) -> Iterator[Check]:
    sensors = open_sensors(gpu)
    values = sensors.read()
    for name, source in sensors.sources.items():
        value = f"{values[name]:g}" if name in values else "no reading while idle"
        yield Check(name, "ok", f"{value}, from {source}")
    for reason in dict.fromkeys(sensors.unavailable.values()):
        names = [name for name, why in sensors.unavailable.items() if why == reason]
        yield Check("sensors", "skipped", f"no {', '.join(names)}: {reason}")


def _check_counters(gpu: Gpu) -> Check:
    """Around a known kernel, so that a pasted report shows whether they read true."""
    with closing(Tallying(gpu)) as tallying:
        iterations = _long_iterations(gpu, "native")
        tallying.start()
        _dispatch(gpu, "native", [iterations] * COUNTED_DISPATCHES)
        found = tallying.finish()
    if tallying.fault or not tallying.source:
        return Check("counters", "skipped", str(tallying.fault))
    values = ", ".join(f"{name} {each:.3g}" for name, each in (found.units | found.derived).items())
    return Check("counters", "ok", f"under fp32 FMAs: {values}; from {tallying.source.name}")
