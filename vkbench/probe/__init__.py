"""What an aspect is written with, built in or loaded. The names in `__all__` are public.

docs/probes.md teaches them.
"""

from vkbench.device.steps import (
    Buffer,
    Copy,
    Dispatch,
    Fill,
    Image,
    Kernel,
    Read,
    Step,
    Upload,
    Write,
)
from vkbench.device.waves import largest_workgroup, usual_width, wave_widths
from vkbench.measure.allocation import halvings
from vkbench.measure.busy import FLOAT_ONE, FMAS_PER_ITERATION, busy_job
from vkbench.measure.checksum import Checksum
from vkbench.measure.job import MAX_LOOP_TURNS, Job, Verdict
from vkbench.measure.rounds import ONCE, Fault, Point, Schedule
from vkbench.model.estimate import Estimate
from vkbench.model.findings import Finding, Reading
from vkbench.model.plots import Axis, Curve, FittedLevel, Grid, Marker, Series
from vkbench.model.samples import Measurement
from vkbench.probe.aspect import (
    CURVE,
    FIGURES,
    Aspect,
    Context,
    InconclusiveError,
    Probe,
    Setting,
    sensitivity,
)
from vkbench.probe.findings import attempt, estimated, exact, latency_findings, warp_size
from vkbench.probe.peak import (
    PeakSearch,
    at_most,
    choose_optional_peaks,
    choose_peak,
    drop_if_unsupported,
    flagged_warning,
    lane_ceiling_gops,
    optional,
    read_peak,
    search_optional_peaks,
    search_peak,
    search_peaks,
    shape_grid,
    shape_rates,
    upper_bound,
    why_absent,
)
from vkbench.probe.shader import Shader
from vkbench.probe.stairs import climb, marker, read_period
from vkbench.probe.sweeping import Sweep, bisect, geometric
from vkbench.probe.table import (
    DISTURBED,
    NO_ROWS,
    Points,
    points,
    rate_estimate,
    remarks,
    rounds_by,
    select,
    time_estimate,
)

__all__ = [
    "CURVE",
    "DISTURBED",
    "FIGURES",
    "FLOAT_ONE",
    "FMAS_PER_ITERATION",
    "MAX_LOOP_TURNS",
    "NO_ROWS",
    "ONCE",
    "Aspect",
    "Axis",
    "Buffer",
    "Checksum",
    "Context",
    "Copy",
    "Curve",
    "Dispatch",
    "Estimate",
    "Fault",
    "Fill",
    "Finding",
    "FittedLevel",
    "Grid",
    "Image",
    "InconclusiveError",
    "Job",
    "Kernel",
    "Marker",
    "Measurement",
    "PeakSearch",
    "Point",
    "Points",
    "Probe",
    "Read",
    "Reading",
    "Schedule",
    "Series",
    "Setting",
    "Shader",
    "Step",
    "Sweep",
    "Upload",
    "Verdict",
    "Write",
    "at_most",
    "attempt",
    "bisect",
    "busy_job",
    "choose_optional_peaks",
    "choose_peak",
    "climb",
    "drop_if_unsupported",
    "estimated",
    "exact",
    "flagged_warning",
    "geometric",
    "halvings",
    "lane_ceiling_gops",
    "largest_workgroup",
    "latency_findings",
    "marker",
    "optional",
    "points",
    "rate_estimate",
    "read_peak",
    "read_period",
    "remarks",
    "rounds_by",
    "search_optional_peaks",
    "search_peak",
    "search_peaks",
    "select",
    "sensitivity",
    "shape_grid",
    "shape_rates",
    "time_estimate",
    "upper_bound",
    "usual_width",
    "warp_size",
    "wave_widths",
    "why_absent",
]
