"""The base class of all kernels."""

import contextlib
import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from gp._evaluate.pairs import Pairs
from gp._evaluate.tiles import KernelTiles
from gp._inputs import Layout, read_points
from gp._inputs.columns import Inputs, as_columns
from gp._inputs.labels import Labels, tidied
from gp._util.arrays import Array
from gp._util.errstate import never_trapping
from gp.kernels import classic, naming, nested
from gp.kernels.transition import NoStateSpace, Transition
from gp.parameters.base import Part
from gp.parameters.names import Slot
from gp.parameters.roles import UNKNOWN, Role

_MOST_COLUMNS = 10_000


class Kernel(Part):
    """A covariance function :math:`k(x, x')` with `p` parameters.

    Kernels combine with ``k1 + k2``, ``k1 * k2`` and ``2.0 * k``. Points are given as ``(n,)``
    or ``(n, d)``.

    To write a kernel without deriving anything, subclass `FormulaKernel`. To supply the
    derivatives yourself, subclass `Kernel` with a settable ``params``, `K`, `jacobian` and, for
    Hessians, `hessian`. They receive float64 points with as many axes as the user's ``x``, a tile
    at a time; `check_kernel` tests them.

    Parameters
    ----------
    name : str, optional
        What this kernel's parameters are prefixed with inside a sum or product.
    columns : int, str or list of these, optional
        The input columns that it sees, by position or by name in a data frame. By default it sees
        all but those of labels. A kernel of your own that asks for one of those gets its codes.

    Attributes
    ----------
    params : ndarray of shape (p,)
        A fresh array of the parameters' plain values. Assign it back whole to change them.
    """

    params: Array

    # Class-level defaults, as a subclass need not call __init__.
    _parts: tuple["Kernel", ...] = ()
    _kept: Sequence["Kernel | None"] = ()  # in a sum cut to some summands: what each part became
    _precedence: ClassVar[int] = 3  # of its repr: a sum is 1, a product 2
    _varies: ClassVar[bool] = True  # whether a leaf changes along the columns that it sees
    _groups: tuple[Any, ...] = ()  # that a leaf tells apart
    __array_ufunc__ = None  # NumPy scalars then leave `number * kernel` to __rmul__

    def K(self, x1: ArrayLike, x2: ArrayLike, out: Array | None = None) -> Array:
        """The covariances between `n` points and `m` points, ``(n, m)``."""
        raise NotImplementedError(f"{type(self).__name__} does not define K")

    def jacobian(self, x1: ArrayLike, x2: ArrayLike, out: Array | None = None) -> Array:
        """The derivatives of `K` in ``params``, ``(p, n, m)``."""
        raise NotImplementedError(f"{type(self).__name__} does not define jacobian")

    def hessian(self, x1: ArrayLike, x2: ArrayLike, out: Array | None = None) -> Array:
        """The second derivatives of `K` in ``params``, ``(p, p, n, m)``."""
        raise NotImplementedError(f"{type(self).__name__} does not define hessian")

    def __call__(self, x1: ArrayLike, x2: ArrayLike, out: Array | None = None) -> Array:
        """The same as `K`."""
        return self._filled(x1, x2, 0, out)

    @never_trapping
    def diag(self, x: ArrayLike) -> Array:
        """The variances :math:`k(x_i, x_i)`, ``(n,)``."""
        points, layout = read_points(x)
        self._check_points(points, layout)
        return np.asarray(KernelTiles(self, layout).diagonal(points))

    def rotated(self, angle: float = 0.0) -> "Kernel":
        """This kernel on two axes that are turned by a fitted angle.

        Give it a length scale for each column, or it is the same in every direction.

        Parameters
        ----------
        angle : float, default 0
            The direction of the first scale, in radians anticlockwise from the first column. It
            follows this kernel's parameters. Turning by π changes nothing, and nor does turning by
            π/2 while the two scales change places, so a fit may give any of these.

        Examples
        --------
        >>> from gp import RBFKernel
        >>> k = RBFKernel(w=[10, 1]).rotated(np.pi / 4)
        >>> k([[0, 0]], [[1, 1], [1, -1]]).round(2)
        array([[0.99, 0.37]])
        """
        from gp.kernels.geometry import RotatedKernel

        return RotatedKernel(self, angle)

    def on_sphere(self, radius: float = 6371.0) -> "Kernel":
        """This kernel of the chord between points that are (longitude, latitude), in degrees.

        It gets each point's three Cartesian coordinates, so it stays positive definite, and has no
        seam at the poles or at ±180°. Up to 3,000 km, a chord is within 1% of the great circle.

        Parameters
        ----------
        radius : float, default 6371
            Length scales are in its unit. The default is the Earth's, in kilometres.

        Examples
        --------
        >>> from gp import MaternKernel
        >>> k = MaternKernel(w=222.4, nu=0.5).on_sphere()
        >>> k([[179, 0]], [[-179, 0], [179, 2]]).round(3)
        array([[0.368, 0.368]])
        """
        from gp.kernels.geometry import SphereKernel

        return SphereKernel(self, radius)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters and the settings, such as ``nu``, under scikit-learn's nested names.

        These are as in `param_names`, with ``__`` for each dot. With `deep`, they include those of
        any kernel that a kernel of your own takes as an argument.
        """
        return {name: entry.value for name, entry in nested.entries(self, deep).items()}

    def set_params(self, **values: Any) -> Self:
        """Change entries of `get_params`, by name or unambiguous abbreviation; return this kernel.

        If one is refused, nothing changes. One length scale may become one per column.
        """
        nested.assign(self.copy(), values)
        nested.assign(self, values)
        return self

    def __add__(self, other: "Kernel") -> "Kernel":
        from gp.kernels.composite import SumKernel

        return SumKernel(self, other) if isinstance(other, Kernel) else NotImplemented

    def __radd__(self, other: int) -> "Kernel":
        return self if isinstance(other, int) and other == 0 else NotImplemented  # for sum()

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        from gp.kernels.composite import ProductKernel, ScaledKernel

        if isinstance(other, Kernel):
            return ProductKernel(self, other)
        if isinstance(other, float | int | np.number):
            return ScaledKernel(other, self)
        return NotImplemented

    __rmul__ = __mul__

    # What follows is what models use. These defaults adapt a classic subclass.

    def _tile(self, pairs: Pairs) -> Any:
        """The kernel on a tile: a jet, or a plain value where nothing varies."""
        return classic.tile(self, pairs.select(self._columns))

    @property
    def _traceable(self) -> bool:
        """Whether its own part of `_tile` may be tried on symbols."""
        return bool(self._parts)

    def _numbers(self) -> Collection[str]:
        """The attributes that are symbols when it is traced. The others are its structure."""
        return ()

    def _transition(
        self, lags: Array, order: int, offsets: Mapping[int, int], points: Pairs | None = None
    ) -> Transition:
        """The state-space form at the lags before some points, with derivatives as on a tile."""
        raise NoStateSpace(
            f"{type(self).__name__} has no state-space form. Sums and products of MaternKernel, "
            "SHOKernel, RotationKernel, CosineKernel, ConstantKernel and GroupKernel have one; for "
            'others, use solver="dense", gp.NeighbourGP or gp.SparseGP'
        )

    def _check(self, inputs: Inputs) -> None:
        """Raise a ValueError unless the kernel applies to these input columns."""
        self._seen(inputs)

    def _seen(self, inputs: Inputs) -> Inputs:
        """The columns that a leaf reads."""
        return inputs.select(self._columns)

    def _varying_columns(self, layout: Layout) -> set[int]:
        """The columns that it changes along, which leaves out those of groups."""
        uses = self._uses(Inputs.of(layout))
        return {j for leaf, given in uses if leaf._varies for j in leaf._seen(given).positions}

    def _check_points(self, points: Array, layout: Layout) -> None:
        """Raise a ValueError unless every part is defined at these points of a user's."""
        table = points.reshape(len(points), layout.n_columns)
        for kernel, given in self._visits(Inputs.of(layout)):
            kernel._check_values(table, given)

    def _check_values(self, table: Array, inputs: Inputs) -> None:
        """Its own part of `_check_points`. ``table`` has all the model's columns."""

    def _derived(self, key: int) -> dict[str, Any]:
        """What a fit's table adds to a leaf's parameters, as jets in those, from ``key`` on."""
        return {}

    def _simplest_layout(self) -> Layout:
        """Inputs with the columns that the kernel names, and as few others as it accepts."""
        names = {
            c: None
            for each in self._walk()
            for c in np.array(each._columns, object).flat
            if isinstance(c, str)
        }
        for count in range(max(len(names), 1), _MOST_COLUMNS):
            labels = (*names, *map(str, range(len(names), count))) if names else None
            layout = Layout(min(count, 2), count, labels, (False,) * count)
            with contextlib.suppress(ValueError):
                layout = replace(layout, labels=self._text_labels(layout))
                self._check(Inputs.of(layout))
                return layout
        raise ValueError(f"the parts of {self!r} disagree on the number of input columns")

    def _text_labels(self, layout: Layout) -> Labels:
        """Those of its groups. Without ``columns``, they are in the last column."""
        found: list[Any] = [None] * layout.n_columns
        for leaf, given in self._uses(Inputs.of(layout)):
            if any(isinstance(label, str) for label in leaf._groups):
                found[given.select(leaf._columns).positions[-1]] = leaf._groups
        return tidied(found)

    def _state(self) -> object:
        """What a model compares, to learn whether the parameters or the settings have changed."""
        return [each._own_state() for each in self._walk()] if self._parts else self._own_state()

    def _own_state(self) -> object:
        """Its own part of `_state`: what `set_params` can change and its values depend on."""
        return np.asarray(self.params, dtype=float).tobytes(), self._columns

    def _snapshot(self, done: dict[int, "Kernel"]) -> "Kernel":
        """A copy that later changes do not reach; ``done`` keeps shared parts shared."""
        if id(self) not in done:
            done[id(self)] = self._detached(done)
        return done[id(self)]

    def _detached(self, done: dict[int, "Kernel"]) -> "Kernel":
        return copy.deepcopy(self)

    def _walk(self) -> list["Kernel"]:
        """Every use of every part, parents first, from left to right."""
        found, waiting = [], [self]
        while waiting:
            found.append(kernel := waiting.pop())
            waiting += kernel._parts[::-1]
        return found

    def _uses(self, inputs: Inputs) -> Iterator[tuple["Kernel", Inputs]]:
        """Every use of every leaf, with the columns that it chooses its own among."""
        return (use for use in self._visits(inputs) if not use[0]._parts)

    def _visits(self, inputs: Inputs) -> Iterator[tuple["Kernel", Inputs]]:
        """The same of every part, parents first."""
        waiting = [(self, inputs)]
        while waiting:
            kernel, given = waiting.pop()
            yield kernel, given
            if kernel._parts:
                seen = given.for_parts(kernel._columns)
                waiting += [(part, seen) for part in reversed(kernel._parts)]

    def _leaves(self) -> list["Kernel"]:
        """The kernels that own parameters, each once."""
        return list({id(kernel): kernel for kernel in self._walk() if not kernel._parts}.values())

    def _slots(self) -> list[Slot]:
        return naming.slots(self)

    def _own_parameters(self) -> dict[str, Role]:
        own = type(self).param_names is not Kernel.param_names
        names = self.param_names if own else classic.parameter_names(self)
        return dict.fromkeys(names, UNKNOWN)

    def _nested_settings(self) -> dict[str, Any]:
        """This kernel's own entries in `get_params`: for a leaf, its arguments and parameters."""
        own = {} if self._parts else self._arguments() | nested.parameters(self)
        return own | {"name": self._name, "columns": self._columns}

    def _change_settings(self, changes: dict[str, Any]) -> None:
        self.name = changes.pop("name", self._name)
        self._columns = as_columns(changes.pop("columns", self._columns))
        if changes:
            nested.configure_leaf(self, changes)

    @never_trapping
    def _filled(self, x1: ArrayLike, x2: ArrayLike, order: int, out: Array | None) -> Array:
        left, layout = read_points(x1, "x1")
        layout = layout.including(x2, "x2")
        tiles, right = KernelTiles(self, layout), layout.read(x2, "x2")
        for points in (left, right):
            self._check_points(points, layout)
        return tiles.array(left, right, order, out)
