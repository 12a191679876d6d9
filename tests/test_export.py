"""`export`, the rates for a core and a clock, and the two published schemas."""

import json
import subprocess
import sys
from dataclasses import replace
from importlib.resources import files

import jsonschema
import pytest

import vkbench
from scripts import shaders
from tests import made_reports as made
from tests import released
from vkbench.formats.exports import export_schema
from vkbench.formats.loading import load_report
from vkbench.model.findings import Finding
from vkbench.reporting.derived import with_derived
from vkbench.reporting.rates import core_rates

REPORT_SCHEMA = json.loads(
    files("vkbench.formats").joinpath("schemas/report.schema.json").read_bytes()
)
HOSTILE = 'a "b" */ \\\n#error ??/ 显卡\\'


@pytest.fixture(scope="module")
def hopper():
    return load_report(released.RUN)


def exported(report):
    return json.loads(vkbench.export(report))


def named(report, name):
    return replace(report, device=replace(report.device, name=name))


def closed(schema):
    """The published schemas let later releases add keys; today's files must need none of that."""
    if isinstance(schema, list):
        return list(map(closed, schema))
    if not isinstance(schema, dict):
        return schema
    inner = {key: each if key in ("if", "else") else closed(each) for key, each in schema.items()}
    return inner | {"additionalProperties": False} if "properties" in schema else inner


def test_the_command_prints_flat_facts(run_cli, tmp_path):
    done = run_cli("export", released.RUN, "--as", "json", cwd=tmp_path)
    facts = json.loads(done.stdout)
    expected = {"format": 1, "device_name": "NVIDIA H200", "warp_size": 32, "cores": 132}
    assert expected.items() <= facts.items()
    assert facts["clock_mhz"] == 1980
    assert facts["dram_read_gbps"] == pytest.approx(4659, abs=1)
    assert facts["buffer_level2_bytes"] > facts["buffer_level1_bytes"] > 100_000
    assert not list(tmp_path.iterdir())
    refused = run_cli("export", released.RUN, "--as", "rust")
    assert refused.returncode == 2 and "--as takes json, c, glsl, python or tvm" in refused.stderr


@pytest.mark.parametrize(
    "finding",
    [
        None,
        Finding(132, "cores", 132, None),
        Finding(132, "cores", 66, 132),
        made.exact(132, "cores", warning="the device was shared"),
        made.exact(132, "cores", source="driver"),
    ],
)
def test_nothing_in_doubt_is_exported(finding):
    assert "cores" not in exported(made.with_findings(made.desktop(), "CoreCount", cores=finding))


def test_two_warp_sizes_are_none():
    assert exported(made.desktop())["warp_size"] == 32
    other = made.with_findings(made.desktop(), "WarpSizeMethodA", warp_size=made.exact(64, ""))
    assert "warp_size" not in exported(other)


def test_an_import_gives_no_limits_of_a_driver():
    table = released.RECORDED["h100-image-latency.csv"]
    facts = exported(table)
    assert any(name.endswith("level1_bytes") for name in facts) and "max_shared_bytes" not in facts
    with pytest.raises(vkbench.UsageError, match="imported"):
        vkbench.export(table, "tvm")


def test_rates_for_a_core_and_a_clock_are_hoppers(hopper):
    rates = {rate.name: rate.per_clock.value for rate in core_rates(hopper)}
    published = {"fp32_fmas": 128, "fp64_fmas": 64, "bilinear_texels": 4, "shared_bytes": 128}
    assert {name: rates[name] for name in published} == pytest.approx(published, rel=0.02)


def test_an_unconfirmed_clock_puts_the_rates_in_doubt():
    clock = Finding(990, "MHz", 980, 2000)
    report = made.with_findings(made.desktop(), "AluCount", clock_mhz=clock)
    assert all(rate.per_clock.warning for rate in core_rates(report)) and core_rates(report)
    assert not [name for name in exported(report) if "clock" in name]


def test_the_header_compiles_as_c_and_keeps_a_name_as_text(hopper, tmp_path):
    (tmp_path / "device.h").write_text(vkbench.export(named(hopper, HOSTILE), "c"))
    (tmp_path / "main.c").write_text(
        '#include "device.h"\n#include "device.h"\n'
        '_Static_assert(VKBENCH_WARP_SIZE == 32 && VKBENCH_REGISTER_FILE_POOLED, "");\n'
        "const double rate = VKBENCH_FP32_GFLOPS;\nconst char name[] = VKBENCH_DEVICE_NAME;\n"
    )
    compiler = [sys.executable, "-m", "ziglang", "clang", "-std=c11", "-Wall", "-Werror"]
    subprocess.run([*compiler, "-c", "main.c"], cwd=tmp_path, check=True)
    assert HOSTILE.encode() in (tmp_path / "main.o").read_bytes()


@pytest.mark.parametrize("language", ["c", "glsl"])
def test_the_header_compiles_as_glsl(hopper, tmp_path, language):
    report = named(hopper, HOSTILE)
    (tmp_path / "device.h").write_text(vkbench.export(report, language))
    numbers = [name for name, value in exported(report).items() if not isinstance(value, str)]
    total = " + ".join(f"float(VKBENCH_{name.upper()})" for name in numbers)
    (tmp_path / "use.comp").write_text(
        '#version 450\n#extension GL_GOOGLE_include_directive : require\n#include "device.h"\n'
        "layout(local_size_x = VKBENCH_WARP_SIZE) in;\nlayout(binding = 0) buffer B { float x; };\n"
        f"void main() {{ x = {total}; }}\n"
    )
    shaders.build(tmp_path, tmp_path / "built", validate=True)
    assert (tmp_path / "built" / "use.spv").exists()


def test_the_python_module_holds_the_same_facts(hopper):
    report, names = named(hopper, HOSTILE), {}
    exec(vkbench.export(report, "python"), names)
    assert {k.lower(): v for k, v in names.items() if k.isupper()} == exported(report)


def test_the_tvm_target_is_the_drivers_word(hopper):
    target = json.loads(vkbench.export(hopper, "tvm"))
    expected = {
        "kind": "vulkan",
        "supports_float16": True,
        "supported_subgroup_operations": 0xFF,
        "thread_warp_size": 32,
        "max_shared_memory_per_block": 49152,
        "vulkan_api_version": 0x404138,
    }
    assert expected.items() <= target.items()


def test_our_files_follow_the_schemas(hopper):
    imported = load_report(released.RECORDED["h100-image-latency.csv"])
    for schema in (export_schema(), REPORT_SCHEMA):
        jsonschema.Draft202012Validator.check_schema(schema)
    for report in (hopper, imported, made.desktop(), made.phone()):
        jsonschema.validate(exported(report), closed(export_schema()))
        jsonschema.validate(with_derived(report).to_json(), closed(REPORT_SCHEMA))
    jsonschema.validate(json.loads((released.RUN / "report.json").read_bytes()), REPORT_SCHEMA)


def test_the_schemas_refuse_a_damaged_file(hopper):
    record = hopper.to_json()
    del record["aspects"]["CoreCount"]["findings"]["cores"]["unit"]
    for damaged, schema in (
        (record, REPORT_SCHEMA),
        (exported(hopper) | {"cores": 1.5}, export_schema()),
    ):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(damaged, schema)


def test_each_fact_of_a_released_aspect_has_its_findings_name_and_unit(hopper):
    for fact in export_schema()["properties"].values():
        aspect, _, name = fact.get("finding", "").partition(".")
        if aspect in hopper.aspects and not name.startswith(("bf16", "fp8")):
            unit = hopper.finding(aspect, name).unit
            assert unit.replace("GOP", "GFLOP") == fact.get("unit", "").replace("GOP", "GFLOP")
