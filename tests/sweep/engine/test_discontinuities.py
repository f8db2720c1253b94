import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sweep.engine import Status

INTEGRAL = "x' = u; x = 0\n"


@pytest.mark.parametrize(
    ("text", "inputs"),
    [
        ("u = 0", {"u": {"pulses": {"level": 100, "start": 500, "width": 0.01}}}),
        ("u := piecewise(100, time >= 500 && time < 500.01, 0)", {}),
        ("u = 0; at time >= 500: u = 100; at time >= 500.01: u = 0", {}),
        ("u = 0; at 0.01 after time > 500: u = 0; at time > 500: u = 100", {}),
        ("u := 100*(floor(time/500) - floor((time - 0.01)/500))*(time > 1)*(time < 900)", {}),
        ("u := 100*max(0, 1 - abs(time - 500)/0.01)", {}),
        ("u := 100/sqrt(pi)*exp(-((time - 500)/0.01)^2)", {}),
        ("u := piecewise(100, (time - 500)^2 < 0.005^2, 0)", {}),
        ("c' = 1; c = 0; u := piecewise(100, c >= 500 && c < 500.01, 0)", {}),
    ],
)
def test_a_short_pulse_is_never_stepped_over(run, text, inputs):
    outcome = run(INTEGRAL + text, "x", [0, 1000], inputs=inputs)
    assert outcome.trajectories[0, 1, 0] == pytest.approx(1, rel=1e-5)


def test_a_condition_that_is_not_linear_in_time(run):
    outcome = run(INTEGRAL + "u := piecewise(1, sin(time) > 0.999, 0)", "x", [200 * np.pi])
    assert outcome.trajectories[0, 0, 0] == pytest.approx(200 * np.arccos(0.999), rel=1e-6)


def test_a_state_that_barely_passes_a_threshold(run):
    text = "x' = v; v' = -x; x = 0; v = 1; n = 0; at x > 0.9999: n = n + 1"
    assert run(text, "n", [40 * np.pi]).trajectories[0, 0, 0] == 20


def test_the_time_of_a_switch_may_be_swept(run):
    until = np.array([0, 0.1, 2.5, 10, 99])
    outcome = run(INTEGRAL + "u := piecewise(1, time < T, 0); T = 1", "x", [10], {"T": until})
    assert_allclose(outcome.trajectories.ravel(), np.minimum(until, 10), rtol=1e-12)


def test_output_times_change_no_value(run):
    text = "x' = -0.1*x; x = 1; at time == 10: x = x + 1"
    ends = {run(text, "x", {"stop": 25, "count": count}).trajectories[0, -1, 0] for count in (7, 11, 101)}
    assert len(ends) == 1
    assert ends.pop() == pytest.approx(np.exp(-2.5) + np.exp(-1.5), rel=1e-6)


@pytest.mark.parametrize(
    ("trigger", "expected"),
    [("time >= 0.3", 1), ("time > 0.3", 0), ("0.2 after time >= 0.1", 1), ("time/0.1 >= 3", 1)],
)
def test_an_output_at_the_time_of_an_event(run, trigger, expected):
    assert_array_equal(run(f"n = 0; at {trigger}: n = 1", "n", [0.3, 1]).trajectories.ravel(), [expected, 1])


def test_a_bouncing_ball(run):
    text = "h' = v; v' = -2; h = 1; v = 0; at h < 0: v = -v/2"
    assert_allclose(run(text, "h", [1.5, 2.25]).trajectories.ravel(), [0.25, 0.0625], rtol=1e-8)


def test_a_branch_may_be_undefined_beyond_its_switch(run):
    outcome = run("c' = -1; c = 1; x' = piecewise(sqrt(c), c > 0, 0); x = 0", "x", [2], solver={"rtol": 1e-8})
    assert outcome.trajectories[0, 0, 0] == pytest.approx(2 / 3, rel=1e-6)


def test_the_second_try_takes_a_run_whose_queue_overflows(run):
    text = "n = 0; D = 1; at D after sin(2*pi*time) > 0.5, fromTrigger=false: n = n + 1"
    outcome = run(text, "n", [100], {"D": [2, 60]})
    assert_array_equal(outcome.trajectories.ravel(), [98, 40])
    assert_array_equal(outcome.retried, [False, True])


def test_events_without_end_are_a_status(run):
    text = "a = 0; at a == 1: a = 2; at a == 2: a = 1; at time > 1: a = 1"
    assert run(text, "a", [2]).status[0] == Status.TOO_MANY_EVENTS
