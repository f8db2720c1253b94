import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import pytest

import cluster
import sweep
from sweep.cube import StoredCube

ODD = "<script>$x_$</script>"
STUDY = f"""
model = "m.ant"
[parameters]
k = {{ dist = "uniform", low = 0, high = 1.25 }}
idle = {{ dist = "loguniform", fold = 3 }}
dose = {{ grid = [0.5, 1] }}
[features]
peak = {{ of = "x", stat = "max" }}
[experiments.{json.dumps(ODD)}]
times = [0, 0.5, 1]
[sweep]
samples = 200
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """x = 1 / (1 - k dose t), which blows up where k dose > 1."""
    folder = tmp_path_factory.mktemp("asked")
    (folder / "m.ant").write_text("x' = k*dose*x^2; x = 1; k = 1; dose = 1; idle = 1 # </pre><script>")
    (folder / "m.toml").write_text(STUDY)
    with pytest.warns(sweep.cube.FailedRunsWarning):
        cluster.run(folder / "m.toml")
    return folder


@pytest.fixture(autouse=True)
def _in_the_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.text += text


def test_hits_are_printed_with_the_failures(command):
    result = command("query", "m.zarr", "--where", "at(x, 1) > 2", "--where", "dose == 1")
    assert len(result.out.splitlines()) == 21 and result.out.split()[:4] == [
        "sample",
        "dose",
        "experiment",
        "k",
    ]
    assert "80 of 400 runs are hits. 40 cannot be judged" in result.err
    assert "40 of 400 runs failed" in result.err and "with k > 1" in result.err


def test_reductions_as_json(command):
    def ask(*options):
        return json.loads(command("query", "m.zarr", "--json", *options).out)

    assert ask("--where", "k < 0.25", "--count") == {"hits": 80, "runs": 400, "undecided": 0, "failed": 40}
    assert [row["hits"] for row in ask("--where", "failed", "--count", "--by", "dose")["rows"]] == [0, 40]
    rows = ask("--quantiles", "k,x", "--levels", "0.5", "--select", "dose=0.5")["rows"]
    assert [(row["of"], row["time"]) for row in rows] == [("k", None), ("x", 0), ("x", 0.5), ("x", 1)]
    assert rows[-1]["50%"] == pytest.approx(1 / (1 - 0.3125), rel=0.01)
    assert ask("--derive", "r=1 - 1/peak", "--mean", "r / (k * dose)")["rows"][0]["mean"] == pytest.approx(
        1, rel=1e-3
    )
    assert [row["count"] for row in ask("--histogram", "dose", "--bins", 2)["rows"]] == [200, 200]
    assert ask("--bottom", "peak", "-n", 1)["rows"][0]["k"] < 1.25 / 200
    assert len(ask("--where", "k < 0.25")["rows"]) == 80


@pytest.mark.parametrize("where", ["k > 0", "k < 0"])
def test_json_rows_are_strict_and_exact_across_batches(command, monkeypatch, where):
    monkeypatch.setattr("cluster.cli.output._CELLS_AT_A_TIME", 60)
    steep = "peak * 1e308"
    printed = command("query", "m.zarr", "--where", where, "--columns", steep, "--json").out
    found = json.loads(printed, parse_constant=pytest.fail)
    with pytest.warns(sweep.cube.FailedRunsWarning):
        table = sweep.query("m.zarr", where).plain_table(steep)
    assert found["hits"] == len(found["rows"]) == len(table["k"])
    for name, values in table.items():
        expected = ["inf" if x == float("inf") else x if x == x else None for x in values.tolist()]
        assert [row[name] for row in found["rows"]] == expected
    assert not found["rows"] or {"inf", None} < {row[steep] for row in found["rows"]}


def test_workers_give_the_same_table(command):
    question = ["query", "m.zarr", "--where", "peak > 2", "--quantiles", "x", "--by", "dose"]
    assert (
        command(*question, "-o", "here.parquet").code
        == command(*question, "-o", "there.parquet", "--workers", 1).code
        == 0
    )
    pd.testing.assert_frame_equal(pd.read_parquet("here.parquet"), pd.read_parquet("there.parquet"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--count", "--mean", "k"], "one thing at a time"),
        (["--by", "dose"], "--by needs"),
        (["--count", "--by", "k"], "'k' is not one of dose, experiment"),
        (["--quantiles", "k", "--levels", "50"], "from 0 to 1"),
        (["--histogram", "x"], "write at(x, TIME)"),
        (["--derive", "k"], "NAME=FORMULA"),
        (["-o", "m.toml"], "not as m.toml"),
        (["-o", "nowhere/hits.csv"], "Cannot write"),
    ],
)
def test_bad_options_get_one_message(command, options, message):
    result = command("query", "m.zarr", *options)
    assert (result.code, result.out) == (2, "") and message in result.err


def test_sensitivity_says_where_runs_failed(command):
    result = command("analyze", "sensitivity", "m.zarr", "--of", "peak,x", "--plot", "s.png", "-o", "s.csv")
    assert "40 of 400 points have a failed run" in result.err and "with k > 1" in result.err
    assert "from 160 samples; 40 more lack a value" in result.out and Path("s.png").stat().st_size
    rows = json.loads(command("analyze", "sensitivity", "m.zarr", "--select", "dose=0.5", "--json").out)[
        "rows"
    ]
    assert {row["parameter"]: round(row["first"], 1) for row in rows} == {"k": 1, "idle": 0}
    assert set(pd.read_csv("s.csv")["of"]) == {"peak", "x"}


def test_a_report_answers_first_and_holds_only_its_own_markup(command):
    assert Path(command("report", "m.zarr").out.strip()) == Path("m.html").absolute()
    page = Page("m.html")
    assert "script" not in page.tags and len(page.links) == page.tags.count("img") == 6
    assert all(link.startswith("data:image/svg+xml") for link in page.links)
    in_order = [f"In {ODD} at dose = 1, peak has a median of", "depends most on k", "40 of 400 runs failed"]
    in_order += ["Time courses", "Response to dose", "Failures", "Provenance", "</pre><script>"]
    assert re.search(".*".join(map(re.escape, in_order)), page.text, re.DOTALL)
    refused = command("report", "m.zarr", "-o", "m.toml")
    assert refused.code == 2 and Path("m.toml").read_text() == STUDY


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (("samples = 200", ""), "one set of parameters"),
        (("low = 0, high = 1.25", "low = 3, high = 4"), "400 of 400 runs failed"),
        (("samples = 200", 'samples = 9\nmethod = "morris"\nkeep = []'), "Morris's screening"),
    ],
)
def test_reports_of_unusual_sweeps(command, change, words):
    Path("other.toml").write_text(STUDY.replace(*change))
    assert command("run", "other.toml", "--overwrite").code == command("report", "other.zarr").code == 0
    assert words in Page("other.html").text


def test_a_report_of_an_unfinished_sweep_says_so(command):
    command("query", "m.zarr", "--where", "k < 0", "--where", "k > 0", "-o", "none.zarr")
    assert not Path("none.zarr").exists()
    Path("long.toml").write_text(
        STUDY.replace("200", "6000").replace("1.25", "0.5").replace("samples", "keep = []\nsamples")
    )
    command("run", "long.toml")
    stored = StoredCube("long.zarr")
    stored.set_attributes({"complete": False})
    for key in ("status/c/0/0/0", "parameters/c/0/0", "peak/c/0/0/0"):
        stored.storage.delete(key)
    assert command("report", "long.zarr").code == 2
    assert command("report", "long.zarr", "--partial").code == 0
    assert "not yet a fair sample" in Page("long.html").text and "depends most on k" in Page("long.html").text


OBSERVED = """
model = "decay.ant"
[parameters]
k = { dist = "loguniform", fold = 2 }
g = { dist = "loguniform", fold = 2 }
[observables]
x = { formula = "x", noise = { sd = 0.1 } }
[experiments.late]
times = [50]
[experiments.early]
times = [0.5, 1, 2, 4]
"""
JOBS = {
    "search": (
        'template = "early"\ninput = "u"\npulses = 1\nlevel = 2\n'
        'width = { dist = "uniform", low = 0.2, high = 2 }\n'
        "candidates = 20\nchoose = 2\nchecks = 4",
        "takes the identifiable parameters from 0 to 2 of 2",
    ),
    "inference": (
        'particles = 100\nruns = 2\n[experiments.seen]\ndata = "seen.csv"',
        "2 of 2 data points lie within",
    ),
    "information": ("samples = 200", "early is expected to teach most"),
}


@pytest.mark.parametrize("job", JOBS)
def test_reports_of_other_jobs(command, job):
    table, words = JOBS[job]
    Path("seen.csv").write_text("observable,time,value\nx,1,0.63\nx,4,0.98")
    Path("decay.ant").write_text("x' = k*u - g*x; x = 0; k = 1; g = 1; u = 1")
    Path(f"{job}.toml").write_text(f"{OBSERVED}[{job}]\n{table}")
    assert (ran := command("run", f"{job}.toml")).code == 0, ran.err
    assert command("report", f"{job}.zarr").code == 0
    assert words in Page(f"{job}.html").text and Page(f"{job}.html").links


@pytest.mark.parametrize(("rate", "last"), [(1e-4, 1e5), (30, 1)])
def test_a_starter_study_spans_the_models_own_time_scale(command, tmp_path, rate, last):
    (tmp_path / "d.ant").write_text(
        f"still' = 0; x' = -k*x; clock' = 1; x = 1; still = 1; clock = 0; k = {rate}"
    )
    command("init", tmp_path / "d.ant", "-o", tmp_path / "d.toml")
    study = cluster.read_study(tmp_path / "d.toml").study
    assert study.experiments["baseline"].output_times[-1] == last and list(study.features) == ["x_max"]


def test_what_a_user_does_with_the_starter_study(command):
    Path("gene.ant").write_text(
        "-> m; k1; m -> ; g*m; -> p; k2*m; p -> ; d*p; k1 = 2; g = 0.2; k2 = 1; d = 0.05; m = 0; p = 0"
    )
    for line in (
        ["init", "gene.ant"],
        ["run", "gene.toml"],
        ["query", "gene.zarr", "--where", "k1 > 1e-9 and at(p, 90) > 200", "-o", "hits.csv"],
        ["analyze", "identifiability", "gene.zarr"],
        ["report", "gene.zarr"],
    ):
        assert (result := command(*line)).code == 0, result.err
    assert len(pd.read_csv("hits.csv")) == (sweep.open_cube("gene.zarr")["p"].sel(time=90) > 200).sum()
    assert "pin down a median of" in Page("gene.html").text
