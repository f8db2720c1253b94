import numpy as np
import pytest
from numpy.testing import assert_allclose

OSCILLATOR = "x' = v; v' = -w^2*x; x = 0; v = w; w = 2"


def test_features_are_right_between_output_times(run):
    stats = ["max", "min", "final", "area", "mean", "peaks", "period"]
    area = (1 - np.cos(20)) / 2
    expected = [1, -1, np.sin(20), area, area / 10, 3, np.pi]
    assert_allclose(run(OSCILLATOR, "x", [10], stats=stats).features[0], expected, rtol=2e-5)


def test_the_time_of_a_maximum(run):
    k = np.geomspace(0.2, 50, 20)
    outcome = run(
        "a' = -k*a; b' = k*(a - b); a = 1; b = 0; k = 1", "b", [10], {"k": k}, stats=["time_of_max", "max"]
    )
    assert_allclose(outcome.features, np.column_stack([1 / k, np.full(20, 1 / np.e)]), rtol=3e-5)


def test_a_formula_that_moves_faster_than_the_states(run):
    outcome = run("c' = 1; c = 0", "sin(c)^2", [20 * np.pi], stats=["mean", "peaks", "period"])
    assert_allclose(outcome.features[0], [0.5, 20, np.pi], rtol=1e-5)


def test_both_sides_of_an_edge_count(run):
    outcome = run("x' = 1; x = 0; at x >= 2: x = 0", "x", [7], stats=["max", "area", "peaks", "period"])
    assert_allclose(outcome.features[0], [2, 6.5, 3, 2], rtol=1e-9)


@pytest.mark.parametrize("text", ["x' = -x; x = 1", "x' = 1 - x; x = 0", "x' = 0*x; x = 1"])
def test_a_monotone_course_has_no_peak(run, text):
    assert_allclose(run(text, "x", [100], stats=["peaks", "period"]).features[0], [0, np.nan])


def test_a_formula_that_is_undefined_on_the_way_has_no_maximum(run):
    assert np.isnan(run(OSCILLATOR, "sqrt(x)", [7], stats=["max"]).features[0, 0])
