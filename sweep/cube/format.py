"""The stored format: zarr v3, laid out so that plain `xarray.open_zarr` reads it."""

import json
import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec

from sweep.cube.layout import INTERNAL, Layout, Variable
from sweep.cube.storage import Storage
from sweep.errors import InputError

FORMAT_VERSION = 1
ROOT = "zarr.json"
PRODUCT = "signal-sweep"
ATTACHMENTS = f"{INTERNAL}/attachments"

# Each column stored apart costs about 0.2 ms to write, which pays only for columns this long.
SHORTEST_SEPARATE_COLUMN = 16_384


def skeleton(
    layout: Layout, attributes: Mapping[str, Any], attachments: Mapping[str, bytes]
) -> dict[str, bytes]:
    """The files of a cube in which no block is done."""
    files: dict[str, Any] = {}
    marks = {"product": PRODUCT, "format_version": FORMAT_VERSION, "complete": False}
    # xarray takes the names under "coordinates" for coordinates, though they are not dimensions.
    labels = " ".join(name for name, labels in layout.coordinates.items() if name != labels.dimension)
    root = zarr.create_group(
        files, attributes={**marks, **attributes} | ({"coordinates": labels} if labels else {})
    )
    for name, variable in layout.variables.items():
        _create(root, name, variable)
    for name, coordinate in layout.coordinates.items():
        _store(root, name, coordinate.values, coordinate.dimension)
    for digest, content in attachments.items():
        _store(root, f"{ATTACHMENTS}/{digest}", np.frombuffer(content, np.uint8), digest)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")  # without it, every reader is warned
        zarr.consolidate_metadata(files)
    return {key: content.to_bytes() for key, content in files.items()}


def _create(root: zarr.Group, name: str, variable: Variable) -> None:
    file_shape = variable.file_shape
    column = variable.block + (1,) * (len(file_shape) - len(variable.block))
    sharded = math.prod(variable.block) >= SHORTEST_SEPARATE_COLUMN and column != file_shape
    root.create_array(
        name,
        shape=variable.shape,
        dtype=variable.dtype,
        chunks=column if sharded else file_shape,
        shards=file_shape if sharded else None,
        # Without a checksum, nearly every flipped bit reads back as a plausible number.
        compressors=[*([_compressor()] if variable.compressible else []), Crc32cCodec()],
        fill_value=np.nan if np.dtype(variable.dtype).kind == "f" else variable.fill,
        dimension_names=list(variable.dimensions),
        attributes={**variable.attributes} | ({"sparse": 1} if variable.sparse else {}),
    )


def _compressor() -> BloscCodec:
    return BloscCodec(cname="lz4", clevel=1, shuffle="shuffle")  # zstd would cost as much as simulating


def _store(root: zarr.Group, name: str, values: np.ndarray, dimension: str) -> None:
    root.create_array(
        name,
        shape=values.shape,
        dtype=str if values.dtype.kind in "OUT" else values.dtype,
        chunks=(min(max(1, len(values)), 2**26),),
        compressors=[_compressor(), Crc32cCodec()],
        dimension_names=[dimension],
        config={"write_empty_chunks": True},
    )[:] = values


def read_root(storage: Storage) -> dict[str, Any] | None:
    """The root's metadata, or None where there is no cube."""
    try:
        root = json.loads(storage.get(ROOT) or "{}")
        if root["attributes"]["product"] != PRODUCT:
            return None
        version = root["attributes"]["format_version"]
    except (ValueError, KeyError, TypeError):
        return None
    except OSError as error:
        raise InputError(f"Cannot read {storage.name}: {error.strerror or error}.") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{storage.name} has format {version}, which needs a newer signal-sweep.")
    return root


def write_root(storage: Storage, root: Mapping[str, Any]) -> None:
    storage.put(ROOT, [json.dumps(root, indent=2).encode()])
    storage.flush(ROOT)
