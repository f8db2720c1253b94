"""The experiments that an [information] job ranked, as a PEtab problem or a schedule for the bench."""

from collections.abc import Sequence
from pathlib import Path

from cluster import petab
from cluster.files import write_files
from cluster.records import restore_job
from designs.schedules import schedule
from sweep.analysis.query.tables import as_text_in_spreadsheets
from sweep.cube import StoredCube, open_cube
from sweep.cube.storage import Address
from sweep.errors import InputError, suggestion
from sweep.study.experiments import Experiment
from sweep.study.study import Study


def export_ranked(
    cube: Address, path: Path, names: Sequence[str] = (), *, overwrite: bool = False, trust_code: bool = False
) -> list[Path]:
    """Write the named candidates, or else those that no other beats, for the cost if they have costs."""
    if path.suffix.lower() not in (".csv", *petab.SUFFIXES):
        raise InputError(f"A ranking is exported as PEtab (.yaml) or a schedule (.csv), not {path.name}.")
    ranking = open_cube(cube)
    ranks = ranking.get("rank_per_cost", ranking["rank"]).to_series()
    for name in names:
        if name not in ranks:
            hint = suggestion(name, ranks.index) or f" It ranks {', '.join(ranks.index)}."
            raise InputError(f"{cube} does not rank an experiment {name!r}.{hint}")
    study = restore_job(StoredCube(cube), trust_code=trust_code).study
    chosen = {
        name: study.experiments[name].replace(measure=study.measured(name))
        for name in names or ranks.index[ranks == ranks.min()]
    }
    if path.suffix.lower() == ".csv":
        table = schedule(chosen, study.space.nominal).map(as_text_in_spreadsheets)
        files = {path: table.to_csv(index=False, lineterminator="\n").encode()}
    else:
        petab.require_library()
        from cluster.petab.exporting import petab_files

        files = petab_files(_narrowed(study, chosen), path)
    return write_files(files, overwrite, "Name another file, or replace it with --overwrite.")


def _narrowed(study: Study, chosen: dict[str, Experiment]) -> Study:
    """The done and chosen alone. Patterns are spelt out: without the others' inputs they match more."""
    if study.models or study.prior:
        raise InputError("PEtab has no form for competing [models] or for a joint `prior`.")
    space, done = study.space, {name: one for name, one in study.experiments.items() if one.done}
    narrowed = study.replace(experiments=done | chosen)
    unused = set(narrowed.unused(space.names))
    parameters = {
        name: space.priors.get(name, space.nominal[name]) for name in space.names if name not in unused
    }
    return narrowed.replace(
        parameters=parameters, unknown=[name for name in space.priors if name in parameters]
    )
