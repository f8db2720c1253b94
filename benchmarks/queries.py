"""Questions put to a large cube, each in a process of its own, against plain xarray. Linux only.

    python -m benchmarks.queries FOLDER [--samples 10000000]

The cube of MEK-ERK samples is made in FOLDER, unless it is there already. 10^7 samples take about 5 GB.
A process is ended if its resident memory passes 1 GB.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil
import xarray as xr

import cluster
import sweep
from benchmarks.whole_run import write_study

MEMORY_CAP = 10**9
WHERE = "at(ppERK, 8) > 900"
REPEATS = 5
XARRAY = "print(int((xr.open_zarr({cube!r})['ppERK'].sel(time=8) > 900).sum()))"


def as_process(*arguments: object) -> str:
    started = time.perf_counter()
    process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        if process.memory_info().rss > MEMORY_CAP:
            process.kill()
        time.sleep(0.005)
    _, status, usage = ended
    if status:
        return "FAILED, or passed the memory cap"
    seconds, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    return f"{seconds:6.2f} s {cpu:6.2f} s of CPU {usage.ru_maxrss / 1000:5.0f} MB"


def best_of(question: Callable[[], int]) -> tuple[int, float, float]:
    timings = []
    for _ in range(REPEATS):
        wall, cpu = time.perf_counter(), time.process_time()
        answer = question()
        timings.append((time.perf_counter() - wall, time.process_time() - cpu))
    return answer, *min(timings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--samples", type=int, default=10_000_000)
    arguments = parser.parse_args()
    cube = str(arguments.folder / f"{arguments.samples}.zarr")
    if not Path(cube).exists():
        cluster.run(write_study(arguments.folder, arguments.samples), cube, progress=True)

    print("Whole processes")
    hits = arguments.folder / "hits.parquet"
    commands = {
        "info": ["info", cube],
        "count of a filter": ["query", cube, "--where", WHERE, "--count"],
        "its hits, to Parquet": ["query", cube, "--where", WHERE, "-o", hits, "--overwrite"],
        "bands of an observable": ["query", cube, "--quantiles", "ppERK"],
        "report": ["report", cube],
    }
    for name, command in commands.items():
        print(f"  {name:24}{as_process('-m', 'cluster.cli', *command)}", flush=True)
    print(
        f"  {'the count in xarray':24}{as_process('-c', 'import xarray as xr;' + XARRAY.format(cube=cube))}"
    )
    hits.unlink(missing_ok=True)

    print(f"The count in Python, from opening the cube; the best of {REPEATS}")
    ours = best_of(lambda: int(sweep.query(cube, WHERE).count()["hits"]))
    theirs = best_of(lambda: int((xr.open_zarr(cube)["ppERK"].sel(time=8) > 900).sum()))
    for name, (count, wall, cpu) in {"sweep.query": ours, "xarray": theirs}.items():
        print(f"  {name:24}{wall:6.2f} s {cpu:6.2f} s of CPU {count:,} hits")
    print(f"  {theirs[1] / ours[1]:.1f} times as fast, and {theirs[2] / ours[2]:.1f} times by CPU time")


if __name__ == "__main__":
    main()
