"""Adds noise to a folder of ArchProbe's tables, and scores its findings against the clean ones.

For the full score: python -m tests.noisy_imports FOLDER 0 20 (the first seed, and the end)
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from vkbench.aspects.inference import infer, with_result
from vkbench.aspects.registry import ASPECTS
from vkbench.formats.archprobe_tables import COLUMNS, convert
from vkbench.formats.importing import import_tables

NOISES = (0.05, 0.1, 0.2)


def with_noise(frame, noise, rng):
    """Each row's time off by a factor of its own, and its bandwidth with it."""
    factors = rng.lognormal(0, noise, len(frame))
    times = {name: frame[name] * factors for name in frame if name.endswith("(us)")}
    rates = {name: frame[name] / factors for name in frame if name.endswith("(gbps)")}
    return frame.assign(**times, **rates)


def is_wrong(finding, clean):
    if isinstance(clean.value, str):
        return finding.value != clean.value
    return not (finding.low or 0) <= clean.value <= (finding.high or float("inf"))


def score(folder, seeds, noises=NOISES):
    """How many findings got each verdict, and a line for each that was wrong and sure."""
    paths = {name: Path(folder, f"{name}.csv") for name in ASPECTS if name in COLUMNS}
    frames = {name: pd.read_csv(path) for name, path in paths.items()}
    blank = import_tables([paths["Gflops"]])[0]

    def findings(noise, seed):
        report, rng = blank, np.random.default_rng([seed, round(100 * noise)])
        for name, frame in frames.items():
            table = convert(name, with_noise(frame, noise, rng), blank.settings["archprobe_device"])
            report = with_result(report, name, infer(ASPECTS[name], table, report, 0.0))
        results = report.aspects.items()
        return {f"{name}.{key}": it for name, each in results for key, it in each.findings.items()}

    clean, counts, misses = findings(0, 0), Counter(), []
    for noise in noises:
        for seed in seeds:
            found = findings(noise, seed)
            counts["withheld"] += len(clean.keys() - found.keys())
            for name in found.keys() & clean.keys():
                each = found[name]
                wrong = is_wrong(each, clean[name])
                counts["in doubt" if each.is_in_doubt else "wrong" if wrong else "right"] += 1
                if wrong and not each.is_in_doubt:
                    said = f"{each.value} ({each.low} to {each.high})"
                    misses.append(
                        f"{name} {noise:.0%} seed {seed}: {said}, not {clean[name].value}"
                    )
    return counts, misses


if __name__ == "__main__":
    tally, lines = score(sys.argv[1], range(*map(int, sys.argv[2:])))
    print(*sorted(lines), dict(tally), sep="\n")
