"""Times `vkbench fleet report` on many copies of one saved run.

python -m benchmarks.fleet RUN [COUNT]
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import fire


def main(run: str, count: int = 500) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(count):
            copy = Path(scratch, "runs", str(number))
            copy.mkdir(parents=True)
            for record in Path(run).glob("*.json"):
                shutil.copy(record, copy)
        command = ["fleet", "report", f"{scratch}/runs", "--out", f"{scratch}/out"]
        began = time.perf_counter()
        subprocess.run([sys.executable, "-m", "vkbench", *command], check=True, capture_output=True)
        seconds = time.perf_counter() - began
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        page_kib = Path(scratch, "out", "fleet.html").stat().st_size / 1024
    print(
        f"{count} runs: {seconds:.1f} s, {used.ru_utime + used.ru_stime:.1f} s of CPU, "
        f"{used.ru_maxrss / 1024:.0f} MiB, a page of {page_kib:.0f} KiB"
    )


if __name__ == "__main__":
    fire.Fire(main)
