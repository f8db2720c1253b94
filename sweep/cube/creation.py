"""Making a cube, safely even if another process makes the same one at the same moment."""

import json
import uuid
from collections.abc import Callable, Mapping
from typing import Any

from sweep.cube.format import ROOT, read_root, skeleton
from sweep.cube.layout import Layout
from sweep.cube.storage import Address, Storage
from sweep.cube.stored import StoredCube
from sweep.errors import InputError


def find_cube(address: Address) -> StoredCube | None:
    """The cube at an address, or None if one can be made there. Anything else there is refused."""
    storage = Storage(address)
    is_file = storage.folder is not None and storage.folder.is_file()
    # Listed before the root is read: a cube that appears in between gets its root first.
    occupied = is_file or any(not name.endswith(".partial") for name in storage.children())
    if read_root(storage) is not None:
        return StoredCube(address)
    if occupied:
        raise InputError(
            f"{storage.name} exists and is not a cube, so it is left alone. Choose another name."
        )
    return None


def create_cube(
    address: Address,
    layout: Layout,
    attributes: Mapping[str, Any],
    attachments: Mapping[str, bytes],
    *,
    check_existing: Callable[[StoredCube], None],
    overwrite: bool = False,
) -> StoredCube:
    """Make a cube, or open the one that is there if `check_existing` does not raise."""
    existing = find_cube(address)
    own = {"run_id": uuid.uuid4().hex, "variables": json.dumps(list(layout.variables))}
    files = skeleton(layout, {**attributes, **own}, attachments)
    storage = Storage(address)
    try:
        if existing and overwrite:
            existing.erase()
        if overwrite or not existing:
            storage.put_if_absent(ROOT, files[ROOT])  # of two processes, one makes the cube and one joins it
        cube = StoredCube(address)
        check_existing(cube)
        if not cube.attributes["complete"]:
            _check_letter_case(storage, layout)
            for key in files.keys() - {ROOT}:  # also on resuming, in case the first attempt ended here
                storage.put(key, [files[key]])
    except OSError as error:
        raise InputError(f"Cannot write {storage.name}: {error.strerror or error}.") from None
    return cube


def _check_letter_case(storage: Storage, layout: Layout) -> None:
    """Each variable is a folder, and macOS and Windows take A and a for one folder."""
    seen: dict[str, str] = {}
    for name in [*layout.coordinates, *layout.variables]:
        other = seen.setdefault(name.casefold(), name)
        if other != name and storage.has(ROOT.upper()):
            raise InputError(
                f"This file system cannot tell {other!r} from {name!r}. "
                "Rename one under [observables], and run with --overwrite."
            )
