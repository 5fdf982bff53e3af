"""Start-up and table reading, through the command: `python -m benchmarks.tables`."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from mipbss import instances

AMES = Path(__file__).parents[2] / "shared" / "data" / "ames_raw.csv"


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    output: bytes


def fastest(arguments: list[object], repeats: int) -> Run:
    """The fastest of several runs of Python, after one that fills the caches."""
    runs = []
    for _ in range(repeats + 1):
        start, cpu = time.perf_counter(), sum(os.times()[2:4])
        done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True)
        if done.returncode not in (0, 3):
            raise RuntimeError(done.stderr.decode())
        runs.append(Run(time.perf_counter() - start, sum(os.times()[2:4]) - cpu, done.stdout))
    return min(runs[1:])


def report(what: str, ours: Run, baseline: Run, name: str, target: float | None) -> None:
    ratio, cpu_ratio = ours.seconds / baseline.seconds, ours.cpu_seconds / baseline.cpu_seconds
    goal = f"; target at most {target:g}" if target else ""
    print(f"{what}: {ours.seconds:.2f} s, {ratio:.2f} times {name} (CPU {cpu_ratio:.2f}){goal}")


def start_up() -> None:
    imports = fastest(["-c", "import numpy, pandas"], 5)
    solve = ["-m", "mipbss", "solve", instances.path("hitters"), "--target", "Salary", "-k", 6]
    report("mipbss --help", fastest(["-m", "mipbss", "--help"], 5), imports, "the imports", None)
    report("solve on the Hitters CSV", fastest(solve, 5), imports, "importing pandas", 4)


def large_csv(folder: str) -> None:
    path = Path(folder, "large.csv")
    columns = np.random.default_rng(0).normal(size=(30, 1_000_000))
    columns[-1] += columns[0] - columns[7]
    names = [*(f"x{j}" for j in range(29)), "y"]
    for digits in (6, 16):
        pyarrow.csv.write_csv(pa.table(list(columns.round(digits)), names), path)
        pandas = fastest(["-c", f"import pandas; pandas.read_csv({str(path)!r})"], 2)
        read = fastest(["-c", f"import mipbss; mipbss.read_table({str(path)!r}, 'y')"], 2)
        solve = fastest(["-m", "mipbss", "solve", path, "--target", "y", "-k", 5], 2)
        what = f"1,000,000 x 30 CSV, {digits} decimals"
        report(f"{what}, read_table", read, pandas, "pandas.read_csv", 1.5)
        report(f"{what}, all of solve -k 5", solve, pandas, "pandas.read_csv", 1.5)


def ames() -> None:
    if not AMES.exists():
        print(f"Ames: skipped, as {AMES} is absent")
        return
    options = ["--target", "SalePrice", "--missing", "drop-columns", "--time-limit", 60, "--json"]
    run = fastest(["-m", "mipbss", "solve", AMES, "-k", 5, *options], 1)
    status = json.loads(run.output)["status"]
    print(f"Ames with its factors, k = 5: {status} in {run.seconds:.2f} s; target under 10 s")


if __name__ == "__main__":
    start_up()
    with tempfile.TemporaryDirectory() as scratch:
        large_csv(scratch)
    ames()
