from itertools import count

import pytest

import cluster


@pytest.fixture
def run(tmp_path):
    """Run a job into a cube of its own."""
    numbers = count()
    return lambda job: cluster.run(job, tmp_path / f"{next(numbers)}.zarr", threads=1).load()


@pytest.fixture(scope="session")
def agrees():
    """Assert that a ranking is resolved, and within 4 standard errors of known values."""

    def check(cube, nats, error=0.0):
        for name, value in nats.items():
            found = cube.sel(experiment=name)
            assert found["resolved"] and 0 <= found["upper"] - found["lower"] <= 0.1
            assert found["standard_error"] < 0.2
            assert abs(found["information"] - value) < 4 * (found["standard_error"] ** 2 + error**2) ** 0.5

    return check
