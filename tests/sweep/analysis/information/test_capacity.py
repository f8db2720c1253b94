import numpy as np
import pytest
from scipy.stats import norm, poisson

from sweep.analysis.information import channel_capacity, sampled_capacity
from sweep.errors import InputError

FINE = np.linspace(-9, 11, 801)


@pytest.mark.parametrize(
    ("channel", "capacity", "law"),
    [
        ([[0.9, 0.1], [0.1, 0.9]], 0.368064, (0.5, 0.5)),
        ([[0.7, 0.3, 0], [0, 0.3, 0.7]], 0.485203, (0.5, 0.5)),
        ([[1, 0], [0.5, 0.5]], 0.223144, (0.6, 0.4)),
        (norm.pdf(FINE, [[0], [1], [2]]) * (FINE[1] - FINE[0]), 0.336831, (0.5, 0, 0.5)),
        (poisson.pmf(np.arange(90), [[1], [5], [20]]), 0.912252, (0.3227, 0.2882, 0.3892)),
        ([[0.5, 0.5, 0], [0.5, 0.5, 0]], 0, (0.5, 0.5)),
    ],
)
def test_known_channels(channel, capacity, law):
    result = channel_capacity(channel)
    assert result["capacity"] == pytest.approx(capacity, abs=5e-7)
    assert result["upper"] - result["capacity"] <= 1e-10
    assert result["probability"].values == pytest.approx(law, abs=5e-5)


def test_a_very_noisy_channel_with_many_inputs_converges():
    channel = np.random.default_rng(0).dirichlet(np.full(12, 3000), size=20)
    result = channel_capacity(channel)
    assert 0 < result["capacity"] <= result["upper"] <= result["capacity"] + 1e-10


def test_a_channel_given_by_columns_is_refused():
    with pytest.raises(InputError, match=r"sums to 1\.5"):
        channel_capacity([[1, 0.5], [0, 0.5]])


@pytest.fixture
def random():
    return np.random.default_rng(3)


def test_three_normal_responses(random):
    dose = np.repeat([0, 1, 2], 2000)
    results = [sampled_capacity(dose, dose + random.standard_normal(6000)) for _ in range(12)]
    values = [result["capacity"] for result in results]
    assert np.mean(values) == pytest.approx(0.330, abs=4 * 0.013 / np.sqrt(12))
    assert 0.5 < results[0]["standard_error"] / np.std(values) < 2
    assert results[0]["probability"].values == pytest.approx([0.5, 0, 0.5], abs=0.05)


def test_fates_give_the_z_channel_however_the_cells_were_allotted(random):
    treated = np.arange(20_000) < 16_000
    result = sampled_capacity(treated, np.where(treated & (random.random(20_000) < 0.5), "died", "lived"))
    assert result["capacity"] == pytest.approx(0.223144, abs=4 * result["standard_error"].item())
    assert result["probability"].values == pytest.approx([0.6, 0.4], abs=0.01)


def test_counts(random):
    mean = np.repeat([1, 5, 20], 3000)
    assert sampled_capacity(mean, random.poisson(mean))["capacity"] == pytest.approx(0.912252, abs=0.035)


def test_a_time_course_tells_what_no_single_time_does(random):
    dose = np.repeat([0, 1, 2], 2000)
    offset = 10 * random.standard_normal((6000, 1))
    course = offset + np.outer(dose, [1, -1, 1, -1]) / 2 + random.standard_normal((6000, 4))
    assert sampled_capacity(dose, course[:, 0])["capacity"] < 0.01
    assert sampled_capacity(dose, course)["capacity"] == pytest.approx(0.336831, abs=0.04)


def test_a_difference_of_spread_alone_is_seen(random):
    wide = np.repeat([0, 1], 3000)
    response = np.column_stack([(1 + 2 * wide) * random.standard_normal(6000), random.random(6000)])
    assert sampled_capacity(wide, response)["capacity"] == pytest.approx(0.188, abs=0.03)


@pytest.mark.parametrize("columns", [1, 30])
def test_noise_has_no_capacity(random, columns):
    assert sampled_capacity(np.arange(600) % 10, random.random((600, columns)))["capacity"] < 0.03


def test_responses_that_never_overlap_carry_every_input(random):
    dose = np.repeat([0, 1, 2], [3000, 1000, 2000])
    assert np.log(3) - 0.03 < sampled_capacity(dose, dose + random.random(6000) / 2)["capacity"] <= np.log(3)


@pytest.mark.parametrize(
    ("x", "message"),
    [(np.arange(100.0), "has 100 values"), (np.ones(100), "one value"), (np.arange(100) < 4, "only 4")],
)
def test_inputs_must_be_few_and_repeated(x, message):
    with pytest.raises(InputError, match=message):
        sampled_capacity(x, np.arange(100.0))


def test_the_bounds_meet_where_inputs_are_alike():
    weights = np.exp(-(((np.arange(200) - np.linspace(20, 180, 40)[:, None]) / 10) ** 2) / 2)
    channel = weights / weights.sum(axis=1, keepdims=True)
    result = channel_capacity(np.vstack([channel, channel[:3]]))
    outputs = result["probability"].values @ np.vstack([channel, channel[:3]])
    divergences = (channel * np.log(channel / outputs)).sum(axis=1)
    assert divergences.max() == pytest.approx(result["capacity"].item(), abs=2e-10)


def test_a_hundred_cells_of_each_input_come_near_a_clean_channels_capacity(random):
    dose = np.repeat([0, 1, 2], 100)
    found = [sampled_capacity(dose, dose + random.random(300) / 2)["capacity"] for _ in range(10)]
    assert np.log(3) - 0.09 < np.mean(found) <= np.log(3)
