"""A tensor that NumPy code can compute with."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from gp._backend.torch import functions
from gp._backend.torch.errors import explaining_errors
from gp._backend.torch.indexing import is_basic, safe_to_read, translated
from gp._backend.torch.tensors import constant
from gp._util.array_methods import ArrayMethods

_NUMBER = (float, int, np.number)
_PLAIN = (*_NUMBER, np.bool_, np.ndarray, list, tuple)

# Ufuncs that compute on booleans as they are. All others compute in float64.
_BOOLEAN = {"add", "multiply", "maximum", "minimum", "invert"}
_BOOLEAN |= {"bitwise_and", "bitwise_or", "bitwise_xor"}

# These compute in float64 too, but take booleans to booleans.
_BACK_TO_BOOLEAN = {"absolute", "matmul", "dot", "vdot", "outer", "max", "min", *functions.JOINS}

# These take a number on the right as it is, which saves a launch on the device. Division is not
# among them, as a GPU would multiply by the reciprocal and round differently.
_COMMUTATIVE = {"add", "multiply", "equal", "not_equal"}
_TAKE_NUMBERS = _COMMUTATIVE | {"subtract", "power", "less", "less_equal", "greater"}
_TAKE_NUMBERS |= {"greater_equal"}


@explaining_errors()
def launch(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Call PyTorch, and wrap the result if it is a tensor."""
    result = function(*args, **options)
    return DeviceArray(result) if isinstance(result, torch.Tensor) else result


class DeviceArray(ArrayMethods):
    """Answers NumPy's functions and operators, with NumPy's meaning, where its tensor lives.

    Numbers and NumPy arrays may be mixed in. Operations with any other type, such as a jet, are
    left to that type. It never turns into a NumPy array by itself, so code that would go wrong on
    a GPU fails on PyTorch's other devices too.
    """

    __slots__ = ("tensor",)

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor

    @explaining_errors()
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        (target,) = targets = options.pop("out", (None,))
        if not all(
            isinstance(each, (DeviceArray, *_PLAIN)) or each is None for each in inputs + targets
        ):
            return NotImplemented
        name = ufunc.__name__
        if method != "__call__" or options or name not in functions.UFUNCS:
            detail = "" if method == "__call__" else f".{method}"
            raise _unsupported(name + detail + "".join(f" with {key}=" for key in options))
        function, operands = functions.UFUNCS[name], self._operands(name, inputs)
        if isinstance(target, DeviceArray):
            if target is inputs[0] and name in ("add", "subtract", "multiply", "divide"):
                other = safe_to_read(operands[1], target.tensor, entry_by_entry=True)
                function(operands[0], other, out=target.tensor)
            else:
                target[...] = launch(function, *operands)
            return target
        if target is not None:
            # As with a jet, `array += tile` takes the result, and the array's old values go.
            target[...] = np.nan
        return _typed(name, inputs, launch(function, *operands))

    def _operands(self, name: str, inputs: tuple[Any, ...]) -> list[Any]:
        if name in _BOOLEAN and all(map(_is_boolean, inputs)):
            return [self._tensor(each) for each in inputs]
        if name in _COMMUTATIVE and isinstance(inputs[0], _NUMBER):
            inputs = inputs[::-1]
        if name in _TAKE_NUMBERS and isinstance(inputs[1], _NUMBER):
            return [self.floats(inputs[0]), float(inputs[1])]
        return [self.floats(each) for each in inputs]

    @explaining_errors()
    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if not all(issubclass(kind, DeviceArray | np.ndarray) for kind in types):
            return NotImplemented
        name = function.__name__
        if name in functions.ON_NUMBERS:
            implementation, arrays = functions.ON_NUMBERS[name]
            given, rest = args[: len(arrays)], args[len(arrays) :]
            options = {k: self.floats(v) if k in arrays else v for k, v in options.items()}
            result = launch(implementation, *map(self.floats, given), *rest, **options)
            return _typed(name, given, result)
        if name in functions.STRUCTURAL:
            return launch(functions.STRUCTURAL[name], *map(self._unwrapped, args), **options)
        if name in functions.JOINS:
            items = [*map(self.floats, args[0])]
            return _typed(name, args[0], launch(functions.JOINS[name], items, *args[1:], **options))
        if name == "where" and len(args) == 3:
            convert = self._tensor if all(map(_is_boolean, args[1:])) else self.floats
            return launch(torch.where, self._tensor(args[0]).bool(), *map(convert, args[1:]))
        raise _unsupported(name)

    def __array__(self, *args: Any, **options: Any) -> Any:
        raise TypeError(
            'with device="cuda", x1 and x2 stay on the GPU: a formula cannot turn them into a '
            "NumPy array or store them in one. Apply NumPy's functions to them directly"
        )

    # ---- Other operands, on this array's device

    def _tensor(self, value: Any) -> torch.Tensor:
        if isinstance(value, DeviceArray):
            return value.tensor
        return constant(value, self.tensor.device)

    def floats(self, value: Any) -> Any:
        """A number or either kind of array as a float64 tensor, not to be written to."""
        if value is None:
            return None
        if isinstance(value, DeviceArray):
            return value.tensor.double()
        return self._tensor(np.asarray(value, dtype=float))

    def _unwrapped(self, value: Any) -> Any:
        return self._tensor(value) if isinstance(value, DeviceArray | np.ndarray) else value

    def _index(self, index: Any) -> tuple[Any, ...]:
        parts = index if isinstance(index, tuple) else (index,)
        tensors = [part.tensor if isinstance(part, DeviceArray) else part for part in parts]
        return translated(tensors, self.tensor)

    # ---- The methods of an ndarray

    @explaining_errors()
    def __getitem__(self, index: Any) -> "DeviceArray":
        return DeviceArray(self.tensor[self._index(index)])

    @explaining_errors()
    def __setitem__(self, index: Any, value: Any) -> None:
        new = float(value) if isinstance(value, _NUMBER) else self._tensor(value).to(self.tensor)
        index = self._index(index)
        if all(map(is_basic, index)):
            view = self.tensor[index]
            view[...] = safe_to_read(new, view, entry_by_entry=True)
        else:
            new, *parts = (safe_to_read(each, self.tensor, False) for each in (new, *index))
            self.tensor[tuple(parts)] = new

    def __float__(self) -> float:
        return float(self.tensor)

    def __bool__(self) -> bool:
        return bool(self.tensor)

    def __repr__(self) -> str:
        return f"DeviceArray({self.tensor})"

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.tensor.shape)

    @property
    def T(self) -> "DeviceArray":
        return self.transpose(*reversed(range(self.ndim)))

    def transpose(self, *axes: int) -> "DeviceArray":
        return DeviceArray(self.tensor.permute(axes))

    def reshape(self, *shape: Any) -> Any:
        return launch(self.tensor.reshape, *shape)

    def diagonal(self) -> "DeviceArray":
        return DeviceArray(self.tensor.diagonal())

    def copy(self) -> Any:
        """Row-major, as NumPy's is."""
        return launch(self.tensor.clone, memory_format=torch.contiguous_format)

    def astype(self, dtype: Any) -> Any:
        return launch(self.tensor.to, functions.as_dtype(dtype), copy=True)


def _is_boolean(value: Any) -> bool:
    if isinstance(value, DeviceArray):
        return value.tensor.dtype is torch.bool
    return np.asarray(value).dtype == np.bool_


def _typed(name: str, inputs: Any, result: Any) -> Any:
    boolean = name in _BACK_TO_BOOLEAN and len(inputs) and all(map(_is_boolean, inputs))
    return result.astype(bool) if boolean else result


def _unsupported(name: str) -> TypeError:
    return TypeError(
        f'{name} is not available to a formula with device="cuda". See gp.FormulaKernel for the '
        "functions that are"
    )
