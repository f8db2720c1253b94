"""Reading chosen rows and columns of an array: the inverse of `encoding`.

Only the chunks that hold them are fetched, on the caller's thread. zarr gives the same values, but does much
of its work on one thread for the whole process.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from operator import floordiv, mod
from typing import Any, Literal, TypeAlias

import google_crc32c
import numpy as np
from numcodecs import blosc
from numpy.typing import NDArray

from sweep.cube.storage import Storage
from sweep.errors import InputError

Positions: TypeAlias = range | NDArray[np.intp]  # along one axis, in ascending order


def take(
    storage: Storage,
    name: str,
    metadata: Mapping[str, Any],
    axes: Sequence[Positions],
    *,
    order: Literal["C", "F"],
    may_be_unwritten: bool,
) -> NDArray[Any]:
    """Every combination of the positions."""
    file_shape = metadata["chunk_grid"]["configuration"]["chunk_shape"]
    first = metadata["codecs"][0]
    is_shard = first["name"] == "sharding_indexed"
    shape = first["configuration"]["chunk_shape"] if is_shard else file_shape
    codecs = first["configuration"]["codecs"] if is_shard else metadata["codecs"]
    dtype = np.dtype(metadata["data_type"]).newbyteorder("<")
    per_file = np.floor_divide(file_shape, shape).tolist()
    values = np.empty([len(axis) for axis in axes], dtype, order=order)
    indexes: dict[str, NDArray[np.uint64] | None] = {}

    def fetch(key: str, place: tuple[int, ...]) -> bytes | None:
        if not is_shard:
            return storage.get(key)
        if key not in indexes:
            index = storage.get_part(key, None, 16 * int(np.prod(per_file)) + 4)
            indexes[key] = None if index is None else np.frombuffer(checked(index, key), "<u8")
        if (entries := indexes[key]) is None:
            return None
        return storage.get_part(key, *entries.reshape(*per_file, 2)[place].tolist())

    def checked(content: bytes, key: str) -> NDArray[np.uint8]:
        body = np.frombuffer(content, np.uint8)[:-4]
        if google_crc32c.value(body).to_bytes(4, "little") != content[-4:]:
            raise InputError(f"{key} of {storage.name} is damaged. See `sweep verify {storage.name}`.")
        return body

    for parts in product(*map(_by_chunk, axes, shape)):
        chunks, targets, sources = (tuple(part[i] for part in parts) for i in range(3))
        key = "/".join([name, "c", *map(str, map(floordiv, chunks, per_file))])
        content = fetch(key, tuple(map(mod, chunks, per_file)))
        if not content:
            if not may_be_unwritten:
                raise InputError(
                    f"{storage.name} has lost {key}. Copy it again, or run its study with --overwrite."
                )
            values[targets] = float(metadata["fill_value"])
            continue
        body: Any = checked(content, key)
        if any(codec["name"] == "blosc" for codec in codecs):
            body = blosc.decompress(body)
        chunk = np.frombuffer(body, dtype).reshape(shape)
        for axis, source in enumerate(sources):
            chunk = chunk[(slice(None),) * axis + (source,)]
        values[targets] = chunk
    return values


def _by_chunk(positions: Positions, size: int) -> Iterator[tuple[int, slice, slice | NDArray[np.intp]]]:
    """Each chunk along an axis that holds some positions, which these are, and where they lie in it."""
    start = 0
    while start < len(positions):
        chunk, offset = divmod(int(positions[start]), size)
        if isinstance(positions, range):
            stop = min(len(positions), start + size - offset)
            yield chunk, slice(start, stop), slice(offset, offset + stop - start)
        else:
            stop = int(np.searchsorted(positions, (chunk + 1) * size))
            yield chunk, slice(start, stop), positions[start:stop] - chunk * size
        start = stop
