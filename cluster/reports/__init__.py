"""One self-contained HTML page for a cube of any job."""

import warnings
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name

from cluster.reports.page import GENERATOR, Findings, render
from cluster.reports.provenance import provenance
from sweep.cube import FailedRunsWarning, open_cube
from sweep.cube.storage import Address, Storage
from sweep.errors import InputError

# For each job, the function from a cube and its address to its findings.
_REPORTERS = {
    "sweep": "cluster.reports.sweeps:findings",
    "search": "cluster.reports.searches:findings",
    "information": "cluster.reports.rankings:findings",
    "inference": "cluster.reports.fits:findings",
}


def report(
    cube: Address,
    output: str | PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    partial: bool = False,
) -> Path:
    """Write the page, by default beside the cube. Without `overwrite`, it replaces only an earlier report."""
    dataset, storage = open_cube(cube, partial), Storage(cube)
    job = dataset.attrs["job"]
    if not dataset.attrs["complete"] and job != "sweep":
        raise InputError(f"A [{job}] has no answer until it is complete. See `sweep status {storage.name}`.")
    name = Path(storage.address).name
    path = (
        Path(output)
        if output
        else Path(storage.name if storage.folder else name)
        .expanduser()
        .absolute()
        .with_name(f"{name.removesuffix('.zarr')}.html")
    )
    try:
        if not overwrite and path.exists() and not _is_a_report(path):
            raise InputError(f"{path} exists and is not a report. Name another file, or use --overwrite.")
        with warnings.catch_warnings(action="ignore", category=FailedRunsWarning):
            found = resolve_name(_REPORTERS[job])(dataset, cube) if job in _REPORTERS else Findings()
        path.write_text(render(name, found, provenance(dataset)), encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return path


def _is_a_report(path: Path) -> bool:
    with path.open("rb") as file:
        return f'content="{GENERATOR}"'.encode() in file.read(1000)
