"""The four operations through which every model evaluates a kernel."""

import math
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from gp._autodiff import Jet, Products, as_jet
from gp._backend.cpu import CPU, Backend
from gp._evaluate import direct
from gp._evaluate.jobs import Job, Moving, Sums, Weights
from gp._evaluate.pairs import Pairs
from gp._evaluate.tiling import tile_entries
from gp._evaluate.traced import run as traced
from gp._evaluate.traced.tracing import Tracer
from gp._inputs import Layout
from gp._inputs.columns import Inputs
from gp._util.arrays import Array, blocks
from gp._util.cache import lazy

if TYPE_CHECKING:
    from gp.kernels.base import Kernel
    from gp.kernels.transition import Transition

__all__ = ["KernelTiles", "Weights"]

_MOST_ROWS = 2**14  # in one job, which holds a few numbers for each
_STRIP_ENTRIES = 2**17
_DIAGONAL_BLOCK = 64


class KernelTiles:
    """A kernel on inputs of a known layout: `fill`, `paired`, `apply` and `contract`.

    Arrays go in and arrays come out, on ``backend``; only `fill` forms a whole matrix. Derivatives
    are in the p parameters or, with ``moving``, in the d columns of the points. Where ``x2`` is
    None, the matrix is K(x1, x1) and only its upper triangle is visited; in row-major order, that
    is the lower triangle of LAPACK's column-major order.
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

    def on_cpu(self) -> "KernelTiles":
        return self if self.backend is CPU else KernelTiles(self.kernel, self.layout)

    def transition(self, lags: Array, order: int, x: Array | None = None) -> "Transition":
        """The kernel's state-space form; see `gp.kernels.transition`. Only groups need ``x``."""
        if x is None:
            return self.kernel._transition(lags, order, self._offsets)
        columns = _by_column(x)
        points = Pairs(columns, columns, None, self.inputs, order, self._offsets)
        return self.kernel._transition(lags, order, self._offsets, points)

    def fill(
        self, x1: Any, x2: Any = None, order: int = 0, moving: Moving = None, out: Any = None
    ) -> Any:
        """The kernel (n, m), its Jacobian (p, n, m) or its Hessian (p, p, n, m).

        For derivatives, ``out`` must hold zeros. What a triangle has below it is finite, if it is.
        """
        p, shape = self._depth(1, moving), (len(x1), len(x1 if x2 is None else x2))
        if out is None:
            out = self.backend.zeros((p,) * order + shape)
        if order == 2:
            flat = out.reshape(p * p, *shape)
            self._run(x1, x2, order, moving, out=flat)
            for i, j in zip(*np.triu_indices(p), strict=True):
                out[i, j] = out[j, i] = flat[i * p + j]
        else:
            for rows in self._blocks(x1, x2):
                self._run(x1[rows], x2, order, moving, out=(out if order else out[None])[:, rows])
        return out

    def paired(self, x1: Any, x2: Any = None, order: int = 0, moving: Moving = None) -> list[Any]:
        """k(x1ᵢ, x2ᵢ), (n,); then, up to the order, its derivatives in each variable alone, (p, n).

        Here ``x2`` is None for x1 itself.
        """
        n, p, left = len(x1), self._depth(1, moving), _by_column(x1)[:, :, None]
        right = left if x2 is None else _by_column(x2)[:, :, None]
        found = [self.backend.zeros((p if k else 1, n, 1)) for k in range(order + 1)]
        if self._takes_pairs(left, right):
            for rows in blocks(n, tile_entries(self.backend, n, len(left), self.n_params)):
                points = left[:, rows], right[:, rows], right[:, 0, 0]
                jet = self._tile(*points, order, moving, coincident=x2 is None)
                found[0][0, rows] = jet.value
                for k, key in product(range(1, order + 1), range(p)):
                    if partial := jet.partials(k).get(key if k == 1 else (key, key)):
                        found[k][key, rows] = Products().evaluate(partial)
        else:
            for rows, k in product(blocks(n, _DIAGONAL_BLOCK), range(order + 1)):
                whole = self.fill(x1[rows], (x1 if x2 is None else x2)[rows], k, moving)
                found[k][:, rows, 0] = np.einsum(("ii->i", "pii->pi", "ppii->pi")[k], whole)
        return [found[0][0, :, 0], *(each[..., 0] for each in found[1:])]

    def apply(self, x1: Any, x2: Any, V: Any, order: int = 0, moving: Moving = None) -> Any:
        """K V, (n, k), or the same of the Jacobian, (p, n, k)."""
        depth = self._depth(order, moving)
        if x2 is None:
            sums = self._run(x1, None, order, moving, V=V, U=V)
            return (sums.DV + sums.DU)[slice(None) if order else 0]
        out = self.backend.zeros((depth, len(x1), V.shape[1]))
        if V.shape[1] > traced.MOST_VECTORS and self.backend is CPU and len(x2):
            for rows in blocks(len(x1), max(_STRIP_ENTRIES // (max(depth, 1) * len(x2)), 32)):
                strip = self.fill(x1[rows], x2, order, moving).reshape(-1, len(x2))
                out[:, rows] = CPU.matmul(strip, V).reshape(out[:, rows].shape)
        else:
            for rows in self._blocks(x1, x2):
                out[:, rows] = self._run(x1[rows], x2, order, moving, V=V).DV
        return out if order else out[0]

    def contract(self, x1: Any, x2: Any, W: Weights, order: int = 1) -> Any:
        """Σᵢⱼ Wᵢⱼ ∂Kᵢⱼ, (p,), or the same of the second derivatives, (p, p).

        If ``x2`` is None, W is symmetric, and need only be finite below the diagonal.
        """
        total = self._run(x1, x2, order, None, weights=W).total * (2 if x2 is None else 1)
        total = total.reshape((self.n_params,) * order)
        return total + np.tril(total.T, -1) if order == 2 else total

    def contract_and_apply(self, x1: Any, x2: Any, W: Weights, V: Any, U: Any = None) -> Sums:
        """Both at first order, in one pass; and the transposed Jacobian times U, if there is x2."""
        if x2 is not None:
            return self._run(x1, x2, 1, None, weights=W, V=V, U=U)
        total, DV, DU = self._run(x1, None, 1, None, weights=W, V=V, U=V)
        return Sums(2 * total, DV + DU)

    def diagonal(self, x: Any, order: int = 0) -> Any:
        """`paired` of each point with itself: (n,), or its Jacobian, (p, n)."""
        return self.paired(x, None, order)[order]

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
        self.on_cpu().fill(x1, x2, order, out=np.asarray(out))
        return out

    def _tile(
        self, left: Any, right: Any, origin: Any, order: int, moving: Moving = None, **hints: Any
    ) -> Jet:
        """The kernel on points that broadcast to a tile; see `Pairs`."""
        pairs = Pairs(left, right, origin, self.inputs, order, self._offsets, moving, **hints)
        return as_jet(self.kernel._tile(pairs))

    def _takes_pairs(self, left: Any, right: Any) -> bool:
        """Whether the kernel can pair two columns of points, as well as a column with a row.

        One that computes its own matrices cannot. Nor can a formula such as
        ``cdist(x1[:, 0], x2[0])``, which shows on a few of the pairs.
        """
        if self._tracer.is_ours or self.backend is not CPU or not self._tracer.possible:
            return self._tracer.possible
        a, b = (side[:, :: side.shape[1] // 8 + 1] for side in (left, right))
        if not a.size:
            return True
        grid = self._tile(a, b.transpose(0, 2, 1), b[:, 0, 0], 0).value
        expected = np.broadcast_to(grid, (a.shape[1],) * 2).diagonal()[:, None]
        try:
            error = abs(self._tile(a, b, b[:, 0, 0], 0).value - expected).max()
        except Exception:  # users' code can raise anything, and did not on the grid
            return False
        return bool(error <= 1e-9 * abs(expected).max())

    def _depth(self, order: int, moving: Moving) -> int:
        return int((self.layout.n_columns if moving else self.n_params) ** order)

    def _blocks(self, x1: Any, x2: Any) -> list[slice]:
        whole = x2 is None or self.backend is not CPU
        return [slice(0, len(x1))] if whole else blocks(len(x1), _MOST_ROWS)

    def _run(self, x1: Any, x2: Any, order: int, moving: Moving, **arrays: Any) -> Sums:
        left = _by_column(x1)
        right = left if x2 is None else _by_column(x2)
        job = Job(left, right, x2 is None, order, moving, self._depth(order, moving), **arrays)
        if self.backend is CPU and (sums := traced.run(self._tracer, job)) is not None:
            return sums
        size = len(x1) * right.shape[1] if self.backend is CPU else 0

        def evaluate(a: Any, b: Any) -> Jet:
            return self._tile(a, b, right[:, 0], order, moving, job_size=size)

        return direct.run(evaluate, job, self.backend, self.n_params)

    @lazy
    def _tracer(self) -> Tracer:
        return Tracer(self.kernel, self.inputs, self._offsets)


def _by_column(x: Any) -> Any:
    return x[None] if x.ndim == 1 else x.T.copy()
