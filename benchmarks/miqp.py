"""The HiGHS engines beside their targets, and SCIP on the exported models of the same problems."""

import statistics
import tempfile
from pathlib import Path

import numpy as np
import pyscipopt

import mipbss
from benchmarks.timing import report_seconds, timed

N, D, K, RHO, SNR = 200, 50, 5, 0.5, 1.0
SEEDS = range(5)
TARGET_SECONDS = {"bigm": 1.0, "sos": 5.0}
SCIP_SECONDS = 30.0


def problem(seed: int) -> tuple[np.ndarray, np.ndarray]:
    support = np.linspace(0, D - 1, K).astype(int)
    covariance = mipbss.instances.covariance_matrix(D, "ar", RHO)
    sigma = float(np.sqrt(covariance[np.ix_(support, support)].sum() / SNR))
    instance = mipbss.instances.gaussian(
        N, D, covariance="ar", rho=RHO, support=support, sigma=sigma, seed=seed
    )
    return instance.X, instance.y


def time_engine(X: np.ndarray, y: np.ndarray, solver: str, optimum: float) -> float:
    seconds, result = timed(mipbss.solve, X, y, K, solver=solver, progress=False)
    if (result.status, result.solver) != ("optimal", solver) or not np.isclose(
        result.objective, optimum, rtol=1e-9
    ):
        raise SystemExit(f"{solver} did not prove the optimum {optimum}: {result}")
    return seconds


def time_scip(X: np.ndarray, y: np.ndarray, formulation: str, optimum: float) -> float:
    """Seconds to read and solve the LP file; infinite if SCIP does not prove our optimum."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.lp")
        mipbss.write_model(mipbss.to_pyomo(X, y, K, formulation=formulation), path)
        scip = pyscipopt.Model()
        scip.hideOutput()
        scip.setParam("limits/time", SCIP_SECONDS)
        seconds = timed(scip.readProblem, str(path))[0] + timed(scip.optimize)[0]
    proved = scip.getStatus() == "optimal" and np.isclose(scip.getObjVal(), optimum, rtol=1e-6)
    return seconds if proved else np.inf


def report_worst(what: str, seconds: list[float], most: float | None = None) -> None:
    report_seconds(
        f"{what}, worst", max(seconds), most, f"median {statistics.median(seconds):.3f} s"
    )


def main() -> None:
    problems = [problem(seed) for seed in SEEDS]
    cases = [(X, y, mipbss.solve(X, y, K, solver="enumerate").objective) for X, y in problems]
    print(f"{N} x {D}, k = {K}, AR {RHO}, SNR {SNR:g}, {len(cases)} seeds")
    for formulation, target in TARGET_SECONDS.items():
        solver = f"highs-{formulation}"
        ours = [time_engine(X, y, solver, optimum) for X, y, optimum in cases]
        report_worst(solver, ours, target)
        theirs = [time_scip(X, y, formulation, optimum) for X, y, optimum in cases]
        report_worst(f"SCIP {formulation} (inf: not in {SCIP_SECONDS:g} s)", theirs)


if __name__ == "__main__":
    main()
