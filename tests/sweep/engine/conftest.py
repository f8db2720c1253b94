import numpy as np
import pytest

from sweep.engine import Simulator
from sweep.model import model_from_text, parse_formula
from sweep.study.experiments import Experiment
from sweep.study.features import Feature
from sweep.study.solver import Solver


@pytest.fixture(scope="session")
def run():
    """Run an Antimony model under one experiment. `rows` gives each varied name its values."""

    def run(
        text, observe, times, rows=None, *, stats=(), unknowns=(), solver=None, device="cpu", **experiment
    ):
        model, rows = model_from_text(text), rows or {}
        formulas = [observe] if isinstance(observe, str) else observe
        simulator = Simulator(
            model,
            varied=list(rows),
            observables={formula: parse_formula(formula, model, list(rows)) for formula in formulas},
            features={stat: Feature(of=formulas[0], stat=stat) for stat in stats},
            experiments={"only": Experiment(times=times, **experiment)},
            solver=Solver(**solver or {}),
            unknowns=unknowns,
            device=device,
        )
        values = np.column_stack(list(rows.values())) if rows else np.empty((1, 0))
        return simulator.run(values, np.arange(len(values)))["only"]

    return run
