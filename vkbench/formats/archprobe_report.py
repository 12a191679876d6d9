"""Our findings under ArchProbe's keys, for tools that read its ArchProbeReport.json."""

import math
from collections.abc import Mapping
from typing import Any

from vkbench.aspects.reg_count import GROUP_SIZE
from vkbench.model.findings import Report
from vkbench.model.json_values import json_ready
from vkbench.version import VERSION

SIGNATURE = "WrittenByVkbench"  # tells our file from ArchProbe's own, which is never overwritten
_MAX_LEVELS = 8


def _levels(key: str) -> dict[str, str]:
    return {f"{key}{level}": f"level{level}_size_bytes" for level in range(1, _MAX_LEVELS + 1)}


_BANDWIDTH = {"MaxBandwidth": "max_read_gbps", "MinBandwidth": "min_read_gbps"}
_RESIDENT = {
    "FullRegConcurWorkgroupCount": "workgroups_at_full_use",
    "HalfRegConcurWorkgroupCount": "workgroups_at_half_use",
}
_KEYS: Mapping[str, Mapping[str, str]] = {
    "BufferBandwidth": _BANDWIDTH,
    "BufferCacheHierarchyPChase": _levels("CacheVectorCountLv"),
    "BufferCachelineSize": {"BufTopLevelCachelineSize": "line_bytes"},
    "BufferVecWidth": {"BufferVecSize": "vector_width_words"},
    "ConstMemBandwidth": _BANDWIDTH,
    "Gflops": {
        "FloatArch": "fp32_arch",
        "FloatGflops": "fp32_gflops",
        "FloatVecComponentCount": "fp32_vector_width",
        "HalfArch": "fp16_arch",
        "HalfGflops": "fp16_gflops",
        "HalfVecComponentCount": "fp16_vector_width",
    },
    "ImageBandwidth": _BANDWIDTH,
    "ImageCacheHierarchyPChase": _levels("CachePixelCountLv"),
    "ImageCachelineSize": {"ImgCachelineDim": "line_direction", "ImgCachelineSize": "line_bytes"},
    "LocalMemBandwidth": _BANDWIDTH,
    "RegCount": {
        **_RESIDENT,
        "RegCount": "registers_per_thread",
        "RegType": "register_file",
    },
    "WarpSizeMethodA": {"WarpThreadCount": "warp_size"},
    "WarpSizeMethodB": {"WarpThreadCount": "warp_size"},
}
# ArchProbe has no word for a square line, so that key is then left out.
_WORDS = {
    "scalar": "SISD",
    "SIMD": "SIMD",
    "pooled": "Pooled",
    "dedicated": "Dedicated",
    "x": "X",
    "y": "Y",
}


def archprobe_document(report: Report) -> Any:
    document = {"Device": {"Done": True, SIGNATURE: VERSION, **_device(report)}}
    for aspect, keys in _KEYS.items():
        if aspect in report.aspects:
            values = {key: _value(report, aspect, name) for key, name in keys.items()}
            if aspect == "RegCount" and report.origin != "archprobe":
                values |= {key: _in_warps(report, values[key]) for key in _RESIDENT}
            done = report.aspects[aspect].status == "measured"
            document[aspect] = {"Done": done, **_known(values)}
    return json_ready(document)


def _value(report: Report, aspect: str, name: str) -> float | str | None:
    if (finding := report.finding(aspect, name)) is None:
        return None
    if isinstance(finding.value, str):
        return _WORDS.get(finding.value)
    return finding.value if name.endswith(("_gbps", "_gflops")) else round(finding.value)


def _in_warps(report: Report, workgroups: float | str | None) -> int | None:
    """ArchProbe counts workgroups of one thread, each of which holds a whole warp's registers."""
    warp = _value(report, "WarpSizeMethodB", "warp_size") or report.device.subgroup_size
    # Where the compiler has a choice of widths, that of the register kernel is not known.
    if not workgroups or not warp or len(report.device.subgroup_sizes) > 1:
        return None
    return int(workgroups) * math.ceil(GROUP_SIZE / int(warp))


def _known(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _device(report: Report) -> dict[str, Any]:
    if report.origin != "vkbench":
        return dict(report.settings.get("archprobe_device", {}))
    device = report.device
    names = _levels("").values()
    caches = [
        size for name in names if (size := _value(report, "BufferCacheHierarchyPChase", name))
    ]
    return _known(
        {
            # OpenCL states these three, and Vulkan does not: here they are measured.
            "SmCount": _value(report, "CoreCount", "cores"),
            "CacheSize": caches[-1] if caches else None,
            "CachelineSize": _value(report, "BufferCachelineSize", "line_bytes"),
            "LogicThreadCount": device.max_workgroup_size,
            "MaxBufferSize": device.heap_bytes,
            "MaxConstMemSize": device.max_uniform_bytes,
            "MaxImageHeight": device.max_image_size,
            "MaxImageWidth": device.max_image_size,
            "MaxLocalMemSize": device.max_shared_bytes,
        }
    )
