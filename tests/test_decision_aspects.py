"""The aspects behind a kernel author's choices: on simulated chips, and proved on lavapipe."""

import json
from dataclasses import replace
from itertools import count, cycle

import jsonschema
import pytest

import vkbench
from tests.faults.phone import PIXEL_4
from tests.made_reports import about, with_findings
from tests.probe_support import EXAMPLE
from tests.simulation.chips import PLAIN, UNIFIED_MEMORY
from tests.simulation.conditions import CONDITIONS, QUIET
from tests.simulation.gpu import run_aspects, simulated
from tests.simulation.kernels import Kernels
from tests.simulation.scoring import RIGHT, WRONG, decision_truths, verdict
from tests.simulation.vendors import VENDOR_CHIPS
from vkbench.aspects import access_patterns, dispatch_chain, latency_hiding, memory_types
from vkbench.aspects.registry import ASPECTS, STANDARD
from vkbench.aspects.user_files import load_catalog
from vkbench.cli.summary import report_lines
from vkbench.formats.exports import export_schema
from vkbench.kernels.access import Pattern, access_job
from vkbench.kernels.evidence import Premises
from vkbench.kernels.registers import shared_residency_job
from vkbench.kernels.streams import TileShape, fill, storage
from vkbench.model.errors import PremiseError, ProofError, RefusedError
from vkbench.model.findings import Report
from vkbench.model.units import KIB, MIB
from vkbench.probe import Buffer, Chain, Estimate, Fill, Read
from vkbench.probe.running import read_aspect, sweep_aspect
from vkbench.reporting.advice import advise
from vkbench.reporting.chip.memory import map_memory

TIMED_ON_A_CPU = ("DispatchChain", "MemoryTypes", "AccessPatterns", "Divergence")
NAMES = (*TIMED_ON_A_CPU, "LatencyHiding", "SharedCapacity")


def found_on(chip, *names, conditions=QUIET):
    with simulated(chip, conditions) as bench:
        return run_aspects(bench, names or NAMES)


def verdicts(chip, results):
    return {
        truth.name: verdict(results[truth.aspect].findings.get(truth.name), truth)
        for truth in decision_truths(chip)
    }


@pytest.fixture(scope="module")
def desktop():
    return Report(PLAIN.info, found_on(PLAIN, *NAMES, "BufferBandwidth"))


def test_a_desktop_chip_is_read_rightly(desktop):
    assert set(verdicts(PLAIN, desktop.aspects).values()) == {RIGHT}
    assert all(desktop.aspects[name].plots and not desktop.aspects[name].unknown for name in NAMES)
    assert desktop.finding("MemoryTypes", "host_gpu_read_gbps").value == pytest.approx(24, rel=0.02)
    flying = desktop.finding("LatencyHiding", "bytes_in_flight_per_core")
    assert flying.high < 1.5 * flying.low
    assert flying.low <= 0.9 * PLAIN.dram_gbps * PLAIN.dram_ns / PLAIN.cores <= flying.high


@pytest.mark.parametrize(
    ("name", "withheld"),
    [("rdna2", set()), ("xe-lp", set()), ("adreno640", {"fma_warps_ilp1"}), ("valhall", set())],
)
def test_other_vendors_chips_are_read_rightly(name, withheld):
    chip = VENDOR_CHIPS[name]
    judged = verdicts(chip, found_on(chip))
    assert {name for name, each in judged.items() if each not in (RIGHT, None)} == withheld
    assert WRONG not in judged.values()


@pytest.mark.parametrize("condition", ["noisy", "light", "heavy"])
def test_a_disturbed_chip_gives_no_wrong_figure(condition):
    judged = verdicts(PLAIN, found_on(PLAIN, conditions=CONDITIONS[condition]))
    assert WRONG not in judged.values()


def test_what_a_driver_keeps_back_costs_little_of_the_shared_capacity():
    chip = replace(PLAIN, shared_bytes=228 * KIB, shared_reserve_bytes=KIB)
    found = found_on(chip, "SharedCapacity")["SharedCapacity"].findings
    assert found["shared_bytes_per_core"].value == 220 * KIB
    assert found["workgroups_at_most_shared"].value == 4


def test_the_diagram_shows_a_cores_shared_memory(desktop):
    (shared,) = (box for box in map_memory(desktop).boxes if box.title == "Shared memory")
    assert shared.size.text.split() == ["100", "KiB"]
    assert shared.details[0][1].text == "as the driver allots"


def test_the_terminal_says_that_the_driver_sets_the_shared_capacity(desktop):
    assert "The chip may have much more" in " ".join(" ".join(report_lines(desktop)).split())


def test_shared_memory_that_is_a_cache_has_no_capacity():
    result = found_on(replace(PLAIN, shared_bytes=None), "SharedCapacity")["SharedCapacity"]
    assert "or is a cache" in result.unknown["shared_bytes_per_core"]


def test_a_heap_too_small_to_outgrow_the_cache_puts_its_rate_in_doubt():
    near, far = PLAIN.caches["buffer"]
    chip = replace(PLAIN, caches={"buffer": (near, replace(far, size_bytes=40 * MIB))})
    found = found_on(chip, "MemoryTypes")["MemoryTypes"].findings
    assert "may hold much of 64 MiB" in found["device_mapped_gpu_read_gbps"].warning
    assert found["device_gpu_read_gbps"].warning is None


def test_loads_that_spill_cost_only_their_own_finding(monkeypatch):
    def fault(_, work):
        kernel = (work(0) if callable(work) else work).step.kernel
        spills = kernel.shader == "in_flight" and kernel.constants[1] == 8
        return PremiseError("it spills") if spills else None

    monkeypatch.setattr(Premises, "fault", fault)
    result = found_on(PLAIN, "LatencyHiding")["LatencyHiding"]
    assert result.unknown == {"read_warps_ilp8": "unsupported: it spills"}


@pytest.mark.parametrize(("doubt", "ends"), [(0.012, (15, 15)), (0.03, (14, 16))])
def test_enough_warps_are_in_doubt_only_as_far_as_two_rates_are_likely_to_err(doubt, ends):
    rates = {4: 16_170, 8: 32_300, 16: 64_000}
    found = {warps: Estimate(rate, rate, rate).widened(doubt) for warps, rate in rates.items()}
    enough = latency_hiding._enough_warps(found, found[16], "", "")
    assert (enough.value, enough.low, enough.high) == (15, *ends)


def test_special_memory_types_are_left_out():
    heaps = memory_types.largest_heaps(replace(PIXEL_4.info, memory_types=UNIFIED_MEMORY))
    kinds = ["device", "device_mapped", "device_mapped_cached_incoherent"]
    assert list(map(memory_types.kind_of, heaps)) == kinds


def test_the_advice_follows_the_findings(desktop):
    advice = {piece.name: piece.value for piece in advise(desktop)}
    assert advice["fuse_below"] == pytest.approx(10 * 2200 * 450, rel=0.02)
    expected = {
        "dispatches_per_submission": 31,
        "stage_or_map": "map",
        "readback_memory": "host_cached",
        "gather_or_scatter": "gather",
        "loads_in_flight": 224,
        "shared_budget": 50,
    }
    assert expected.items() <= advice.items()


def test_the_advice_to_map_names_the_heap_and_the_type_that_staging_would_reach(desktop):
    piece = next(each for each in advise(desktop) if each.name == "stage_or_map")
    assert "its heap of 256 MiB has room" in piece.text
    assert set(piece.inputs) == {
        f"MemoryTypes.{it}_gpu_read_gbps" for it in ("device", "device_mapped")
    }


def test_with_no_mapped_device_memory_the_advice_is_to_stage():
    info = replace(PLAIN.info, memory_types=PLAIN.info.memory_types[:3])
    report = Report(info, found_on(replace(PLAIN, info=info), "MemoryTypes"))
    assert {piece.name: piece.value for piece in advise(report)}["stage_or_map"] == "stage"


def test_of_types_that_tie_a_cached_one_is_advised_for_reading_back():
    chip = replace(PLAIN, uncached_read_gbps=PLAIN.host_gbps)
    report = Report(chip.info, found_on(chip, "MemoryTypes"))
    report = with_findings(
        report,
        "MemoryTypes",
        host_cpu_read_gbps=about(12.5, "GB/s", 0.1),
        device_mapped_cpu_read_gbps=about(0.1, "GB/s"),
    )
    assert {piece.name: piece.value for piece in advise(report)}["readback_memory"] == "host_cached"


def test_each_aspect_is_exported(desktop):
    facts = json.loads(vkbench.export(desktop))
    jsonschema.validate(facts, export_schema() | {"additionalProperties": False})
    assert (facts["shared_bytes_per_core"], facts["fma_warps_ilp1"]) == (100 * KIB, 15)
    wanted = "next_submission_us host_cached_cpu_read_gbps stride8_write_gbps slowdown_2_ways"
    assert {*wanted.split(), "advised_stage_or_map"} <= facts.keys()


def test_a_loaded_aspect_keeps_a_name_that_was_built_in_later(desktop):
    catalog = load_catalog(EXAMPLE)
    assert (list(catalog)[-1], len(catalog)) == ("Divergence", len(ASPECTS))
    loaded = replace(desktop.aspects["Divergence"], source=catalog["Divergence"].source)
    report = replace(desktop, aspects={"Divergence": loaded})
    assert "slowdown_2_ways" not in json.loads(vkbench.export(report))


@pytest.mark.parametrize("name", NAMES)
def test_on_lavapipe_every_proof_holds_or_the_aspect_says_why_not(bench, name):
    context = ASPECTS[name].context(bench.device, {})
    result = read_aspect(ASPECTS[name], sweep_aspect(ASPECTS[name], bench, context), context)
    assert name in STANDARD
    assert result.status in ("measured", "inconclusive"), result.reason
    assert bool(result.plots) == (name in TIMED_ON_A_CPU)
    assert result.plots or "a CPU runs" in result.reason


def test_dependent_loads_read_every_vector_of_a_pass(bench):
    data = storage(64 * KIB)
    job = latency_hiding.in_flight_job(data, TileShape(8, 4), groups=2)
    bench.measure(replace(job, setup=fill(data, data.size_bytes)))
    stale = (*fill(data, data.size_bytes, total=1), *fill(data, data.size_bytes - 8 * KIB))
    with pytest.raises(ProofError):
        bench.measure(replace(job, setup=stale))


def test_the_shared_memory_kernel_proves_every_word(bench):
    taken = bench.measure(shared_residency_job(64, 3, 5 * KIB))
    assert all(1 <= most <= 3 for (most,) in taken.observed)


@pytest.mark.parametrize("between", ["nothing", "barrier", "submission"])
def test_a_chain_that_lacks_a_link_fails_its_proof(bench, between):
    job = dispatch_chain.chain_job(between, 8, counter=3, groups=5)
    bench.measure(job)
    with pytest.raises(ProofError):
        bench.measure(replace(job, step=replace(job.step, length=7)))


def test_a_links_cost_is_the_usual_one_and_not_that_of_its_luckiest_submissions(monkeypatch):
    costs, usual = cycle([0.92, 1, 0.92, 1.01, 1]), Kernels.work_ns

    def uneven(kernels, step):
        is_long = isinstance(step, Chain) and step.between == "barrier" and step.length > 16
        return usual(kernels, step) * (next(costs) if is_long else 1)

    monkeypatch.setattr(Kernels, "work_ns", uneven)
    found = found_on(PLAIN, "DispatchChain")["DispatchChain"].findings["next_barrier_dispatch_us"]
    assert found.value == pytest.approx(PLAIN.link_ns["barrier"] / 1000, rel=0.015)


@pytest.mark.parametrize(
    ("slow_chains", "condition", "basis"),
    [(60, "quiet", "rounds"), (9999, "quiet", "bound"), (9999, "heavy", "bound")],
)
def test_fetching_dispatches_outlasts_a_spell_on_the_bus_or_is_a_bound(
    monkeypatch, slow_chains, condition, basis
):
    numbers, usual = count(1), Kernels.work_ns

    def in_a_spell(kernels, step):
        is_long = isinstance(step, Chain) and step.between == "nothing" and step.length > 16
        is_slow = is_long and (number := next(numbers)) <= slow_chains and number % 50
        return usual(kernels, step) * (1.5 + number * 0.37 % 1 if is_slow else 1)

    monkeypatch.setattr(Kernels, "work_ns", in_a_spell)
    result = found_on(PLAIN, "DispatchChain", conditions=CONDITIONS[condition])["DispatchChain"]
    found = result.findings["next_dispatch_us"]
    assert found.value == pytest.approx(PLAIN.link_ns["nothing"] / 1000, rel=0.02)
    assert found.basis == basis


def test_a_misaligned_write_that_depends_on_the_launch_is_told(monkeypatch, desktop):
    usual = Kernels._access

    def merging_in_large_groups(kernels, verb, constants, groups, push):
        is_split = verb == "write" and push[1] and constants[0] < 1024
        return usual(kernels, verb, constants, groups, push) * (2 if is_split else 1)

    monkeypatch.setattr(Kernels, "_access", merging_in_large_groups)
    (note,) = found_on(PLAIN, "AccessPatterns")["AccessPatterns"].notes
    assert "2.0 times as fast" in note
    assert not desktop.aspects["AccessPatterns"].notes


def test_scatter_is_no_spell_on_the_bus():
    noisy = replace(QUIET, noise=0.03)
    found = found_on(PLAIN, "DispatchChain", conditions=noisy)["DispatchChain"].findings
    assert found["next_dispatch_us"].warning is None
    assert found["next_dispatch_us"].value == pytest.approx(
        PLAIN.link_ns["nothing"] / 1000, rel=0.02
    )


def test_a_refusal_of_large_workgroups_costs_only_their_findings(monkeypatch):
    usual = Kernels._access

    def refusing(kernels, verb, constants, groups, push):
        if constants[0] > 512:
            raise RefusedError("too many threads")
        return usual(kernels, verb, constants, groups, push)

    monkeypatch.setattr(Kernels, "_access", refusing)
    result = found_on(PLAIN, "AccessPatterns")["AccessPatterns"]
    assert set(result.unknown) == {f"{each}_gbps" for each in access_patterns.LARGE_GROUPS}
    assert "misaligned_write_gbps" in result.findings


@pytest.mark.parametrize(
    "pattern",
    [
        *(
            access_patterns.patterns("write")[it][0]
            for it in ("stride4_write", "misaligned_write", "scatter")
        ),
        access_patterns.large_groups(PLAIN.info, offset=1),
    ],
)
def test_a_pattern_touches_each_of_its_words_and_no_other(bench, pattern):
    data = Buffer("words", 256 * KIB)
    job = access_job("write", data, pattern, groups=2, salt=1)
    steps = [Fill(data), job.with_iterations(job.iterations), Read(data, data.size_bytes)]
    words = memoryview(bench.gpu.run(steps, "native")[-1]).cast("I")
    touched = [at for at, word in enumerate(words) if word]
    assert touched == list(range(0, len(words), pattern.stride))


def test_a_reader_notices_words_that_were_not_written(bench):
    data = Buffer("words", 256 * KIB)
    writer = access_job("write", data, Pattern(2), groups=2)
    setup = Fill(data), writer.with_iterations(writer.iterations)
    bench.measure(replace(access_job("read", data, Pattern(4), groups=2), setup=setup))
    with pytest.raises(ProofError):
        bench.measure(replace(access_job("read", data, Pattern(1), groups=2), setup=setup))
