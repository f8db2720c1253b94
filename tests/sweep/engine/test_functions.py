"""The engine's own elementary functions, against NumPy's."""

import numpy as np
import pytest

from sweep.engine import Simulator
from sweep.expressions import evaluate, functions, symbol
from sweep.model import model_from_text
from sweep.study.experiments import Experiment

X, Y = symbol("x"), symbol("y")
SPECIAL = [0, 1, -1, 2, -2, 3, 0.5, 10, 170, 171, 709.7, -745, 5e-324, 1e-310, 1e308, np.inf, -np.inf, np.nan]


def both_ways(formula, x, y):
    simulator = Simulator(
        model_from_text("x = 1; y = 1"),
        varied=["x", "y"],
        observables={"f": formula},
        experiments={"only": Experiment(times=[0])},
    )
    actual = simulator.run(np.column_stack([x, y]), np.arange(len(x)))["only"].trajectories[:, 0, 0]
    return actual, evaluate([formula], {"x": x, "y": y})[0]


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p", "atan", "sin", "cos", "factorial"])
def test_a_function_is_right_to_rounding(name):
    generator = np.random.default_rng(0)
    x = np.append(generator.choice([-1, 1], 5000) * 10 ** generator.uniform(-12, 6, 5000), SPECIAL)
    x = x[x != 1e308] if name in ("sin", "cos") else x
    actual, expected = both_ways(getattr(functions, name)(X), x, x)
    np.testing.assert_allclose(actual, expected, rtol=3e-13 if name == "factorial" else 2e-15, atol=1e-323)


def test_powers_of_any_sign():
    generator = np.random.default_rng(0)
    x, y = 10 ** generator.uniform(-6, 6, 2000), generator.uniform(-8, 8, 2000)
    np.testing.assert_allclose(*both_ways(X**Y, x, y), rtol=1e-13)
    x, y = map(np.ravel, np.meshgrid([0, 1, -1, 2, -2.5, np.inf, np.nan], [0, 1, 2, 3, -1, -2, 0.5, 2.5]))
    np.testing.assert_allclose(*both_ways(X**Y, x, y), rtol=1e-14)


def test_powers_overflow_and_underflow():
    x, y = map(np.ravel, np.meshgrid([1e-300, 1e-30, 1e30, 1e300], [-1e9, -11, -1, 0.01, 1, 10.1, 11]))
    np.testing.assert_allclose(*both_ways(X**Y, x, y), rtol=3e-13)


def test_whole_powers_are_exact():
    x, y = map(np.ravel, np.meshgrid(np.arange(-10.0, 11), np.arange(10.0)))
    np.testing.assert_array_equal(*both_ways(X**Y, x, y))
