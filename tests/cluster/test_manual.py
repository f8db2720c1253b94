"""The examples in the manual run as they are written."""

import re
import shlex
from pathlib import Path

import pytest

import cluster
import sweep
from cluster.bundled import copy_example

DOCS = Path(__file__).resolve().parents[2] / "docs"


def examples(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"))


@pytest.fixture(autouse=True)
def _beside_the_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    copy_example("mek-erk", tmp_path)


def test_the_study_file_page():
    Path("study.toml").write_text(examples("study-file.md", "toml")[0])
    cube = cluster.run("study.toml")
    assert cube["peak"].dims == ("sample", "dose", "experiment") and cube["peak"].notnull().all()


@pytest.mark.parametrize(("page", "files"), [("cells.md", "gene-expression"), ("inference.md", "hes1-fit")])
def test_the_pages_on_noise_and_fits(page, files):
    copy_example(files, Path())
    Path("study.toml").write_text(examples(page, "toml")[0])
    assert (cluster.run("study.toml")["status"] == sweep.Status.OK).all()


def test_the_python_page():
    exec("\n".join(examples("python.md", "python")), {})
    assert cluster.status("k1.zarr").complete


def test_the_python_models_page():
    Path("model.py").write_text(examples("python-models.md", "python")[0])
    result = sweep.simulate("model.py:birth_death", [50], {"birth": [20] * 400})
    assert result["molecules"].mean() == pytest.approx(20, abs=1)


def test_the_pages_on_asking_a_cube(command):
    Path("mek-erk.toml").write_text(Path("mek-erk.toml").read_text().replace("100_000", "300"))
    Path("sobol.toml").write_text(examples("sensitivity.md", "toml")[0].replace("1024", "16"))
    Path("again.toml").write_text(examples("queries.md", "toml")[0])
    cluster.run("mek-erk.toml"), cluster.run("sobol.toml")
    for page in ("queries.md", "sensitivity.md", "reports.md"):
        for line in "".join(examples(page, "sh")).splitlines():
            assert command(*shlex.split(line)[1:]).code == 0, line
        exec("\n".join(examples(page, "python")), {})
    assert cluster.run("again.toml")["ppERK"].sel(time=[6, 8]).max("time").min() > 900
