"""A cube as its job sees it: blocks are written, marked done, and read back."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray

from sweep.cube.format import ATTACHMENTS, ROOT, read_root, write_root
from sweep.cube.layout import Region, Tiling
from sweep.cube.storage import Address, Storage
from sweep.engine.outcome import Status
from sweep.errors import InputError


class StoredCube:
    def __init__(self, address: Address) -> None:
        self.storage = Storage(address)
        root = read_root(self.storage)
        if root is None:
            raise InputError(f"There is no cube at {self.storage.name}.")
        self.attributes: dict[str, Any] = root["attributes"]
        self.members: dict[str, Any] = root["consolidated_metadata"]["metadata"]
        self._arrays: dict[str, zarr.Array] = {}

    def array(self, name: str) -> zarr.Array:
        if name not in self._arrays:
            stored = zarr.open_array(self.storage.store, path=name, mode="r+", zarr_format=3)
            # By default a chunk that holds only the fill is not written, and so would look undone.
            self._arrays[name] = stored.with_config({"write_empty_chunks": True})
        return self._arrays[name]

    def read(self, name: str, region: Region = ()) -> NDArray[Any]:
        return np.asarray(self.array(name)[region])

    def attachments(self) -> dict[str, bytes]:
        names = (name for name in self.members if name.startswith(f"{ATTACHMENTS}/"))
        return {name.rpartition("/")[2]: self.read(name).tobytes() for name in names}

    def files(self, name: str) -> Tiling:
        """How a variable is cut into files."""
        array = self.array(name)
        return Tiling(array.shape, array.shards or array.chunks)

    def keys(self, name: str, region: Region) -> list[str]:
        """The files that hold a region, which must consist of whole files."""
        files = self.files(name)
        first, counts = [], []
        whole = (slice(None),) * (len(files.shape) - len(region))
        for part, size, step in zip(region + whole, files.shape, files.block, strict=True):
            start, stop, _ = part.indices(size)
            if start % step or (stop % step and stop != size):
                raise ValueError(f"{region} of {name} shares a file with another block")
            first.append(start // step)
            counts.append(math.ceil((stop - start) / step))
        return ["/".join([name, "c", *map(str, np.add(first, place))]) for place in np.ndindex(*counts)]

    def write(self, name: str, region: Region, values: NDArray[Any]) -> list[str]:
        """Write whole files, and return their keys."""
        keys = self.keys(name, region)
        self.array(name)[region] = values
        return keys

    def flush(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.storage.flush(key)

    def written(self, name: str) -> dict[int, float]:
        """When each existing file of a variable was written, by its number."""
        counts = self.files(name).counts
        times = {tuple(key.split("/")): time for key, time in self.storage.modified(f"{name}/c").items()}
        return {
            int(np.ravel_multi_index(tuple(map(int, place)), counts)): time
            for place, time in times.items()
            if all(map(str.isdigit, place))
        }

    def status_counts(self) -> dict[str, int]:
        """How many runs have each status that occurs."""
        if "status" not in self.members:
            return {}
        if self.attributes["complete"]:
            return json.loads(self.attributes["status_counts"])
        files, counts = self.files("status"), np.zeros(256, np.int64)
        rows = files.block[0] * max(1, 2**21 // (files.block[0] * math.prod(files.shape[1:])))
        for start in range(0, files.shape[0], rows):
            codes = self.read("status", (slice(start, start + rows),))
            unusual = codes[codes != Status.OK]
            counts += np.bincount(unusual, minlength=256)
            counts[Status.OK] += codes.size - unusual.size
        return {status.name.lower(): int(counts[status]) for status in Status if counts[status]}

    def check_still_there(self) -> dict[str, Any]:
        """The root's metadata now, unless the cube has been replaced or removed since it was opened."""
        root = read_root(self.storage)
        if root is None or root["attributes"]["run_id"] != self.attributes["run_id"]:
            raise InputError(f"{self.storage.name} was replaced or removed while this run was writing to it.")
        return root

    def set_attributes(self, changes: Mapping[str, Any]) -> None:
        # Not through zarr, which may drop the consolidated metadata when it sets an attribute.
        root = self.check_still_there()
        root["attributes"].update(changes)
        write_root(self.storage, root)
        self.attributes = root["attributes"]

    def finish(self) -> None:
        self.set_attributes({"status_counts": json.dumps(self.status_counts()), "complete": True})

    def erase(self) -> None:
        """Remove the cube's own files and nothing else."""
        # First, so that an interrupted removal leaves nothing that looks whole or can be resumed.
        self.set_attributes({"complete": False, "run_id": "", "study": "{}"})
        for name in self.storage.children():
            if name in self.members:
                self.storage.delete_tree(name)
        self.storage.delete(ROOT)
