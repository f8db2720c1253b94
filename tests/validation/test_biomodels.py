"""A quick part of benchmarks/agreement.py."""

import pytest

from benchmarks.problems import biomodels
from sweep.errors import InputError


@pytest.mark.usefixtures("shared")
def test_every_model_is_read_or_refused_by_name():
    refusals = {}
    for problem in biomodels():
        try:
            assert problem.model.state_variables
        except InputError as refusal:
            refusals[int(problem.name.removeprefix("BIOMD"))] = str(refusal)
    causes = {25: "delay function", 137: "fast reaction", 589: "random", 593: "qual", 841: "delay function"}
    assert refusals.keys() == causes.keys()
    assert all(cause in refusals[number] for number, cause in causes.items())


@pytest.mark.usefixtures("shared")
def test_a_sample_agrees_with_libroadrunner():
    pytest.importorskip("roadrunner")
    from benchmarks.agreement import compare

    verdicts = {problem.name: compare(problem) for problem in biomodels()[::16]}
    assert {name: verdict for name, verdict in verdicts.items() if verdict[0] != "agrees"} == {}
