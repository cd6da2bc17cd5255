"""Replacing a file in one step, so that it is never seen, or left, half written."""

import errno
import os
import secrets
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole and on the disk."""
    target = Path(os.path.realpath(path))  # a link stays a link
    if target.exists() and not (target.is_file() or target.is_dir()):
        raise ValueError(f"cannot save to {os.fspath(path)!r}: it is not a regular file")
    draft = target.with_name(f".gp-{secrets.token_hex(8)}.tmp")
    try:
        old = _writable(target) if target.exists() else None
        # A private file's successor is private from the start, even where chmod is refused.
        mode = 0o666 if old is None else stat.S_IMODE(old.st_mode)
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
            if old is not None:
                _copy_access(target, old, draft)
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


def _writable(target: Path) -> os.stat_result:
    """The status of a file that may be written. Renaming over it would ask only its folder."""
    status = target.stat()
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), target)
    if not status.st_mode & 0o222:  # which the system would not hold against root
        raise PermissionError(errno.EACCES, "The file is write-protected", target)
    os.close(os.open(target, os.O_WRONLY))
    return status


def _copy_access(target: Path, old: os.stat_result, draft: Path) -> None:
    """As far as it is allowed: network drives refuse some steps, and only root changes owners."""
    if sys.platform != "win32":
        for owner, group in (-1, old.st_gid), (old.st_uid, -1):
            with suppress(OSError):
                os.chown(draft, owner, group)
    with suppress(OSError):
        shutil.copystat(target, draft)  # for its access control list
    mode = stat.S_IMODE(old.st_mode)
    if draft.stat().st_gid != old.st_gid:  # another group gets no more than everyone had
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with suppress(OSError):
        os.chmod(draft, mode)
