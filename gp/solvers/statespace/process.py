"""A kernel's process along a timeline: the compiled loops, driven a chunk at a time.

Chunks keep the transitions and their derivatives in cache, and the memory at a few numbers per
point. All rows here are in order of time.

A derivative of any loop in parameter i comes from the same loop by a complex step: with iε times
their derivatives added to the inputs, the result's imaginary part is ε times its own, exactly.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gp._autodiff import Jet, Products, as_jet, value_of
from gp._evaluate.tiles import KernelTiles
from gp._util.arrays import Array, blocks
from gp._util.cache import lazy
from gp.kernels.transition import Transition
from gp.solvers.statespace.loops import loop

# Each pattern of A gets its own compiled code, if the state is small and the series is long.
_MOST_UNROLLED, _FEWEST_POINTS = 6, 1000
_CHUNK_ENTRIES = 2**19


class Step(NamedTuple):
    """A complex step of size ε in one parameter, which moves the noise variance at this rate."""

    key: int
    size: float
    noise_rate: Any = 0.0  # a number, or one for each point


class Filtered(NamedTuple):
    white: Array
    pivots: Array
    log_det: float
    checkpoints: list[tuple[Any, Any]]  # the filter's state at the start of each chunk


class Smoothed(NamedTuple):
    solved: Array  # C⁻¹Z
    d_noise: Array  # the derivative of f(Z) in each point's noise variance
    gradient: Array  # in the kernel's parameters


class Process:
    """``x`` has the points, if the kernel has groups, and is None otherwise."""

    def __init__(
        self, tiles: KernelTiles, lags: Array, x: Array | None, backwards: bool = False
    ) -> None:
        self.tiles, self.lags, self._x = tiles, lags, x
        h, _, pattern, damped = tiles.transition(lags[:1], 0)
        if backwards:  # as the state's covariance is I, Aᵀ carries it back in time
            pattern = pattern.T
        self.size, self.damped = len(h), np.array(damped, dtype=float)
        unrolled = len(h) <= _MOST_UNROLLED and len(lags) >= _FEWEST_POINTS
        self._pattern = np.ascontiguousarray(pattern)
        self._unrolled = tuple(map(tuple, pattern.tolist())) if unrolled else None

    def _run(self, name: str, dtype: type, *arguments: Any) -> Any:
        """One of the loops that take the pattern first."""
        return loop(name, dtype, self._unrolled)(self._pattern, *arguments)

    def mirrored(self) -> "Process":
        """The same states, from the last point to the first."""
        x = None if self._x is None else self._x[::-1]
        return Process(self.tiles, np.roll(self.lags[::-1], 1), x, backwards=True)

    def _transition(self, rows: slice, order: int) -> Transition:
        x = None if self._x is None else self._x[rows]
        return self.tiles.transition(self.lags[rows], order, x)

    def h(self, rows: slice) -> Array:
        """That of each of some points, (rows, D); or one for all, (1, D)."""
        x = None if self._x is None else self._x[rows]
        h = self.tiles.transition(np.zeros(1), 0, x).h
        return np.column_stack(np.broadcast_arrays(*h))

    def each_h(self) -> Iterator[tuple[slice, Array]]:
        """`h` of all the points, a block at a time."""
        chunks = self._x is not None and self._chunks(0)
        return ((rows, self.h(rows)) for rows in chunks or [slice(None)])

    @lazy
    def prior_variance(self) -> Any:
        """A number, or one for each point."""
        found = np.concatenate([np.vecdot(h, h) for _, h in self.each_h()])
        return float(found[0]) if len(found) == 1 else found

    def across(self) -> Array:
        """A, from the first point to the last."""
        transition = self.tiles.transition(self.lags.sum(keepdims=True), 0)
        entries = np.append(0, self._stepped(transition, 1, None)[1])
        return np.asarray(np.sign(self._pattern) * entries[abs(self._pattern)])

    def _chunks(self, k: int) -> list[slice]:
        D = self.size
        return blocks(len(self.lags), min(max(_CHUNK_ENTRIES // (D * (D + k)), 64), 2**15))

    def _stepped(self, transition: Transition, count: int, step: Step | None) -> tuple[Any, Any]:
        """h and the functions in A, as the loops take them."""
        dtype, products = complex if step else float, Products()
        h = np.empty((self.size, 1 if self._x is None else count), dtype)
        functions = np.empty((len(transition.functions), count), dtype)
        for array, items in (h, transition.h), (functions, transition.functions):
            for i, item in enumerate(items):
                array[i] = value_of(item)
                if step and (partial := as_jet(item).first.get(step.key)):
                    array.imag[i] = step.size * products.evaluate(partial)
        return h, functions

    def _inputs(
        self, chunk: slice, noise: Any, Z: Array, order: int, step: Step | None
    ) -> tuple[Transition, tuple[Any, Any, Any, Any]]:
        count, dtype = chunk.stop - chunk.start, complex if step else float
        transition = self._transition(chunk, order)
        variances = np.full(count, noise[chunk] if np.ndim(noise) else noise, dtype)
        if step:
            rate = step.noise_rate
            variances.imag = step.size * (rate[chunk] if np.ndim(rate) else rate)
        columns = np.array(Z[chunk], dtype, order="C")
        return transition, (*self._stepped(transition, count, step), variances, columns)

    def _tape(self, count: int, k: int, dtype: type) -> tuple[Any, Any]:
        D = self.size
        return np.empty((count, 2, D, D), dtype), np.empty((count, 1 + k, D + 1), dtype)

    def _state(self, k: int, dtype: type) -> tuple[Any, Any]:
        return np.zeros((self.size,) * 2, dtype), np.zeros((k, self.size), dtype)

    def _prior(self, k: int, dtype: type) -> tuple[Any, Any]:
        G, m = self._state(k, dtype)
        np.fill_diagonal(G, self.damped - 1)
        return G, m

    def filter(
        self, noise: Any, Z: Array, floor: float = 0.0, step: Step | None = None
    ) -> Filtered:
        k, dtype = Z.shape[1], complex if step else float
        (G, m), tape = self._prior(k, dtype), self._tape(0, k, dtype)
        white, pivots = np.empty(Z.shape), np.empty(len(Z), dtype)
        log_det, checkpoints = 0.0, []
        for chunk in self._chunks(k):
            checkpoints.append((G.copy(), m.copy()))
            _, inputs = self._inputs(chunk, noise, Z, 1 if step else 0, step)
            log_det += self._run(
                "forward", dtype, self.damped, *inputs, floor, (G, m), pivots[chunk], tape
            )
            white[chunk] = inputs[-1].real
        return Filtered(white, pivots.real, log_det, checkpoints)

    def smooth(
        self,
        noise: Any,
        Z: Array,
        order: int = 0,
        *,
        step: Step | None = None,
        checkpoints: list[tuple[Any, Any]] | None = None,
    ) -> Smoothed:
        """The pass back in time. Each chunk is filtered again, so that none has to be kept."""
        k, p, dtype = Z.shape[1], self.tiles.n_params, complex if step else float
        chunks = self._chunks(k)
        checkpoints = checkpoints or self.filter(noise, Z, step=step).checkpoints
        d_state = self._state(k, dtype)
        tape = self._tape(chunks[0].stop if chunks else 0, k, dtype)
        result = Smoothed(np.empty(Z.shape, dtype), np.empty(len(Z), dtype), np.zeros(p, dtype))
        for chunk, (G, m) in zip(chunks[::-1], checkpoints[::-1], strict=True):
            transition, inputs = self._inputs(chunk, noise, Z, order, step)
            h, functions, state = *inputs[:2], (G.copy(), m.copy())
            self._run(
                "forward", dtype, self.damped, *inputs, 0.0, state, result.d_noise[chunk], tape
            )
            d_h, d_functions = np.zeros_like(h), np.zeros_like(functions)
            outputs = d_h, d_functions, result.d_noise[chunk], result.solved[chunk]
            self._run("backward", dtype, self.damped, h, functions, tape, d_state, outputs)
            pairs = zip([*transition.h, *transition.functions], [*d_h, *d_functions], strict=True)
            for item, weights in pairs if order else ():
                for key, total in _pulled_back(as_jet(item), weights, step):
                    result.gradient[key] += total
        return result

    def variances(self, noise: Array, included: Array, floor: float) -> Array:
        """The posterior variance of the ``included`` states' sum, where the noise is infinite."""
        return np.concatenate([each[0] for each in self._smoothed(noise, included, floor)][::-1])

    def covariance(self, noise: Array, included: Array, floor: float) -> Array:
        """The lower triangle of the covariance that has those `variances`.

        For i < j it is wⱼᵀ Φⱼᵢ Pᵢ probeᵢ, in the terms of `combine`. Φ carries the filter's error.
        """
        chunks = list(self._smoothed(noise, included, floor))[::-1]
        variances, w, carried = map(np.concatenate, zip(*chunks, strict=True))
        covariance = np.diag(variances)
        for j, step in enumerate(self._error_transitions(noise)):
            carried[:j] = carried[:j] @ step
            covariance[j, :j] = carried[:j] @ w[j]
        return covariance

    def _error_transitions(self, noise: Array) -> Iterator[Array]:
        """Φᵀ to each unobserved point from the one before: a filter of zeros, started from I."""
        D, ends = self.size, np.flatnonzero(noise == np.inf) + 1
        (G, m), tape = self._prior(D, float), self._tape(0, D, float)
        zeros, longest = np.broadcast_to(0.0, (len(noise), D)), self._chunks(D)[0].stop
        for start, stop in pairwise([0, *ends]):
            m[:] = np.eye(D)
            for first in range(start, stop, longest):
                chunk = slice(first, min(first + longest, stop))
                _, inputs = self._inputs(chunk, noise, zeros, 0, None)
                pivots = np.empty(chunk.stop - first)
                self._run("forward", float, self.damped, *inputs, 0.0, (G, m), pivots, tape)
            yield m

    def _smoothed(self, noise: Array, included: Array, floor: float) -> Iterator[tuple[Array, ...]]:
        """The variance, w and P·probe of `combine`, for each chunk from the last.

        One filter runs each way, and ``floor`` is that of the one that runs back in time.
        """
        n, mirror = len(noise), self.mirrored()
        nothing, later = np.empty((n, 0)), self._prior(0, float)
        checkpoints = self.filter(noise, nothing).checkpoints
        for chunk, earlier in zip(self._chunks(0)[::-1], checkpoints[::-1], strict=True):
            past = self._unexplained(chunk, noise, earlier, 0.0)
            opposite = slice(n - chunk.stop, n - chunk.start)
            future = mirror._unexplained(opposite, noise[::-1], later, floor)[::-1].copy()
            probes = np.broadcast_to(self.h(chunk) * included, (len(noise[chunk]), self.size))
            found = np.empty(len(past)), *np.zeros((2, len(past), self.size))
            loop("combine")(past, future, probes[noise[chunk] == np.inf], *found)
            yield found

    def _unexplained(self, chunk: slice, noise: Array, state: Any, floor: float) -> Array:
        """The state's covariance at a chunk's unobserved points, given the points before each."""
        count = chunk.stop - chunk.start
        _, inputs = self._inputs(chunk, noise, np.empty((len(noise), 0)), 0, None)
        tape, pivots = self._tape(count, 0, float), np.empty(count)
        self._run("forward", float, self.damped, *inputs, floor, state, pivots, tape)
        return np.asarray(np.diag(self.damped) - tape[0][noise[chunk] == np.inf, 1])

    def multiply(self, V: Array, steps: Sequence[Step] | None = None) -> Array:
        """KV, (1, n, k); or its derivative along each step."""
        dtype, each = (float, [None]) if steps is None else (complex, list(steps))
        out = np.zeros((len(each), *V.shape))
        for upper in (False, True):
            states = np.zeros((len(each), V.shape[1], self.size), dtype)
            for chunk in self._chunks(V.shape[1])[:: -1 if upper else 1]:
                transition = self._transition(chunk, 0 if steps is None else 1)
                columns = np.array(V[chunk], order="C")
                for i, step in enumerate(each):
                    part = np.zeros(columns.shape, dtype)
                    h, functions = self._stepped(transition, len(columns), step)
                    self._run("multiply", dtype, h, functions, columns, upper, states[i], part)
                    out[i, chunk] += part.imag / step.size if step else part
        return out

    def paths(self, k: int, rng: np.random.Generator) -> Iterator[tuple[slice, Array]]:
        """k draws of the state from the prior, as (rows, k, D) for a chunk at a time."""
        state = rng.standard_normal((k, self.size))
        for chunk in self._chunks(k):
            path = rng.standard_normal((chunk.stop - chunk.start, *state.shape))
            transition = self._transition(chunk, 0)
            _, functions = self._stepped(transition, len(path), None)
            loop("simulate")(transition.pattern, functions, path, state)
            yield chunk, path


def _pulled_back(jet: Jet, weights: Any, step: Step | None) -> Iterator[tuple[int, Any]]:
    """Σ weights · ∂jet in each parameter. After a step, only the imaginary part of that."""
    products = Products()
    if step is None:
        yield from products.contract(weights, jet.first).items()
        return
    # With little noise these two parts all but cancel, so both must have this pass's rounding.
    for key, total in products.contract(weights.imag, jet.first).items():
        yield key, 1j * total
    second = {sum(pair) - step.key: p for pair, p in jet.partials(2).items() if step.key in pair}
    for key, total in products.contract(weights.real, second).items():
        yield key, 1j * step.size * total
