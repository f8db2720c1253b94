import subprocess
import sys

import pytest

from sweep import cache

SCRIPT = """
from sweep import cache
cache.WORTH_KEEPING = 0
from sweep.engine import Simulator
from sweep.expressions import symbol
from sweep.model import model_from_text
from sweep.study.experiments import Experiment
model = model_from_text("x' = 3; x = 1")
simulator = Simulator(model, observables={"x": symbol("x")}, experiments={"a": Experiment(times=[2])})
print(round(simulator.run([], [0])["a"].trajectories.item(), 9))
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SWEEP_CACHE", str(tmp_path / "kernels"))
    monkeypatch.setattr(cache, "WORTH_KEEPING", 0)
    return tmp_path / "kernels"


def test_eight_processes_may_race_on_an_empty_cache(folder):
    racers = [subprocess.Popen([sys.executable, "-c", SCRIPT], stdout=subprocess.PIPE) for _ in range(8)]
    assert [float(racer.communicate()[0]) for racer in racers] == [7] * 8
    assert len(list(folder.iterdir())) == 1


@pytest.mark.parametrize("damage", [lambda entry: entry[:-1], lambda entry: entry[:-1] + b"?", lambda _: b""])
def test_a_damaged_entry_is_built_again(folder, damage):
    assert cache.cached("key", lambda: b"first") == cache.cached("key", lambda: b"unused") == b"first"
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.cached("key", lambda: b"second") == b"second"


def test_a_cache_that_cannot_be_written_is_done_without(folder):
    folder.write_text("a file, which unlike a read-only folder stops root too")
    assert cache.cached("key", lambda: b"built") == b"built"


def test_the_oldest_entries_make_room(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_ENTRIES", 3)
    for key in "abcde":
        cache.cached(key, lambda: b"built")
    assert len(list(folder.iterdir())) == 3
