"""`--trace`: records all that a measuring command asks of the GPU, with the sensors beside it."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from vkbench.device.counters import in_background, open_for_sensing
from vkbench.device.drivers.opening import may_have_counters
from vkbench.device.gpu import Gpu
from vkbench.device.sensors import open_sensors
from vkbench.device.timeline import Timeline, written_at_the_end


@contextmanager
def tracing(gpu: Gpu, path: Path | str) -> Iterator[None]:
    timeline = Timeline(gpu.info)
    with written_at_the_end(timeline, path), ExitStack() as stack:
        gpu.listeners.append(timeline.add_step)
        stack.callback(gpu.listeners.remove, timeline.add_step)
        sensing, processes = gpu, gpu.process_ids() if may_have_counters(gpu.info) else []
        if processes or open_sensors(gpu).files:  # a worker serves one request at a time
            sensing = stack.enter_context(closing(open_for_sensing(gpu.target)))
        stack.enter_context(in_background(sensing, timeline.add_counters, processes))
        yield
