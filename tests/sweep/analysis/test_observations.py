import numpy as np
import pandas as pd
import pytest
import xarray as xr

from sweep.analysis.information import Rows, capacity, information
from sweep.errors import InputError

SAMPLES = 3000
HALF_A_BIT = np.log(2) / 2


@pytest.fixture(scope="module")
def cube():
    """y = a + b + dose * time. The experiment "short" stops at time 1, and 30 samples fail."""
    drawn = np.random.default_rng(0).standard_normal((SAMPLES, 2))
    dose, time = xr.DataArray([0.0, 2.0], dims="dose"), xr.DataArray([0.0, 1.0, 2.0], dims="time")
    measured = xr.DataArray([[1, 1, 1], [1, 1, np.nan]], dims=("experiment", "time"))
    y = (xr.DataArray(drawn.sum(axis=1) / np.sqrt(2), dims="sample") + dose * time) * measured
    y = y.transpose("sample", "dose", "experiment", "time")
    y[:30] = np.nan
    return xr.Dataset(
        {
            "parameters": (("sample", "parameter"), drawn),
            "y": y,
            "peak": y.max("time"),
            "status": np.isnan(y[..., 0]).astype(np.uint8) + 1,
        },
        {"parameter": ["a", "b"], "dose": dose, "experiment": ["long", "short"], "time": time},
    ).chunk(sample=1000)


def test_every_condition_is_apart_and_unmeasured_times_are_nan(cube):
    result = information(cube, "a", "y")
    assert result["information"].dims == ("dose", "experiment", "time")
    assert result["information"].sel(experiment="short", time=2).isnull().all()
    assert result["information"].sel(experiment="long").values == pytest.approx(HALF_A_BIT, abs=0.05)
    assert result["missing"].max() == 30


def test_a_sample_gives_one_row_however_many_doses_it_met(cube):
    result = information(cube, "dose", "y").sel(experiment="long")
    assert result["information"].values[:2] == pytest.approx([0, 0.336831], abs=0.04)
    assert (result["rows"] == SAMPLES - 30).all()


def test_features_and_single_times(cube):
    rows = Rows(select={"experiment": "short", "time": "0"})
    feature, moment = (information(cube, "dose", y, rows=rows)["information"] for y in ("peak", "at(y, 1)"))
    assert feature.item() == moment.item() == pytest.approx(0.336831, abs=0.04)


def test_a_whole_trajectory_gives_the_dose_away(cube):
    result = capacity(cube, "dose", "y", rows=Rows(trajectory=True))
    assert list(result["experiment"]) == ["long", "short"]
    assert result["capacity"].values == pytest.approx(np.log(2), abs=0.03)


def test_a_large_cube_is_subsampled(cube):
    result = information(cube, "a", "peak", rows=Rows(samples=500))
    assert (result["rows"] + result["missing"] == 500).all()


@pytest.fixture
def tracked():
    """Cells are numbered afresh for each dose. Each has an offset of its own, which hides the dose."""
    random = np.random.default_rng(1)
    index = pd.MultiIndex.from_product([[0, 1], range(500), [0, 10]], names=["dose", "cell", "Time (min)"])
    table = index.to_frame(index=False)
    response = table["dose"] * table["Time (min)"] / 10 + random.normal(0, 0.05, 2000)
    return table.assign(erk=np.repeat(random.normal(0, 3, 1000), 2) + response)


def test_a_long_table_by_time_pooled_or_as_trajectories(tracked):
    assert information(tracked, "dose", "erk")["information"].values == pytest.approx([0, 0], abs=0.06)
    assert information(tracked, "dose", "erk", rows=Rows(pool=["time"]))["rows"] == 2000
    assert information(tracked, "dose", "erk", rows=Rows(trajectory=True))["information"] > 0.6


@pytest.mark.parametrize(
    ("y", "rows", "message"),
    [
        ("peek", Rows(), "Did you mean 'peak'"),
        ("at(y, 7)", Rows(), "time is never 7"),
        ("a", Rows(), "named on two sides"),
        ("y", Rows(select={"experiment": "lng"}), "long, short"),
        ("peak", Rows(trajectory=True), "needs an observable"),
        ("y", Rows(samples=2), "At dose = 0.0, experiment = long, time = 0.0: At least 4"),
    ],
)
def test_bad_requests_are_named(cube, y, rows, message):
    with pytest.raises(InputError, match=message):
        information(cube, "a", y, rows=rows)


def test_snapshots_are_no_trajectory(tracked):
    with pytest.raises(InputError, match="snapshots of different cells"):
        information(tracked.drop(columns="cell"), "dose", "erk", rows=Rows(trajectory=True))


def test_a_design_whose_rows_are_not_independent_is_refused(cube):
    with pytest.raises(InputError, match="saltelli"):
        information(cube.assign_attrs(study='{"sweep": {"method": "saltelli"}}'), "a", "y")
