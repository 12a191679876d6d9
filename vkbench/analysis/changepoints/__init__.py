"""Where a measured curve changes: plateaus and edges, a first step, a staircase, a bend.

Every function takes x and y in any order. Repeated x are merged by their median, and rows that
are not finite and positive are dropped. `error` is the relative standard error of y (0.01 is
1%), one for all points or one each; giving it says that a single point can be trusted.
"""

from vkbench.analysis.changepoints.bend import find_bend
from vkbench.analysis.changepoints.refinement import refine
from vkbench.analysis.changepoints.results import Drift, Edge, Plateau, Segmentation, Staircase
from vkbench.analysis.changepoints.segmentation import segment
from vkbench.analysis.changepoints.staircase import find_staircase
from vkbench.analysis.changepoints.step import first_step

__all__ = [
    "Drift",
    "Edge",
    "Plateau",
    "Segmentation",
    "Staircase",
    "find_bend",
    "find_staircase",
    "first_step",
    "refine",
    "segment",
]
