"""The loops of `recursions`, each compiled for one type of number and, if it pays, one pattern."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

import numba

from gp._util.jit import compiled

Pattern = tuple[tuple[int, ...], ...]

_RECURSIONS, _UNROLLED = (
    (files(__package__) / name).read_text(encoding="utf-8")
    for name in ("recursions.py", "unrolled.py")
)

# The arguments' types. T is float64 or complex128, and every array is C-contiguous.
_TAPE = "Tuple((T[:, :, :, ::1], T[:, :, ::1]))"
_STATE = "UniTuple(T[:, ::1], 2)"
_MATRICES = "T[:, ::1], T[:, ::1]"
_KERNEL = f"intp[:, ::1], float64[::1], {_MATRICES}"
_SIGNATURES = {
    "forward": f"{_KERNEL}, T[::1], T[:, ::1], float64, {_STATE}, T[::1], {_TAPE}",
    "backward": f"{_KERNEL}, {_TAPE}, {_STATE}, Tuple(({_MATRICES}, T[::1], T[:, ::1]))",
    "combine": f"T[:, :, ::1], T[:, :, ::1], T[:, ::1], T[::1], {_MATRICES}",
    "multiply": f"intp[:, ::1], {_MATRICES}, float64[:, ::1], boolean, {_MATRICES}",
    "simulate": "intp[:, ::1], T[:, ::1], T[:, :, ::1], T[:, ::1]",
}


@cache
def loop(name: str, dtype: type = float, pattern: Pattern | None = None) -> Callable[..., Any]:
    """A compiled loop. Given a ``pattern``, it serves that one alone."""
    source = _RECURSIONS
    if pattern and not numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        source += f"{_UNROLLED}\nPATTERN, SIZE = np.array({pattern}, np.intp), {len(pattern)}\n"
    number = "complex128" if dtype is complex else "float64"
    signature = f"({_SIGNATURES[name].replace('T[', f'{number}[')})"
    flags = {"contract", "nsz"}  # and no more, as the loops rely on infinities
    return compiled(source, name, signature, nogil=True, error_model="numpy", fastmath=flags)
