"""A figure is withheld where the compiler's evidence contradicts its kernel's premise."""

from dataclasses import replace

import pytest

from tests.peak_support import PLAIN_GPU, RuledBench, run_aspect
from vkbench.device.shaders import load_shader, shader_hashes
from vkbench.device.steps import Kernel
from vkbench.kernels.premises import PREMISES, breaches, premise_of
from vkbench.kernels.spirv.codes import Op
from vkbench.kernels.spirv.module import Module
from vkbench.measure.busy import busy_job
from vkbench.model.compiled import Compiled
from vkbench.model.device import AMD, NVIDIA, MatrixShape

RADEON = replace(
    PLAIN_GPU,
    vendor_id=AMD,
    driver_name="radv",
    features=("pipelineExecutableInfo", "shaderFloat16", "cooperativeMatrix", "vulkanMemoryModel"),
    matrix_shapes=(MatrixShape(16, 16, 16, "f16", "f16", "f32", "f32"),),
)
UNTIMED = {"atomic_check", "build_ring", "collect_proof", "empty", "pattern"}
# For each instruction set: a loop and then a store, an FMA, and a multiply with an add.
CODE = {
    "amd": (
        "BB1:\n{}\ts_cbranch_scc1 BB1 ; bf85fff0\n\tbuffer_store_dword v0, off, s[0:3], 0\n",
        "\tv_mad_f32 v0, v0, s3, s3 ; d1c10000 000c0700\n",
        "\tv_mul_f32_e32 v0, s3, v0\n\tv_add_f32_e32 v0, s4, v0\n",
    ),
    "intel": (
        "LABEL1:\n{}while(16)       JIP:  LABEL1    {{ align1 1H }};\nsend(16) write\n",
        "mad(16)  g4<1>F  g2<0,1,0>F  g2<0,1,0>F  g4<1,1,1>F { align1 1H };\n",
        "mul(16)  g4<1>F  g4<1,1,0>F  g2<0,1,0>F\nadd(16)  g4<1>F  g4<1,1,0>F  g2<0,1,0>F\n",
    ),
    "adreno": (
        "l18:\n{}(jp)jump #l18\nstib.b.untyped.1d.u32.1 r0.x\n",
        "(nop2) mad.f32 r0.x, r0.x, r1.z, r1.z\n",
        "mul.f r0.x, r0.x, c0.z\nadd.f r0.x, r0.x, c0.w\n",
    ),
    "mali": (
        "   NOP\n   NOP\n   NOP\n   NOP\n{}   BRANCHZ.eq.reconverge 0x0, offset:-9\n   STORE.i32\n",
        "   FMA.f32 r0, ^r0, u2, u2\n",
        "   FADD.f32 r0, ^r0, u2\n",
    ),
}


def amd_loop(instruction, count):
    return Compiled(listing=CODE["amd"][0].format(f"\t{instruction} v0\n" * count))


class CompilingBench(RuledBench):
    def __init__(self, compiler, device=RADEON):
        super().__init__(lambda job: 1000, device)
        self.compiler = compiler

    def compiled(self, dispatch):
        return self.compiler(dispatch.kernel)


def breaches_of(kernel, compiled, instruction_set="amd"):
    return list(breaches(premise_of(kernel), kernel, compiled, instruction_set))


@pytest.mark.parametrize("instruction_set", CODE)
def test_only_fmas_inside_the_loop_meet_the_premise(instruction_set):
    loop, fma, split = CODE[instruction_set]
    kernel = Kernel("busy", (64, 8, 8))
    assert not breaches_of(kernel, Compiled(listing=loop.format(fma * 8)), instruction_set)
    for listing in (loop.format(split * 8), loop.format(split * 8) + fma * 8):
        (breach,) = breaches_of(kernel, Compiled(listing=listing), instruction_set)
        assert breach == "left 0 FMA instructions in the loop, of 8 expected"


def test_a_listing_that_is_not_understood_contradicts_nothing():
    assert not breaches_of(Kernel("busy", (64, 8, 8)), Compiled(listing="clause_0:\n*NOP t0\n"))
    respelled = amd_loop("v_mul_f32", 8).listing.replace("buffer_store", "buffer_put")
    assert not breaches_of(Kernel("busy", (64, 8, 8)), Compiled(listing=respelled))


@pytest.mark.parametrize("name", ["Spilled VGPRs", "Spill Count", "scratchMemUsageInBytes"])
def test_a_spill_is_a_breach_unless_it_is_what_the_probe_looks_for(name):
    assert not breaches_of(Kernel("registers", (128, 12)), Compiled({name: 0}), None)
    assert breaches_of(Kernel("registers", (128, 12)), Compiled({name: 4}), None)
    assert not breaches_of(Kernel("registers", (128, 300)), Compiled({name: 4}), None)


def test_a_required_wave_width_must_be_the_one_compiled():
    kernel = Kernel("tickets", (64,), subgroup_size=32)
    assert not breaches_of(kernel, Compiled(subgroup_size=32))
    assert "waves of 16" in breaches_of(kernel, Compiled(subgroup_size=16))[0]
    assert not breaches_of(replace(kernel, constants=(16,)), Compiled(subgroup_size=16))


def test_a_shuffle_in_a_loop_of_its_own_is_a_breach():
    inner = "BB{0}:\n\tds_bpermute_b32 v0, v1, v0\n\ts_cbranch_execnz BB{0}\n"
    listing = CODE["amd"][0].format("".join(map(inner.format, (2, 3, 4))))
    kernel = Kernel("subgroup_chain.shuffle", (64, 1, 3))
    assert breaches_of(kernel, Compiled(listing=listing)) == ["makes a loop of each shuffle"]
    assert not breaches_of(kernel, amd_loop("ds_bpermute_b32", 3))


def test_a_failed_premise_costs_its_own_figures_only():
    bench = CompilingBench(
        lambda kernel: amd_loop("v_mul_f16" if "fp16" in kernel.shader else "v_fma_f32", 1024)
    )
    result = run_aspect("Gflops", bench)
    assert "fp32_gflops" in result.findings and "fp16_gflops" not in result.findings
    assert "the compiler left 0 FMA instructions" in result.unknown["fp16_gflops"]
    assert not any("fp16" in job.name for job in bench.jobs)


def test_a_sweep_whose_kernel_fails_says_why():
    result = run_aspect("BufferVecWidth", CompilingBench(lambda _: amd_loop("v_mov_b32", 8)))
    assert result.status == "unsupported" and "0 load instructions" in result.reason


def test_a_search_leaves_out_the_shape_that_spills():
    def compiler(kernel):
        spills = {"Scratch size": 4096 * (kernel.constants[2] == 4)}
        return replace(amd_loop("v_wmma_f32_16x16x16_f16", 32), statistics=spills)

    result = run_aspect("Matrix", CompilingBench(compiler))
    assert "2 x 2 tiles" in result.findings["fp16_matrix_gflops"].shape
    assert "2 x 4 tiles" in result.notes[0] and "in memory" in result.notes[0]


def test_emulated_matrices_are_withheld():
    result = run_aspect("Matrix", CompilingBench(lambda _: amd_loop("v_fma_f32", 64)))
    assert not result.findings
    assert "0 matrix product instructions" in result.unknown["fp16_matrix_gflops"]


def test_nvidia_is_never_asked():
    bench = CompilingBench(pytest.fail, replace(RADEON, vendor_id=NVIDIA))
    assert run_aspect("Gflops", bench).status == "measured"


def test_every_timed_shader_states_a_premise():
    names = {name.partition(".")[0] for name in shader_hashes() if not name.startswith("profile_")}
    assert names - UNTIMED == set(PREMISES)


def specialized_lengths(module):
    """The default of each specialization constant that sizes an array; None for an expression."""
    for array, _, length in module.find(Op.TYPE_ARRAY):
        constant = module.constants[length]
        if constant.op != Op.CONSTANT:
            yield array, constant.words[1] if len(constant.words) == 2 else None


def test_no_array_needs_a_specialized_length_which_old_moltenvk_ignores():
    for name in set(shader_hashes()) - {"busy.many"}:  # which no aspect uses
        module = Module(load_shader(name))
        ends_block = {words[-1] for words in module.find(Op.TYPE_STRUCT)}
        for array, default in specialized_lengths(module):
            if name.startswith(
                ("atomic.", "shared_use")
            ):  # all the shared memory that Apple's GPUs have
                assert default == 32768 // (8 if "u64" in name else 4), name
            else:  # as Metal declares an array of any length
                assert array in ends_block and default == 1, name
    assert list(specialized_lengths(Module(load_shader("busy.many"))))


def test_busy_job_takes_more_chains_than_the_aspects_use(bench):
    assert bench.measure(busy_job(8, 1, chains=32)).samples
