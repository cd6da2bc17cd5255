"""The loops that evaluate a kernel over many point pairs, one tile at a time."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gp._autodiff import Jet, Products, as_jet
from gp._autodiff.partials import ONE, Family, Partial, scaled
from gp._backend.cpu import CPU, Backend
from gp._evaluate.pairs import Pairs, Sweep
from gp._evaluate.transition import Transition
from gp._inputs import Layout
from gp._inputs.columns import Inputs
from gp._util.arrays import Array

if TYPE_CHECKING:
    from gp.kernels.base import Kernel

Tile = tuple[slice, slice]

_LONG_ROW = 96


class KernelTiles:
    """A kernel on inputs of a known layout: fills matrices, and applies or contracts them.

    No loop forms more than a tile of any derivative. Points and results live on ``backend``.
    Where ``x2`` is None, the matrix is K(x1, x1) and only its upper triangle is visited; in
    row-major order, that is the lower triangle of LAPACK's column-major order.
    """

    def __init__(self, kernel: "Kernel", layout: Layout, backend: Backend = CPU) -> None:
        self.kernel, self.layout, self.backend = kernel, layout, backend
        self.inputs = Inputs.of(layout)
        kernel._check(self.inputs)
        self._offsets: dict[int, int] = {}
        self.n_params = 0
        for leaf in kernel._leaves():
            self._offsets[id(leaf)] = self.n_params
            self.n_params += len(leaf.params)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.kernel, self.layout, self.backend)  # ids do not travel

    def of(self, kernel: "Kernel") -> "KernelTiles":
        """Another kernel, on the same inputs."""
        return KernelTiles(kernel, self.layout, self.backend)

    def transition(self, lags: Array, order: int) -> Transition:
        """The kernel's state-space form; see `gp._evaluate.transition`."""
        return self.kernel._transition(lags, order, self._offsets)

    def on_cpu(self) -> "KernelTiles":
        return self if self.backend is CPU else KernelTiles(self.kernel, self.layout)

    def array(self, x1: Array, x2: Array, order: int = 0, out: Array | None = None) -> Array:
        """`fill` for users: in main memory, and only if it fits there."""
        shape = (self.n_params,) * order + (len(x1), len(x2))
        if out is None:
            CPU.require(math.prod(shape), f"An array of shape {shape}", "Ask for it in parts.")
            out = np.zeros(shape)
        elif isinstance(out, np.ndarray) and out.shape == shape and out.dtype == np.float64:
            out[...] = 0
        else:
            raise ValueError(f"out must be a float64 array of shape {shape}")
        self.on_cpu().fill_into(out, x1, x2, order)
        return out

    def fill(self, x1: Any, x2: Any = None, order: int = 0) -> Any:
        """The kernel (n, m), its Jacobian (p, n, m) or its Hessian (p, p, n, m)."""
        shape = len(x1), len(x1 if x2 is None else x2)
        out = self.backend.zeros((self.n_params,) * order + shape)
        self.fill_into(out, x1, x2, order)
        return out

    def fill_into(self, out: Any, x1: Any, x2: Any = None, order: int = 0) -> None:
        """As `fill`, into an array of zeros."""
        self.sweep(x1, x2, order, writer(out, order))

    def diagonal(self, x: Any, order: int = 0) -> Any:
        """k(xᵢ, xᵢ), (n,), or its Jacobian, (p, n)."""
        out = self.backend.zeros((self.n_params,) * order + (len(x), 1))
        for rows, jet in self.each_point(x, order):
            if order == 0:
                out[rows] = jet.value
            for key, partial in jet.first.items():
                out[key][rows] = Products().evaluate(partial)
        return out[..., 0]

    def contract(self, x1: Any, x2: Any, weights: Callable[[Tile], Any], order: int) -> Array:
        """Σᵢⱼ Wᵢⱼ ∂Kᵢⱼ, (p,), or the same of the second derivatives, (p, p).

        ``weights`` gives a fresh tile of W, which must be symmetric if ``x2`` is None.
        """
        contraction = Contraction(self, weights, order, x2 is None)
        self.sweep(x1, x2, order, contraction)
        return contraction.result()

    def apply(self, x1: Any, x2: Any, V: Any, order: int = 0) -> Any:
        """K V, (n, k), or the same of the Jacobian, (p, n, k)."""
        application = Application(self, len(x1), V, order, x2 is None)
        self.sweep(x1, x2, order, application)
        return application.result()

    def halve(self, block: Any, tile: Tile) -> None:
        """Leave in a tile of a symmetric matrix what lies above the diagonal, and half of that."""
        if tile[0].start == tile[1].start:
            size = block.shape[-2]
            block[..., :size] *= _triangle(self.backend)[:size, :size]

    def tiling(self, n: int, m: int | None = None) -> Iterator[Tile]:
        """Tiles that cover an (n, m) matrix, or the upper triangle of an (n, n) one."""
        end = n if m is None else m
        least, most = self.backend.tile_entries
        # A tile's temporaries, about one per parameter, take half as much memory as the matrix.
        temporaries = 2 * self.n_params + 8
        room = self.backend.workspace_entries // (temporaries + self.layout.n_columns)
        entries = min(max(n * end // temporaries, least), most, room)
        height = self.backend.tile_height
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

    def sweep(
        self,
        x1: Any,
        x2: Any,
        order: int,
        *consumers: Callable[[Jet, Tile], None],
        moving: Literal["left"] | None = None,
    ) -> None:
        """Evaluate each tile once, and hand it to every consumer."""
        left = self._by_column(x1)
        right = left if x2 is None else self._by_column(x2)
        sweep = Sweep(left[:, :, None], right[:, None], order, self._offsets, moving)
        with _unbuffered() if right.shape[1] > _LONG_ROW else nullcontext():
            for tile in self.tiling(len(x1), None if x2 is None else len(x2)):
                jet = self._evaluate(sweep.tile(*tile, self.inputs))
                for consume in consumers:
                    consume(jet, tile)
                del jet  # before the next is made, which can then reuse its memory

    def each_point(
        self, x: Any, order: int, moving: Literal["left", "both"] | None = None
    ) -> Iterator[tuple[slice, Jet]]:
        """The kernel of each point with itself, as columns of some rows at a time."""
        points = self._by_column(x)[:, :, None]
        sweep = Sweep(points, points, order, self._offsets, moving)
        for tile in self.tiling(len(x), 1):
            yield tile[0], self._evaluate(sweep.tile(*tile, self.inputs))

    def _evaluate(self, pairs: Pairs) -> Jet:
        return as_jet(self.kernel._tile(pairs))

    def _by_column(self, x: Any) -> Any:
        return x[None] if x.ndim == 1 else x.T.copy()


def writer(out: Any, order: int) -> Callable[[Jet, Tile], None]:
    """Writes the tiles of a sweep, or their derivatives, into an array of zeros."""

    def write(jet: Jet, tile: Tile) -> None:
        if order == 0:
            out[tile] = jet.value
            return
        products = Products()
        for key, partial in jet.partials(order).items():
            if order == 1:
                out[key][tile] = products.evaluate(partial)
            else:
                out[key][tile] = out[key[::-1]][tile] = products.evaluate(partial)

    return write


class Contraction:
    """Sums the tiles of a sweep for `KernelTiles.contract`."""

    def __init__(
        self, tiles: KernelTiles, weights: Callable[[Tile], Any], order: int, symmetric: bool
    ) -> None:
        self.tiles, self.weights, self.order, self.symmetric = tiles, weights, order, symmetric
        self.totals: dict[Any, Any] = defaultdict(float)

    def __call__(self, jet: Jet, tile: Tile) -> None:
        W = self.weights(tile)
        if self.symmetric:
            self.tiles.halve(W, tile)
        for key, value in Products().contract(W, jet.partials(self.order)).items():
            self.totals[key] += value

    def result(self) -> Array:
        out = np.zeros((self.tiles.n_params,) * self.order)
        for key, value in self.totals.items():
            out[key] = out.T[key] = float(value)
        return 2 * out if self.symmetric else out


class Application:
    """Multiplies the tiles of a sweep by V, for `KernelTiles.apply`."""

    def __init__(
        self, tiles: KernelTiles, n: int, V: Any, order: int, symmetric: bool, count: int = 0
    ) -> None:
        self.backend, self.V, self.order, self.symmetric = tiles.backend, V, order, symmetric
        self.out = self.backend.zeros((count or (tiles.n_params if order else 1), n, V.shape[1]))

    def __call__(self, jet: Jet, tile: Tile) -> None:
        rows, columns = tile
        # A strip begins with a whole square on the diagonal; only the rest has a mirror image.
        skip = rows.stop - rows.start if rows.start == columns.start else 0
        mirrored = slice(columns.start + skip, columns.stop)
        U = self.V[rows] if self.symmetric and mirrored.start < mirrored.stop else None
        partials = jet.first if self.order else {0: scaled(ONE, jet.value)}
        for key, products in tile_products(self.backend, partials, tile, self.V[columns], U):
            self.out[key, rows] += products[0]
            if U is not None:
                self.out[key, mirrored] += products[1][skip:]

    def result(self) -> Any:
        return self.out if self.order else self.out[0]


def tile_products(
    backend: Backend, partials: dict[int, Partial], tile: Tile, V: Any, U: Any
) -> Iterator[tuple[int, list[Any]]]:
    """Parts that add up to DV and, unless U is None, to DᵀU, for each derivative D on a tile."""
    shape = tuple(side.stop - side.start for side in tile)
    sides = [(V, False)] if U is None else [(V, False), (U, True)]

    def multiply(block: Any, family: Family | None) -> list[Any]:
        if getattr(block, "shape", ()) != shape:
            block = block + backend.zeros(shape)
        if family:
            return [family.apply(block, *side) for side in sides]
        return [backend.matmul(block.T if flip else block, vectors) for vectors, flip in sides]

    return Products().apply(partials, multiply)


@lru_cache
def _triangle(backend: Backend) -> Any:
    size = backend.tile_height
    return backend.put(np.triu(np.ones((size, size))) - np.eye(size) / 2)


@contextmanager
def _unbuffered() -> Iterator[None]:
    """Have NumPy broadcast along rows directly. Its buffers would double the cost of long ones."""
    with np.errstate():  # which restores the buffer size
        np.setbufsize(_LONG_ROW)
        yield
