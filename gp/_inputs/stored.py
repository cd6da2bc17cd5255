"""Dask arrays and memory maps that stay where they are, and are checked in one pass together."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from gp._backend.rows import SCAN_ROWS, is_dask, over_rows, with_known_chunks
from gp._inputs import units
from gp._inputs.cells import as_array, check_distinct, convert_column, large_integers, merged_pair
from gp._inputs.points import Converted, check_shape, plain_layout, read
from gp._util.arrays import Array, read_only

_KEPT_INTEGERS = 2**12  # of a column's distinct large ones, to compare between blocks
_IN_ONE_PIECE = (
    "Convert all the columns of a data frame at once, so that their rows stay paired: table = "
    "frame[columns].to_dask_array(lengths=True). Then pass slices, such as table[:, :-1] and "
    "table[:, -1]"
)


class _Scan(NamedTuple):
    """What was found in some rows of one array."""

    n_rows: int
    bad: tuple[int, Any] | None  # the first bad row's number, and a block of that row alone
    large: list[Any]  # per column: integers that float64 may round


def can_stay(values: Any) -> bool:
    # The copy of a memory map keeps the class, but has no file.
    mapped = isinstance(values, np.memmap) and bool(values.filename)
    return is_dask(values) or (mapped and values.dtype.kind in "biuf" and values.ndim > 0)


def read_stored(given: Mapping[str, Any]) -> dict[str, Converted]:
    """Check arrays by their arguments' names, of which "yerr" must not be negative either."""
    for name, values in given.items():
        if not hasattr(values, "dtype") or not hasattr(values, "reshape"):
            raise ValueError(f"{name} must be a Dask array. {_IN_ONE_PIECE}")
        check_shape(values.shape, name)
        if values.dtype.kind not in "biufmM" or not values.ndim:
            raise ValueError(f"{name} must hold rows of real numbers or dates, but is {values!r}")
    arrays = dict(zip(given, with_known_chunks(list(given.values())), strict=True))
    # Unequal lengths are an error too, but one that the model words.
    for n in dict.fromkeys(map(len, arrays.values())):
        _check({name: array for name, array in arrays.items() if len(array) == n})
    return {name: _converted(array) for name, array in arrays.items()}


def check_paired(given: Mapping[str, Any]) -> None:
    """Refuse a Dask array that is read apart from the others, if its order is seen to change.

    Columns of one data frame are read apart once each has been converted on its own.
    """
    lazy = {n: v for n, v in given.items() if is_dask(v) and hasattr(type(v), "ndim") and v.ndim}
    if len(lazy) < 2:
        return
    layers = {
        name: set(each.dask.layers if hasattr(type(each), "blocks") else ())
        for name, each in lazy.items()
    }
    for name, array in lazy.items():
        apart = [other for other in lazy if other != name and not layers[name] & layers[other]]
        if apart and layers[name] and array.dtype.kind in "biufmM":
            first, second = (_convert_chunk(array.blocks[0].compute()) for _ in range(2))
            rounding = 1e-9 * abs(first[np.isfinite(first)]).max(initial=0)
            if first.shape != second.shape or not np.allclose(first, second, 0, rounding, True):
                raise ValueError(
                    f"{name} is read apart from {apart[0]}, and its rows change from one reading "
                    f"to the next. {_IN_ONE_PIECE}"
                )


def check_not_negative(values: Array, name: str, first_row: int = 0) -> None:
    for row in np.flatnonzero(values < 0)[:1]:
        raise ValueError(
            f"{name} must not be negative, but row {first_row + row} is {float(values.flat[row])}"
        )


def _check(arrays: Mapping[str, Any]) -> None:
    search = partial(_search, list(arrays))
    found = over_rows(search, _join, list(arrays.values()), SCAN_ROWS, as_floats=False)
    for name, (_, bad, large) in zip(arrays, found, strict=True):
        if bad is not None:
            check_not_negative(read(bad[1], name, first_row=bad[0]).array, name, bad[0])
        for column in large:
            check_distinct(column, column.astype(float), name)


def _search(names: Sequence[str], *blocks: Any) -> list[_Scan]:
    return list(map(_scan, names, blocks))


def _scan(name: str, chunk: Any) -> _Scan:
    block, unit = as_array(chunk, name)
    if units.physical(unit.name):
        raise ValueError(f"{name} has the unit {unit.name} in its chunks: give plain numbers")
    table = block if block.ndim == 2 else block[:, None]
    floats = convert_column(table)[0]
    good = np.isfinite(floats) & (floats >= 0) if name == "yerr" else np.isfinite(floats)
    row = None if good.all() else int(good.argmin()) // table.shape[1]
    columns = zip(table.T, floats.T, strict=True) if block.dtype.kind in "iu" else ()
    large = [_to_compare(large_integers(column, each)) for column, each in columns]
    return _Scan(len(block), None if row is None else (row, block[row : row + 1]), large)


def _join(firsts: Sequence[_Scan], seconds: Sequence[_Scan]) -> list[_Scan]:
    return [
        _Scan(
            a.n_rows + b.n_rows,
            a.bad or (b.bad and (a.n_rows + b.bad[0], b.bad[1])),
            [_to_compare(np.concatenate(pair)) for pair in zip(a.large, b.large, strict=True)],
        )
        for a, b in zip(firsts, seconds, strict=True)
    ]


def _to_compare(integers: npt.NDArray[Any]) -> npt.NDArray[Any]:
    """Two that rounding merges, or else some of the distinct ones."""
    distinct = np.unique(integers)
    pair = merged_pair(distinct, distinct.astype(float))
    return np.array(pair or distinct[:_KEPT_INTEGERS], integers.dtype)


def _converted(array: Any) -> Converted:
    unit = {"M": units.NAIVE, "m": units.DURATION}.get(array.dtype.kind, units.NUMBER)
    layout = plain_layout(array.shape[1:], unit)
    if is_dask(array):
        return Converted(array.map_blocks(_convert_chunk, meta=np.empty((0,) * array.ndim)), layout)
    return Converted(read_only(array.view()), layout)


def _convert_chunk(chunk: Any) -> Array:
    return convert_column(as_array(chunk, "")[0])[0]
