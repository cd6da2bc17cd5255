"""NumPy's rules for indices and for writes to overlapping views, where PyTorch's differ."""

from typing import Any

import numpy as np
import torch

from gp._backend.torch.tensors import constant


def is_basic(part: Any) -> bool:
    """Whether this part of an index selects a view."""
    return part is None or part is ... or type(part) in (slice, int)


def translated(parts: list[Any], tensor: torch.Tensor) -> tuple[Any, ...]:
    """The index that selects from a tensor what these parts select from an array."""
    if any(isinstance(part, slice) and (part.step or 1) < 0 for part in parts):
        # A reversed copy would not follow later writes, as NumPy's view does.
        raise TypeError(
            'a slice with a negative step is not available to a formula with device="cuda". '
            "List the positions instead, as in x1[..., [2, 1, 0]]"
        )
    parts = [p if is_basic(p) or torch.is_tensor(p) else _on_host(p) for p in parts]
    if all(map(is_basic, parts)):
        return tuple(parts)
    if any(part.ndim or _is_mask(part) for part in parts if not is_basic(part)):
        # Beside an array, NumPy takes an integer for an array too, which affects the axes' order.
        parts = [np.array([part]) if type(part) is int else part for part in parts]
    arrays = [i for i, part in enumerate(parts) if not is_basic(part)]
    if any(part is ... for part in parts[arrays[0] : arrays[-1]]):
        parts.insert(0, np.array(True))  # their axes go first, even if `...` stands for none
    _check_bounds(parts, tensor.shape)
    return tuple(constant(p, tensor.device) if isinstance(p, np.ndarray) else p for p in parts)


def _on_host(part: Any) -> Any:
    array = np.asarray(part)
    if array.size == 0 and array.dtype != bool:
        return array.astype(int)
    return int(array) if array.ndim == 0 and array.dtype.kind in "iu" else array


def _check_bounds(parts: list[Any], shape: tuple[int, ...]) -> None:
    """On a GPU, an index out of range is a failed assertion, after which no call works."""
    widths = [_axes_taken(part) for part in parts]
    if sum(widths) > len(shape):
        raise IndexError(f"too many indices for an array of shape {tuple(shape)}")
    axis = 0
    for part, width in zip(parts, widths, strict=True):
        if isinstance(part, np.ndarray) and part.dtype.kind in "iu":
            size = shape[axis]
            for bad in part[(part < -size) | (part >= size)]:
                raise IndexError(f"index {bad} is out of bounds for axis {axis} with size {size}")
        axis += len(shape) - sum(widths) if part is ... else width


def _axes_taken(part: Any) -> int:
    if is_basic(part):
        return int(part is not None and part is not ...)
    return int(part.ndim) if _is_mask(part) else 1


def _is_mask(part: Any) -> bool:
    return part.dtype in (torch.bool, bool)


def safe_to_read(source: Any, target: torch.Tensor, entry_by_entry: bool) -> Any:
    """The source, or a copy of it if writing to the target could change it before it is read."""
    if not torch.is_tensor(source) or source.untyped_storage() is not target.untyped_storage():
        return source
    same_view = _layout(source) == _layout(target)
    return source if same_view and entry_by_entry else source.clone()


def _layout(tensor: torch.Tensor) -> tuple[Any, ...]:
    return tensor.storage_offset(), tensor.shape, tensor.stride()
