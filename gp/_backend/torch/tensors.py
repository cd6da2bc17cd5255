"""Turning numbers and NumPy arrays into tensors, without making the host wait for the device."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

_MOST_REMEMBERED_ENTRIES = 4096

# By NumPy's dtype.kind. PyTorch's own choice for a number would be float32.
DTYPES = {"b": torch.bool, "i": torch.int64, "u": torch.int64, "f": torch.float64}


def upload(array: NDArray[Any], device: torch.device) -> torch.Tensor:
    """A new tensor with the array's values."""
    # PyTorch takes neither read-only arrays nor negative strides, and a copy has neither.
    return torch.from_numpy(np.array(array)).to(device, DTYPES[array.dtype.kind])


def constant(value: ArrayLike, device: torch.device) -> torch.Tensor:
    """A tensor that must not be written to.

    An upload waits for all the work queued on the device. Every tile of a matrix uses the same
    few short vectors, such as the length scales, so those are remembered by their contents.
    """
    array = np.asarray(value)
    if array.ndim == 0:
        return torch.full((), array.item(), dtype=DTYPES[array.dtype.kind], device=device)
    if array.size > _MOST_REMEMBERED_ENTRIES:
        return upload(array, device)
    return _remembered(array.tobytes(), array.dtype, array.shape, device)


@lru_cache(4096)
def _remembered(
    contents: bytes, dtype: np.dtype[Any], shape: tuple[int, ...], device: torch.device
) -> torch.Tensor:
    return upload(np.frombuffer(contents, dtype).reshape(shape), device)
