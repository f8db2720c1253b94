"""Where a cube lies: a folder, or a prefix in an S3 bucket."""

import os
import uuid
from collections.abc import AsyncIterator, Iterable
from pathlib import Path
from typing import Any, TypeAlias

from zarr.abc.store import RangeByteRequest, Store, SuffixByteRequest
from zarr.core.buffer import Buffer, default_buffer_prototype
from zarr.core.sync import sync
from zarr.storage import FsspecStore, LocalStore

from sweep.errors import InputError

Address: TypeAlias = str | os.PathLike[str]


class Storage:
    """The files of one cube. Each is replaced whole or not at all."""

    def __init__(self, address: Address) -> None:
        self.name = os.fspath(address)  # as the user wrote it
        self.folder: Path | None = None
        self.store: Store
        if "://" in self.name:
            self.address = self.name.rstrip("/")
            self.store = _bucket(self.address)
        else:
            self.folder = Path(address).expanduser().absolute()
            self.address = str(self.folder)  # the same from any working directory
            self.store = LocalStore(self.folder)

    def get(self, key: str) -> bytes | None:
        if self.folder:  # opening a LocalStore would make its folder
            try:
                return (self.folder / key).read_bytes()
            except (FileNotFoundError, NotADirectoryError):
                return None
        found = sync(self.store.get(key, default_buffer_prototype()))
        return None if found is None else found.to_bytes()

    def get_part(self, key: str, start: int | None, length: int) -> bytes | None:
        """So many bytes of a file; with no start, its last."""
        if self.folder:
            try:
                with (self.folder / key).open("rb", buffering=0) as file:
                    file.seek(max(0, file.seek(0, os.SEEK_END) - length) if start is None else start)
                    return file.read(length) or None
            except FileNotFoundError:
                return None
        part = SuffixByteRequest(length) if start is None else RangeByteRequest(start, start + length)
        found = sync(self.store.get(key, default_buffer_prototype(), part))
        return None if found is None else found.to_bytes()

    def put(self, key: str, parts: Iterable[Any]) -> None:
        """Write a file from its parts, each of which is bytes or an array of them."""
        if not self.folder:
            return sync(self.store.set(key, _buffer(b"".join(parts))))
        path = self.folder / key
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_name(f"{path.name}.{uuid.uuid4().hex}.partial")
        try:
            with unfinished.open("wb") as file:
                file.writelines(parts)
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)
        return None

    def put_if_absent(self, key: str, content: bytes) -> None:
        sync(self.store.set_if_not_exists(key, _buffer(content)))

    def flush(self, key: str) -> None:
        """Return once a file would survive a loss of power."""
        if self.folder:
            with (self.folder / key).open("r+b") as file:
                os.fsync(file.fileno())
                if hasattr(os, "posix_fadvise"):
                    # Reusing these pages of the file cache for the next block halves the cost of storing.
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def has(self, key: str) -> bool:
        """Whether a file is there and not empty. An empty one is what a loss of power can leave."""
        try:
            return ((self.folder / key).stat().st_size if self.folder else sync(self.store.getsize(key))) > 0
        except FileNotFoundError:
            return False

    def children(self) -> list[str]:
        async def collect(names: AsyncIterator[str]) -> list[str]:
            return [name async for name in names]

        return sync(collect(self.store.list_dir("")))

    def modified(self, prefix: str) -> dict[str, float]:
        """When each finished, non-empty file under a prefix was written, by its key below the prefix."""
        if isinstance(self.store, FsspecStore):
            top = f"{self.store.path}/{prefix}"
            files = sync(self.store.fs._find(top, detail=True))
            return {
                path[len(top) + 1 :]: file["LastModified"].timestamp()
                for path, file in files.items()
                if file["size"]
            }
        root = Path(self.address, prefix)
        paths = (Path(folder, name) for folder, _, names in os.walk(root) for name in names)
        found = {
            path.relative_to(root).as_posix(): path.stat() for path in paths if path.suffix != ".partial"
        }
        return {key: file.st_mtime for key, file in found.items() if file.st_size}

    def delete(self, key: str) -> None:
        sync(self.store.delete(key))

    def delete_tree(self, prefix: str) -> None:
        sync(self.store.delete_dir(prefix))


def _buffer(content: bytes) -> Buffer:
    return default_buffer_prototype().buffer.from_bytes(content)


def _bucket(address: str) -> Store:
    if "@" in address.split("/")[2] or "?" in address:
        raise InputError(
            "A cube's address may not hold credentials. Set them in the AWS_* variables instead."
        )
    if not address.startswith("s3://"):
        raise InputError(f"A cube is a folder or s3://BUCKET/NAME, not {address}.")
    try:
        # Other processes add files all the time, so no listing may be remembered.
        return FsspecStore.from_url(address, storage_options={"use_listings_cache": False})
    except ImportError:
        raise InputError("S3 needs the s3 extra of signal-sweep: pip install s3fs.") from None
