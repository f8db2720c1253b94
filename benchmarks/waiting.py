"""How long a user waits: whole `sweep` processes, from the command to its result.

    python -m benchmarks.waiting [NAME ...]

A first run is as after installing: no bytecode of this package or of any library, and empty caches of numba
and of kernels. pip does write bytecode, so its users wait less. A warm run is the fastest of those after it.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.receptor import write_study

SMALL = {"sweep": 1000, "search": 1000, "information": 100, "cells": 1000, "inference": 200}
HELP_TARGET, WARM_TARGET, FIRST_TARGET = 0.3, 3, 20
WARM_RUNS = 3
_OWN_LOCATIONS = ("PYTHONPYCACHEPREFIX", "NUMBA_CACHE_DIR", "SWEEP_CACHE")


def _cpu_seconds() -> float:
    use = resource.getrusage(resource.RUSAGE_CHILDREN)
    return use.ru_utime + use.ru_stime


def _timed(arguments: list[str], caches: Path) -> tuple[float, float]:
    environment = os.environ | {name: str(caches / name) for name in _OWN_LOCATIONS}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [Path(sys.executable).with_name("sweep"), *arguments]
    wall, cpu = time.perf_counter(), _cpu_seconds()
    ended = subprocess.run(command, env=environment, capture_output=True, text=True)
    if ended.returncode:
        sys.exit(ended.stderr)
    return time.perf_counter() - wall, _cpu_seconds() - cpu


def _cell(wall: float, cpu: float, target: float) -> str:
    return f"{wall:.2f} ({cpu:.2f})" + f", over {target:g}" * (wall > target)


def _row(name: str, folder: Path) -> str:
    def arguments(run: int) -> list[str]:
        if name == "--help":
            return [name]
        return ["run", str(write_study(name, SMALL[name], folder)), "-o", str(folder / f"{run}.zarr")]

    first, *warm = (_timed(arguments(run), folder) for run in range(1 + WARM_RUNS))
    target = HELP_TARGET if name == "--help" else WARM_TARGET
    title = f"{name}, {SMALL[name]:,}" if name in SMALL else name
    return f"| {title} | {_cell(*first, FIRST_TARGET)} | {_cell(*min(warm), target)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(SMALL)}; by default all, and --help")
    print("| Command | First run: seconds (of CPU) | Warm |\n|---|--:|--:|")
    for name in parser.parse_args().names or ["--help", *SMALL]:
        with tempfile.TemporaryDirectory() as folder:
            print(_row(name, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
