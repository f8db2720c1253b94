"""The engine on a GPU, against all cores of the same machine and against diffrax on the same GPU.

    python -m benchmarks.gpu [--samples 10000000] [--no-diffrax]

Times are wall time for samples that are already drawn, from and to the host's memory, without compilation.
Both devices run the bundled studies in the blocks of `sweep run`, on one thread for each core.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.problems import deviations
from cluster import read_study
from cluster.bundled import copy_example
from sweep.jobs.simulation import make_simulator
from sweep.study.solver import Solver

BLOCK = 65_536
CORES = len(os.sched_getaffinity(0))


class Case:
    def __init__(self, name: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path, *_ = copy_example(name, Path(folder))
            path.write_text(path.read_text().replace("samples = ", f"samples = {BLOCK} # "))
            self.job = read_study(path)
        self.values = np.ascontiguousarray(self.job.rows.take(range(BLOCK)).T)

    def solver(self, device: str, rtol: float = 1e-6) -> Callable[[np.ndarray], np.ndarray]:
        """From rows of values to the last experiment's trajectories."""
        study, names = self.job.study, self.job.rows.names
        simulator = make_simulator(study, names, study.space.fixed, device, solver=Solver(rtol=rtol))
        simulator.compile()
        return lambda values: [*simulator.run(values, np.arange(len(values))).values()][-1].trajectories

    def rate(self, solve: Callable[[np.ndarray], np.ndarray], samples: int) -> float:
        blocks = max(CORES, samples // BLOCK // CORES * CORES)
        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(lambda _: len(solve(self.values[:4096])), range(CORES)))
            started = time.perf_counter()
            list(pool.map(lambda _: len(solve(self.values)), range(blocks)))
        return blocks * BLOCK / (time.perf_counter() - started)


def against_the_cores(name: str, samples: int) -> None:
    case = Case(name)
    cpu, gpu = case.solver("cpu"), case.solver("cuda")
    difference = np.nanmax(deviations(gpu(case.values[:8192]), cpu(case.values[:8192])))
    slow, fast = case.rate(cpu, samples), case.rate(gpu, samples)
    print(
        f"{name}, {samples:,} samples: {slow:,.0f}/s on {CORES} cores, {fast:,.0f}/s on the GPU,"
        f" {fast / slow:.1f}x; largest difference {difference:.1e} of the peak",
        flush=True,
    )


def against_diffrax(samples: int) -> None:
    from benchmarks.diffrax_peer import METHODS, diffrax_solver

    case = Case("mek-erk")
    few = case.values[:4096]
    reference = case.solver("cpu", rtol=1e-11)(few)

    def error(result: np.ndarray) -> float:
        return float(np.percentile(np.nan_to_num(deviations(result[: len(few)], reference), nan=np.inf), 95))

    for method in METHODS:
        solve = diffrax_solver(case.job.study, case.job.rows.names, method, rtol=1e-6)
        target = error(solve(case.values))
        started = time.perf_counter()
        solve(case.values)
        theirs = BLOCK / (time.perf_counter() - started)
        rtol = next(
            r for r in 10.0 ** np.arange(-4, -12, -0.5) if error(case.solver("cuda", r)(few)) <= target
        )
        ours = case.rate(case.solver("cuda", rtol), samples)
        print(
            f"diffrax {method}: {theirs:,.0f}/s at error {target:.1e};"
            f" ours {ours:,.0f}/s at rtol {rtol:.0e}, {ours / theirs:.0f}x",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=10**7)
    parser.add_argument("--no-diffrax", action="store_true")
    options = parser.parse_args()
    against_the_cores("mek-erk", options.samples)
    against_the_cores("nfkb", options.samples // 10)
    if not options.no_diffrax:
        against_diffrax(options.samples)


if __name__ == "__main__":
    main()
