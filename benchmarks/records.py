"""The speed of `simulate`, `check` and `record`. Run as `python -m benchmarks.records`."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import mipbss
from benchmarks.timing import report_seconds, timed
from mipbss import instances, records, testing


def report(what: str, work: Callable[[], object], most: float | None = None) -> None:
    report_seconds(what, timed(work)[0], most)


def command(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "mipbss", *arguments], check=True, capture_output=True)


def main() -> None:
    trials = partial(mipbss.simulate, "gaussian", n=100, d=30, k=5, progress=False)
    exact = partial(trials, methods=["exact"])
    trials(trials=5, sigma=[1, 5])  # compiles or loads the kernels
    report("1,000 exact trials at 100 x 30, k = 5", partial(exact, trials=1000), 5)
    report("  on one core", partial(exact, trials=1000, n_jobs=1))
    report("  on one core, with sigma = 5", partial(exact, trials=1000, n_jobs=1, sigma=5))
    report("  on one core, with the Lasso", partial(trials, trials=1000, n_jobs=1))
    arguments = ["gaussian", "-n", "100", "-d", "30", "-k", "5", "--method", "exact"]
    report("  as a command", partial(command, "simulate", *arguments, "--trials", "1000"))
    report("10,000 exact trials", partial(exact, trials=10_000))
    report("mipbss check on the bundled cases", partial(command, "check"), 30)
    with tempfile.TemporaryDirectory() as folder:
        for n, d in ((100, 30), (20_000, 100)):
            drawn, file = instances.gaussian(n, d, 5), Path(folder, f"{n}.json")
            problem = drawn.X, drawn.y, 5
            report(f"record {n:,} x {d}, embedded", partial(records.record, file, *problem))
            report("  check it", partial(testing.assert_cases_pass, file))
            report("  assert_optimal", partial(testing.assert_optimal, *problem, drawn.support))


if __name__ == "__main__":
    main()
