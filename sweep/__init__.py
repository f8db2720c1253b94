"""One model, many runs."""

from sweep.lazy import exports

__version__ = "0.1.0"

_MODULES = {
    "load_model": "sweep.study.models",
    "simulate": "sweep.jobs.in_memory",
    "open_cube": "sweep.cube",
    "query": "sweep.analysis.query",
    "derive": "sweep.analysis.query",
    "sensitivity": "sweep.analysis.sensitivity",
    "InputError": "sweep.errors",
    "Status": "sweep.engine.outcome",
    "Study": "sweep.study.study",
    "Prior": "sweep.study.priors",
    "Grid": "sweep.study.parameters",
    "Observable": "sweep.study.observables",
    "Noise": "sweep.study.observables",
    "Feature": "sweep.study.features",
    "DerivedFeature": "sweep.study.features",
    "Experiment": "sweep.study.experiments",
    "TimeRange": "sweep.study.experiments",
    "Input": "sweep.study.inputs",
    "Pulses": "sweep.study.inputs",
    "Cells": "sweep.study.cells",
    "Solver": "sweep.study.solver",
    "Inference": "sweep.jobs.inference.job",
    "InferenceJob": "sweep.jobs.inference.job",
    "Sweep": "sweep.jobs.sweep",
    "SweepJob": "sweep.jobs.sweep",
}
__all__ = list(_MODULES)
__getattr__ = exports(__name__, _MODULES)
