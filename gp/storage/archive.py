"""The container: a versioned ``.npz`` of one JSON header and some arrays."""

import json
import math
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.lib import format as npy

from gp._backend.cpu import CPU
from gp.storage.limits import TooLarge
from gp.storage.replacing import replacing

VERSION = 2

_HEADER = "gp_model"
_ZIP_START = b"PK\x03\x04"
_FOREIGN = "it is not a model saved by gp"

# Saving compresses nothing, but another program may have.
_MOST_GROWTH, _SPARE_BYTES = 4, 2**24


def write(path: str | os.PathLike[str], objects: list[Any], arrays: dict[str, Any]) -> None:
    header = json.dumps({"version": VERSION, "objects": objects}, allow_nan=False)
    members: dict[str, Any] = {_HEADER: np.array(header), **arrays}
    with replacing(path) as file:
        np.savez(file, **members)


def read(path: str | os.PathLike[str]) -> tuple[Any, dict[str, Any]]:
    """The header's objects, and the arrays by name."""
    with open(os.fspath(path), "rb") as file:
        start = file.read(len(_ZIP_START))
        if not start:
            raise ValueError("it is empty, so it was truncated or never written")
        if not _ZIP_START.startswith(start):
            raise ValueError(f"{_FOREIGN}, or its start is damaged: it is not an .npz archive")
        with as_damage("it is truncated or damaged"):
            members = zipfile.ZipFile(file)
        if f"{_HEADER}.npy" not in members.namelist():
            with as_damage():
                for name in members.namelist():  # opening compares the index with the entry
                    members.open(name).close()
            raise ValueError(f"{_FOREIGN}: the archive has no {_HEADER!r} entry")
        _check_size(members, os.fstat(file.fileno()).st_size)
        with as_damage():
            header = json.loads(_array(members, f"{_HEADER}.npy").item())
            version = header["version"]
            if type(version) is not int or version < 1:
                raise ValueError(f"its format version is {version!r}")
        if version > VERSION:
            raise ValueError(
                f"it has format version {version}, which is newer than this gp can read "
                f"(up to {VERSION}). Upgrade gp"
            )
        with as_damage():
            names = {name for name in members.namelist() if name.startswith("array_")}
            return header["objects"], {n.removesuffix(".npy"): _array(members, n) for n in names}


def _check_size(members: zipfile.ZipFile, size: int) -> None:
    entries = members.infolist()
    unpacked = sum(entry.file_size for entry in entries)
    if unpacked > _MOST_GROWTH * size + _SPARE_BYTES:
        raise TooLarge(
            f"it is damaged, or compressed too far: its {size:,} bytes would unpack to "
            f"{unpacked:,}. If you trust it, store its entries without compression"
        )
    # zipfile unpacks the other methods whole, whatever size an entry states.
    if {entry.compress_type for entry in entries} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ValueError("it is damaged, or compressed by a method other than deflate")
    CPU.require(unpacked // 4, "Loading this model", "It holds its data twice for a moment.")


def _array(members: zipfile.ZipFile, name: str) -> Any:
    with members.open(name) as entry:
        # NumPy would allocate whatever shape a damaged header states.
        if npy.read_magic(entry) == (1, 0):
            shape, _, dtype = npy.read_array_header_1_0(entry)
        else:
            shape, _, dtype = npy.read_array_header_2_0(entry)
        size = members.getinfo(name).file_size
        if min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize > size:
            raise ValueError(f"{name} has {size:,} bytes, which cannot hold the shape {shape}")
        entry.seek(0)
        array = npy.read_array(entry, allow_pickle=False)
        entry.read()  # the checksum is tested only at an entry's end
    return array


@contextmanager
def as_damage(verdict: str = "it is damaged (corrupted or edited)") -> Iterator[None]:
    """Bad bytes and bad records fail in many ways, which all mean the same to the user."""
    try:
        yield
    except (MemoryError, ImportError, TooLarge):
        raise
    except Exception as error:
        raise ValueError(f"{verdict}. {type(error).__name__}: {error}") from error
