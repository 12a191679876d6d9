"""The host's side of the protocol: seeded random requests to real workers, and rude workers."""

import random
import struct
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from tests.faults.tap import tap  # noqa: F401
from vkbench.device import session, wire, worker
from vkbench.device.gpu import Gpu
from vkbench.device.steps import Buffer, Dispatch, Fill, Kernel, Read, Timing, Write
from vkbench.device.worker import GREETING, Worker
from vkbench.measure.busy import busy_job
from vkbench.model.errors import AllocationError, UnsupportedError, UsageError, WorkerError
from vkbench.model.target import Target

# ruff: noqa: F811 - fixtures
ENGINES = ["native", "kompute"]
BUFFER = Buffer("kept", 64)


def open_gpu(engine):
    return closing(Gpu(Target(device="llvmpipe", engine=engine)))


def add(buffer, threads, iterations):
    """Adds 128 for each iteration to the first words of the buffer."""
    return replace(busy_job(threads, 1).with_iterations(iterations), bindings=(buffer,))


class Model:
    """Random steps, and what they must leave in each buffer."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        memories = ("device", "host")
        self.buffers = [Buffer(f"b{n}", 4 * rng.randint(4, 90), memories[n % 2]) for n in range(12)]
        self.contents = {}

    def request(self):
        steps, expected = [], []
        for buffer in self.rng.choices(self.rng.sample(self.buffers, 3), k=self.rng.randint(1, 9)):
            step, result = self._step(buffer)
            steps.append(step)
            expected.append(result)
        return steps, expected

    def _step(self, buffer):
        rng, data = self.rng, self.contents.get(buffer)
        kind = "fill" if data is None else rng.choice(("fill", "write", "read", "read", "add"))
        start = rng.randrange(buffer.size_bytes)
        end = rng.randint(start, buffer.size_bytes)
        if kind == "fill":
            word = rng.getrandbits(32)
            self.contents[buffer] = bytearray(struct.pack("<I", word) * (buffer.size_bytes // 4))
            return Fill(buffer, word), None
        if kind == "write":
            data[start:end] = rng.randbytes(end - start)
            return Write(buffer, bytes(data[start:end]), start), None
        if kind == "read":
            return Read(buffer, end - start, start), bytes(data[start:end])
        threads, iterations = rng.randint(1, 3), rng.randint(0, 9)
        for at in range(0, 4 * threads, 4):
            total = struct.unpack_from("<I", data, at)[0] + 128 * iterations
            struct.pack_into("<I", data, at, total & 0xFFFFFFFF)
        return add(buffer, threads, iterations), Timing


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("seed", range(2))
def test_random_requests_agree_with_a_model_through_refusals_and_evictions(
    tap, monkeypatch, engine, seed
):
    monkeypatch.setattr(wire, "CHUNK_BYTES", 51)
    monkeypatch.setattr(session, "MAX_OBJECTS", 11)
    monkeypatch.setattr(session, "MAX_ID", 40)
    model, alive, mishaps = Model(seed), set(), set()

    def audit(_, line, reply):
        verb, number = [*line.split(" "), ""][:2]
        if reply == "ok" and verb in ("buffer", "shader", "pipeline", "free"):
            assert (number in alive) == (verb == "free")
            alive.symmetric_difference_update({number})
            assert len(alive) <= session.MAX_OBJECTS

    tap.on_reply = audit
    tap.refuse_buffers(above_bytes=1000)
    with open_gpu(engine) as gpu:
        gpu.run([], engine)
        held = gpu._sessions[engine]._ids
        for _ in range(150):
            steps, expected = model.request()
            if model.rng.random() < 0.25:
                error, mishap = model.rng.choice(
                    [
                        (AllocationError, Fill(Buffer("too large", 2000))),
                        (UsageError, Dispatch(Kernel("never built"), 1, (model.buffers[0],))),
                    ]
                )
                steps.insert(model.rng.randint(0, len(steps)), mishap)
                with pytest.raises(error):
                    gpu.run(steps, engine)
                mishaps.add(error)
                for step in steps:  # only some of them ran
                    model.contents.pop(
                        step.bindings[0] if isinstance(step, Dispatch) else step.buffer, None
                    )
            else:
                results = gpu.run(steps, engine)
                assert [Timing if isinstance(r, Timing) else r for r in results] == expected
            model.contents = {key: data for key, data in model.contents.items() if key in held}
        gpu.release()
        gpu.run([], engine)  # small buffers are freed with the next request
        assert alive == set(map(str, held.values()))
    assert len(mishaps) == 2
    assert [each.engine for each in tap.workers].count(engine) == 1


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("stop", [KeyboardInterrupt, ZeroDivisionError])
def test_a_request_after_an_interrupted_one_gets_its_own_answers(tap, engine, stop):
    def interrupt(event):
        gpu.listeners.clear()
        raise stop

    with open_gpu(engine) as gpu:
        for _ in range(3):  # which is no loss of the device
            gpu.run([Fill(BUFFER)], engine)
            gpu.listeners.append(interrupt)
            with pytest.raises(stop):
                gpu.run([Fill(BUFFER, 1), Read(BUFFER, 4), Read(BUFFER, 8)], engine)
            assert gpu.run([Write(BUFFER, b"mine"), Read(BUFFER, 4)], engine) == [None, b"mine"]


def test_the_least_recently_used_buffer_makes_room_and_a_pipeline_takes_none(tap):
    tap.describe(heap_bytes=4 * 2500, heap_free_bytes=0)
    old, used, new = (Buffer(name, 1000) for name in ("old", "used", "new"))
    freed = []
    tap.on_step = lambda _, line: freed.append(line) if line.startswith("free") else None
    with open_gpu("native") as gpu:
        gpu.run([Fill(used, 7), Fill(old), Read(used, 4)], "native")
        assert gpu.run([Fill(new), Read(used, 1)], "native")[1] == b"\7"
        gpu.run([Fill(old), Fill(used), Fill(new)], "native")  # over the budget, as it must be
        gpu.run([add(new, 1, 1)], "native")
    assert len(freed) == 1


def test_the_record_of_compiled_uses_stays_small():
    with open_gpu("native") as gpu:
        wide = Buffer("wide", 4096)
        gpu.run([replace(add(wide, 1, 0), groups=count) for count in range(1, 300)], "native")
        assert len(gpu._sessions["native"]._dispatched) <= session.MAX_COMPILED


@pytest.mark.parametrize(
    ("verb", "reply"),
    [
        ("dispatch", "ok"),
        ("dispatch", "ok [1, 2]"),
        ("dispatch", 'ok [1, 2, "3"]'),
        ("dispatch", "skip"),
        ("dispatch", "Segmentation fault"),
        ("read", "ok"),
        ("read", 'ok "AA=="'),
        ("read", 'ok "AAA'),
        ("read", 'ok "A"'),
    ],
)
def test_a_garbled_reply_costs_the_worker_and_is_never_an_answer(tap, verb, reply):
    tap.on_reply = lambda _, line, __: reply if line.startswith(verb) else None
    with open_gpu("native") as gpu:
        with pytest.raises(WorkerError):
            gpu.run([add(BUFFER, 1, 1), Read(BUFFER, 4)], "native")
        assert tap.workers[0].has_ended


@pytest.mark.parametrize(
    ("step", "limit"),
    [
        (Fill(Buffer("vast", 1 << 50)), "maxMemoryAllocationSize"),
        (add(Buffer("large", 1 << 29), 1, 1), "maxStorageBufferRange"),
        (replace(add(BUFFER, 1, 1), groups=(1, 1 << 20, 1)), "maxComputeWorkGroupCount"),
        (replace(add(BUFFER, 1, 1), push=(0,) * 5000), "maxPushConstantsSize"),
    ],
)
def test_work_past_a_limit_is_refused_by_its_name(bench, step, limit):
    with pytest.raises(UnsupportedError, match=limit):
        bench.gpu.engine_for([step])


def python(code):
    return closing(Worker([sys.executable, "-uc", code]))


def test_a_banner_and_carriage_returns_are_skipped():
    with python(rf"print('Welcome\r\n{GREETING}\r\nok 7\r\nok\r')") as polite:
        assert polite.ask("anything") == 7


def test_a_worker_that_chatters_and_never_greets_is_ended(monkeypatch):
    monkeypatch.setattr(worker, "START_SECONDS", 0.3)
    chatter = "import time\nwhile True: print('loading'); time.sleep(0.01)"
    with python(chatter) as rude, pytest.raises(WorkerError, match="start"):
        rude.ask("devices")


def test_a_worker_that_reads_nothing_cannot_block_a_large_request():
    deaf = python(f"import time; print('{GREETING}'); time.sleep(600)")
    with deaf as rude, pytest.raises(WorkerError, match="hung in `write`"):
        rude.ask("write " + "A" * (4 << 20), seconds=0.1)


def test_a_flood_on_standard_error_blocks_nothing():
    flood = f"import sys; sys.stderr.write('noise\\n' * 50_000); print('{GREETING}\\nok 1\\nok')"
    with python(flood) as loud:
        assert loud.ask("anything") == 1
        assert len(loud.stderr) < 1000
