import functools
import shutil
import tarfile
from pathlib import Path
from types import SimpleNamespace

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


@pytest.fixture
def command(capsys):
    """Run `sweep` in this process: command("info", cube) has `code`, `out` and `err`."""
    from cluster.cli import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return SimpleNamespace(code=ended.value.code, **capsys.readouterr()._asdict())

    return run


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs an NVIDIA GPU")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not shutil.which("nvidia-smi"):
        pytest.skip("needs an NVIDIA GPU")
