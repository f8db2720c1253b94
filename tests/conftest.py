import functools
import tarfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of published models and test suites, which lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the published models and test suites in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def suite(shared, tmp_path_factory):
    """A function from a suite's name, such as "sbml-semantic", to the folder it is unpacked into."""

    @functools.cache
    def unpacked(name):
        folder = tmp_path_factory.mktemp(name)
        with tarfile.open(shared / "suites" / f"{name}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
        return folder

    return unpacked
