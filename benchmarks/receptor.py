"""A receptor that drives a two-tier cascade with feedback, and a study of each kind of job on it.

The model and its values are made up, and no part of the product was tuned to them.
"""

from pathlib import Path

import numpy as np

import sweep

MODEL = """
binding: R -> C; kon * L * R - koff * C
uptake: C -> R; kin * C
first_on: A -> Ap; ka * C * A / (K + A)
first_off: Ap -> A; (da + feedback * Bp) * Ap
second_on: B -> Bp; kb * Ap * B / (K + B)
second_off: Bp -> B; db * Bp
R = 100; C = 0; A = 300; Ap = 0; B = 500; Bp = 0
L = 0; kon = 0.2; koff = 0.1; kin = 0.05; ka = 0.6; da = 0.1; feedback = 0.002; kb = 0.4; db = 0.15; K = 150
"""

BASE = """
model = "receptor.ant"

[parameters]
"k*" = { dist = "loguniform", fold = 2 }

[observables]
first = { formula = "Ap", noise = { sd = 10 } }
second = { formula = "Bp", noise = { sd = 10 } }

[features]
peak = { of = "second", stat = "max" }

[experiments.step]
times = { start = 4, stop = 40, count = 10 }
inputs.L = { steps = [[0, 1]] }

[experiments.pulse]
times = { start = 4, stop = 40, count = 10 }
inputs.L = { pulses = { level = 3, width = 5 } }
"""

_SEARCH = """
[search]
template = "pulse"
input = "L"
pulses = [1, 3]
level = { dist = "loguniform", low = 0.1, high = 10 }
width = { dist = "uniform", low = 1, high = 8 }
gap = { dist = "uniform", low = 1, high = 10 }
choose = 3
candidates = SIZE
"""
_FITTED = '[experiments.fitted]\ninputs.L = { steps = [[0, 1]] }\ndata = "measured.csv"\n'
_CELLS = '[cells]\nsize = 1\nextrinsic = { "d*" = 0.2 }\n'

JOBS = {
    "sweep": "[sweep]\nsamples = SIZE",
    "Fisher sweep": '[sweep]\nsamples = SIZE\nkeep = ["fisher"]',
    "search": _SEARCH,
    "search by information": _SEARCH + 'criterion = "information"\nconfirm.samples = SIZE',
    "information": "[information]\nsamples = SIZE",
    "information on a subset": '[information]\nabout = ["kb"]\nsamples = SIZE',
    "information on a prediction": '[information]\nabout = { prediction = "pulse" }\nsamples = SIZE',
    "information after data": _FITTED + "[information]\nsamples = SIZE",
    "cells": _CELLS + 'intrinsic = "ssa"\ncount = SIZE\n[sweep]',
    "single cells": _CELLS + 'count = SIZE\n[sweep]\nkeep = ["cells"]',
    "linear noise": '[cells]\nintrinsic = "lna"\nsize = 1\n[sweep]\nsamples = SIZE',
    "inference": _FITTED + "[inference]\nparticles = SIZE",
}


def write_study(job: str, size: int, folder: Path, rows: int = 10) -> Path:
    """`size` counts the job's samples, candidates, cells or particles, and `rows` the data that it fits."""
    (folder / "receptor.ant").write_text(MODEL)
    if "measured.csv" in JOBS[job]:
        (folder / "measured.csv").write_text(_measured(folder / "receptor.ant", rows))
    study = folder / f"{job.replace(' ', '-')}.toml"
    study.write_text(BASE + JOBS[job].replace("SIZE", str(size)))
    return study


def _measured(model: Path, rows: int) -> str:
    times = np.arange(4, 44, 4)
    curve = sweep.simulate(sweep.load_model(model), times, parameters={"L": 1})["Bp"].values.ravel()
    values = np.resize(curve, rows) + 10 * np.random.default_rng(0).standard_normal(rows)
    lines = (f"second,{time},{value}\n" for time, value in zip(np.resize(times, rows), values, strict=True))
    return "observable,time,value\n" + "".join(lines)
