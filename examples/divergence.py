"""What does a branch cost as the lanes of a warp split 1, 2, 4 ... ways?

vkbench arch --load examples/divergence.py
"""

from vkbench import probe as vk

SHADER = vk.Shader("divergence.comp")
WAYS = (1, 2, 4, 8, 16, 32)


def sweep(probe):
    groups = probe.filling_groups(128)

    def point(ways):
        job = SHADER.job(probe.device, groups, push=[ways, 1.0], proves=lambda turns: turns)
        return vk.Point(job, "branch", ways=ways)

    probe.run(map(point, WAYS))


def read(table, context):
    reading = vk.Reading()
    uniform = vk.time_estimate(vk.select(table, "branch", ways=1))
    for ways in WAYS[1:]:
        slowdown = vk.time_estimate(vk.select(table, "branch", ways=ways)).over(uniform)
        meaning = f"The time of a branch that splits {ways} ways, over that of a uniform one."
        reading.findings[f"slowdown_{ways}_ways"] = vk.estimated(
            slowdown, "×", meaning, better="lower", plot="ways"
        )
    curve = vk.points(vk.select(table, "branch"), "ways").series("64 FMAs on each path")
    x, y = vk.Axis("paths in a warp", log=True), vk.Axis("time for a turn", "ns", log=True)
    reading.plots.append(vk.Curve("ways", "The cost of a divergent branch", x, y, [curve]))
    return reading


ASPECTS = [vk.Aspect("Divergence", "the cost of a branch", sweep, read, needs=("CoreCount",))]
