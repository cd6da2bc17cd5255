"""The container: a versioned ``.npz`` of one JSON header and some arrays."""

import errno
import json
import os
import secrets
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

VERSION = 1

_HEADER = "gp_model"
_ZIP_START = b"PK\x03\x04"
_FOREIGN = "it is not a model saved by gp"


def write(path: str | os.PathLike[str], objects: list[Any], arrays: dict[str, Any]) -> None:
    header = json.dumps({"version": VERSION, "objects": objects}, allow_nan=False)
    members: dict[str, Any] = {_HEADER: np.array(header), **arrays}
    with _replacing(path) as file:
        np.savez(file, **members)


@contextmanager
def _replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole and on the disk."""
    target = Path(os.path.realpath(path))  # a link stays a link
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), os.fspath(path))
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot save to {os.fspath(path)!r}: it is not a regular file")
    draft = target.with_name(f".gp-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.filename:  # the draft's name would mean nothing to the user
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        if draft.exists():
            draft.unlink()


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
            names = [name for name in members.namelist() if name.startswith("array_")]
            return header["objects"], {n.removesuffix(".npy"): _array(members, n) for n in names}


def _array(members: zipfile.ZipFile, name: str) -> Any:
    # The checksum is tested only at an entry's end, and a damaged shape must not be believed.
    with members.open(name) as entry:
        while entry.read(2**20):
            pass
    with members.open(name) as entry:
        return np.lib.format.read_array(entry, allow_pickle=False)


@contextmanager
def as_damage(verdict: str = "it is damaged (corrupted or edited)") -> Iterator[None]:
    """Bad bytes and bad records fail in many ways, which all mean the same to the user."""
    try:
        yield
    except (MemoryError, ImportError):
        raise
    except Exception as error:
        raise ValueError(f"{verdict}. {type(error).__name__}: {error}") from error
