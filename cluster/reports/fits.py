"""The report of an [inference] job."""

import xarray as xr

from cluster.reports.page import Findings, Section, Table, figures
from sweep.analysis.posterior import evidence_of, summary_of
from sweep.cube.storage import Address
from sweep.jobs.inference.conclusion import bayes_factors, cautions
from sweep.plots.inference import MOST_PARAMETERS, plot_posterior, plot_predictive


def findings(cube: xr.Dataset, _: Address) -> Findings:
    evidence, summary = evidence_of(cube).to_dataframe(), summary_of(cube).to_dataframe()
    found = Findings(f"A fit to {cube['observed_count'].values.sum():,.0f} values")
    models = evidence.index.tolist()
    found.answer += bayes_factors(models, *(evidence[name].values for name in evidence.columns[:2]))
    ranges = (
        f"{name} is {figures(row['median'])} ({figures(row['5%'])} to {figures(row['95%'])})"
        for name, row in summary.head(MOST_PARAMETERS).iterrows()
    )
    found.answer += [f"With 90% intervals, {'; '.join(ranges)}."] * (not summary.empty)
    for model in models:
        own = cube.sel(model=model) if "model" in cube.dims else cube
        names = ("run_log_evidence", "failed_share", "transform_error")
        found.cautions += cautions(model, {name: own[name].values for name in names})
    found.sections.append(Section("Predictions beside the data", [plot_predictive(cube)]))
    if not summary.empty:
        table = Table(["parameter", *summary.columns], list(summary.itertuples()))
        found.sections.append(Section("The posterior", [plot_posterior(cube), table]))
    headings = [name.replace("_", " ").replace("log ", "ln ") for name in evidence.columns]
    found.sections.append(Section("The evidence", [Table(["model", *headings], list(evidence.itertuples()))]))
    return found
