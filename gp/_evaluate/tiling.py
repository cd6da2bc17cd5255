"""Covering a matrix with tiles that stay in the processor's cache."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache

import numpy as np

from gp._backend.cpu import Backend
from gp._util.arrays import Array

Tile = tuple[slice, slice]

_LONG_ROW = 96


def tile_entries(backend: Backend, pairs: int, d: int, p: int) -> int:
    """A tile's temporaries, about one per parameter, take half as much memory as the matrix."""
    (least, most), temporaries = backend.tile_entries, 2 * p + 8
    room = backend.workspace_entries // (temporaries + d)
    return min(max(pairs // temporaries, least), most, room)


def tiling(n: int, m: int | None, entries: int, height: int) -> Iterator[Tile]:
    """Tiles that cover an (n, m) matrix or, if m is None, the upper triangle of an (n, n) one.

    Each strip of a triangle begins with a whole square on the diagonal, of at most ``height``.
    """
    end = n if m is None else m
    if m is not None:
        height = max(min(height // 2, n), entries // max(m, 1), 1)
    elif n > 3 * height:
        height //= 2  # less of each strip then lies below the diagonal
    elif n:
        height = math.ceil(n / math.ceil(n / height))
    width = max(entries // height, height if m is None else 1)
    for top in range(0, n, height):
        rows = slice(top, min(top + height, n))
        for left in range(top if m is None else 0, end, width):
            yield rows, slice(left, min(left + width, end))


def shares(height: int, width: int) -> Array:
    """For a tile that begins on the diagonal: 1 above that, ½ on it, and 0 below."""
    ramp = _ramp(1 << max(height, width).bit_length())
    return np.ndarray((height, width), float, ramp, 8 * (len(ramp) // 2), (-8, 8))


@lru_cache
def _ramp(half: int) -> Array:
    return np.repeat([0.0, 0.5, 1.0], [half, 1, half])


def long_rows(width: int) -> AbstractContextManager[None]:
    """Have NumPy broadcast along rows directly. Its buffers would double the cost of long ones."""
    return _unbuffered() if width > _LONG_ROW else nullcontext()


@contextmanager
def _unbuffered() -> Iterator[None]:
    with np.errstate():  # which restores the buffer size
        np.setbufsize(_LONG_ROW)
        yield
