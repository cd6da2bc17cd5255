"""The loops over a chunk of time, each for real or complex numbers.

`loops` compiles this file's text, and knows the code by that text alone. So it must import nothing
from the package.

The state has D entries and covariance I; see `gp.kernels.transition`. State arguments are updated
in place, so that the next chunk carries on from them. H has the h of each point as a column, or one
column for all.

The filter tracks G, the part of the state's covariance that the data so far explain. That needs
no process noise, and makes it the Cholesky factorisation of C, row by row. For states that are not
``damped``, G has the identity taken off: what is unexplained there shrinks for ever, and would be
lost in the rounding of 1.
"""

import math
from typing import Any

import numba
import numpy as np


@numba.njit(inline="always")
def table(pattern: Any) -> Any:
    """The pattern. `unrolled` replaces this function and the next."""
    return pattern


@numba.njit(inline="always")
def workspace(pattern: Any, like: Any) -> Any:
    """An empty (D, D) matrix of ``like``'s type, which must not be returned."""
    return np.empty(pattern.shape, like.dtype)


@numba.njit(forceinline=True)
def _assemble(A: Any, entries: Any, functions: Any, t: int) -> None:
    for i in range(len(A)):
        for j in range(len(A)):
            entry = entries[i, j]
            A[i, j] = functions[abs(entry) - 1, t] if entry else 0
            if entry < 0:
                A[i, j] = -A[i, j]


@numba.njit(forceinline=True)
def _copy(source: Any, target: Any, D: int) -> None:
    for i in range(D):
        for j in range(D):
            target[i, j] = source[i, j]


@numba.njit(forceinline=True)
def _read(h: Any, H: Any, t: int, D: int) -> None:
    for i in range(D):
        h[i] = H[i, min(t, H.shape[1] - 1)]


def forward(
    pattern: Any,
    damped: Any,
    H: Any,
    functions: Any,
    noise: Any,
    Z: Any,
    floor: float,
    state: Any,
    pivots: Any,
    tape: Any,
) -> float:
    """Filter the columns of Z, whitening them in place. Returns the log determinant.

    A point counts as unobserved if its noise is infinite, or if its pivot is not above the share
    ``floor`` of its prior variance. Unless ``tape`` is empty, it records what `backward` needs.
    """
    entries, (carried, m) = table(pattern), state
    D, k = len(entries), Z.shape[1]
    A, G, AG = workspace(pattern, H), workspace(pattern, H), workspace(pattern, H)
    h, v, moved = workspace(pattern, H)[0], workspace(pattern, H)[0], workspace(pattern, H)[0]
    _copy(carried, G, D)
    matrices, vectors = tape
    recording, zero = len(matrices) > 0, h.dtype.type(0)
    log_det, product = 0.0, 1.0
    for t in range(len(Z)):
        _read(h, H, t, D)
        _assemble(A, entries, functions, t)
        for i in range(D):
            for j in range(D):
                total = zero
                for c in range(D):
                    if entries[i, c]:
                        total += A[i, c] * G[c, j]
                AG[i, j] = total
        for i in range(D):
            for j in range(D):
                if j <= i:
                    total = zero
                    for c in range(D):
                        if entries[j, c]:
                            total += AG[i, c] * A[j, c]
                    G[i, j] = G[j, i] = total
        variance, prior = zero, 0.0
        for i in range(D):
            total = damped[i] * h[i]
            for j in range(D):
                total -= G[i, j] * h[j]
            v[i] = total
            variance += h[i] * total
            prior += h[i].real * h[i].real
        pivots[t] = pivot = variance + noise[t]
        observed = floor * prior < pivot.real < math.inf
        precision = 1 / pivot if observed else zero
        if recording:
            for i in range(D):
                vectors[t, 0, i] = v[i]
                for j in range(D):
                    matrices[t, 0, i, j], matrices[t, 1, i, j] = AG[i, j], G[i, j]
            vectors[t, 0, D] = precision
        for i in range(D):
            for j in range(D):
                G[i, j] += v[i] * v[j] * precision
        scale = math.sqrt(precision.real)
        for c in range(k):
            error = Z[t, c]
            for i in range(D):
                total = zero
                for j in range(D):
                    if entries[i, j]:
                        total += A[i, j] * m[c, j]
                moved[i] = total
                error -= h[i] * total
            if recording:
                for i in range(D):
                    vectors[t, 1 + c, i] = m[c, i]
                vectors[t, 1 + c, D] = error
            for i in range(D):
                m[c, i] = moved[i] + v[i] * (precision * error)
            Z[t, c] = error * scale
        if observed:  # a logarithm at every step would cost as much as all the rest
            product *= pivot.real
            if not 1e-50 < product < 1e50:
                log_det, product = log_det + math.log(product), 1.0
    _copy(G, carried, D)
    return log_det + math.log(product)


def backward(
    pattern: Any,
    damped: Any,
    H: Any,
    functions: Any,
    tape: Any,
    state: Any,
    outputs: Any,
) -> None:
    """Reverse `forward`, for the derivatives of f(Z) = −½ (log|C| + tr ZᵀC⁻¹Z).

    The outputs are those in H (added to), in the functions of A (added to) and in each point's
    noise, and C⁻¹Z.
    """
    matrices, vectors = tape
    d_H, d_functions, d_noise, solved = outputs
    entries, (carried, dm) = table(pattern), state
    D, k, zero = len(entries), len(dm), H.dtype.type(0)
    h, d_h = workspace(pattern, H)[0], workspace(pattern, H)[0]
    A, dA = workspace(pattern, H), workspace(pattern, H)
    dG, dGA = workspace(pattern, H), workspace(pattern, H)
    v, dv, moved = workspace(pattern, H)[0], workspace(pattern, H)[0], workspace(pattern, H)[0]
    _copy(carried, dG, D)
    for t in range(len(d_noise) - 1, -1, -1):
        _read(h, H, t, D)
        _assemble(A, entries, functions, t)
        precision = vectors[t, 0, D]
        for i in range(D):
            v[i], d_h[i] = vectors[t, 0, i], zero
        quadratic = zero
        for i in range(D):
            total = zero
            for j in range(D):
                total += dG[i, j] * v[j]
                dA[i, j] = 0
            dv[i] = 2 * precision * total
            quadratic += v[i] * total
        d_pivot = -precision * (0.5 + precision * quadratic)
        for c in range(k):
            weighted, pull = precision * vectors[t, 1 + c, D], zero
            for i in range(D):
                pull += precision * v[i] * dm[c, i]
                dv[i] += weighted * dm[c, i]
            solved[t, c] = weight = weighted - pull
            d_pivot += weighted * (0.5 * weighted - pull)
            for i in range(D):
                moved[i] = dm[c, i] + weight * h[i]
            for j in range(D):
                total, before = zero, vectors[t, 1 + c, j]
                for i in range(D):
                    if entries[i, j]:
                        total += A[i, j] * moved[i]
                        dA[i, j] += moved[i] * before
                        d_h[i] += weight * A[i, j] * before
                dm[c, j] = total
        d_noise[t] = d_pivot
        for i in range(D):
            dv[i] += d_pivot * h[i]
        for i in range(D):
            total = d_pivot * v[i] + damped[i] * dv[i]
            for j in range(D):
                total -= matrices[t, 1, i, j] * dv[j]
                dG[i, j] -= 0.5 * (dv[i] * h[j] + h[i] * dv[j])
            d_H[i, min(t, H.shape[1] - 1)] += d_h[i] + total
        for i in range(D):
            for j in range(D):
                total = zero
                for c in range(D):
                    if entries[c, j]:
                        total += dG[i, c] * A[c, j]
                dGA[i, j] = total
        for i in range(D):
            for j in range(D):
                entry = entries[i, j]
                if entry:
                    total = dA[i, j]
                    for c in range(D):
                        total += 2 * dG[i, c] * matrices[t, 0, c, j]
                    d_functions[abs(entry) - 1, t] += total if entry > 0 else -total
        for i in range(D):
            for j in range(D):
                if j <= i:
                    total = zero
                    for c in range(D):
                        if entries[c, i]:
                            total += A[c, i] * dGA[c, j]
                    dG[i, j] = dG[j, i] = total
    _copy(dG, carried, D)


def combine(past: Any, future: Any, probes: Any, out: Any, w: Any, P_probe: Any) -> None:
    """The variance of probeᵀ·state, from its covariances P given the past and F given the future.

    Given both, that is (P⁻¹ + F⁻¹ − I)⁻¹ = P (P + F − FP)⁻¹ F. The smoother's P − PΛP would lose
    eps/s² just before precise data, where P is near I and Λ is what a cancellation leaves.
    The variance is also wᵀP·probe, and both factors are given.
    """
    D = probes.shape[1]
    system = np.empty((D + 1, D + 1))  # bordered by F·probe and probeᵀP
    for t in range(len(out)):
        P, F, probe, most_P, most_F = past[t], future[t], probes[t], 0.0, 0.0
        system[:] = 0
        for i in range(D):
            for j in range(D):
                system[i, D] += F[i, j] * probe[j]
                system[D, i] += P[i, j] * probe[j]
                system[i, j] = P[i, j] + F[i, j]
                for c in range(D):
                    system[i, j] -= F[i, c] * P[c, j]
            most_F += probe[i] * system[i, D]
            most_P += probe[i] * system[D, i]
            P_probe[t, i] = system[D, i]
        # Elimination leaves minus the variance in the corner. What both sides know has no pivot.
        for c in range(D):
            best = c
            for i in range(c, D):
                if abs(system[i, c]) > abs(system[best, c]):
                    best = i
            for j in range(D + 1):
                system[c, j], system[best, j] = system[best, j], system[c, j]
            if system[c, c]:
                for i in range(c + 1, D + 1):
                    ratio = system[i, c] / system[c, c]
                    for j in range(c, D + 1):
                        system[i, j] -= ratio * system[c, j]
        out[t] = abs(max(min(-system[D, D], most_P, most_F), 0.0))  # never −0
        for i in range(D - 1, -1, -1):
            for j in range(i + 1, D):
                system[i, D] -= system[i, j] * w[t, j]
            w[t, i] = system[i, D] / system[i, i] if system[i, i] else 0


def multiply(
    pattern: Any, H: Any, functions: Any, V: Any, upper: bool, state: Any, out: Any
) -> None:
    """Add to ``out`` the lower triangle of K times V or, going back in time, the strict upper."""
    entries = table(pattern)
    D, n = len(entries), len(V)
    A, h, moved = workspace(pattern, H), workspace(pattern, H)[0], workspace(pattern, H)[0]
    for step in range(n):
        t = n - 1 - step if upper else step
        _read(h, H, t, D)
        _assemble(A, entries, functions, t)
        for c in range(V.shape[1]):
            if upper:
                for i in range(D):
                    out[t, c] += h[i] * state[c, i]
                for i in range(D):
                    state[c, i] += h[i] * V[t, c]
            for i in range(D):
                total = h.dtype.type(0)
                for j in range(D):
                    total += (A[j, i] if upper else A[i, j]) * state[c, j]
                moved[i] = total
            for i in range(D):
                state[c, i] = moved[i]
                if not upper:
                    state[c, i] += h[i] * V[t, c]
                    out[t, c] += h[i] * state[c, i]


def simulate(entries: Any, functions: Any, path: Any, state: Any) -> None:
    """Turn standard normal numbers, (n, k, D), into k paths of the state, in place."""
    n, k, D = path.shape
    A, Q, root = np.empty((D, D)), np.empty((D, D)), np.empty((D, D))
    moved = np.empty(D)
    for t in range(n):
        _assemble(A, entries, functions, t)
        for i in range(D):
            for j in range(D):
                Q[i, j] = i == j
                for c in range(D):
                    Q[i, j] -= A[i, c] * A[j, c]
        # Q, the covariance of the fresh noise, is singular at short lags: factorise with pivots.
        rank = 0
        while rank < D:
            best = 0
            for i in range(D):
                if Q[i, i] > Q[best, best]:
                    best = i
            if Q[best, best] < 1e-15:
                break
            for i in range(D):
                root[rank, i] = Q[i, best] / math.sqrt(Q[best, best])
            for i in range(D):
                for j in range(D):
                    Q[i, j] -= root[rank, i] * root[rank, j]
            rank += 1
        for c in range(k):
            for i in range(D):
                moved[i] = 0
                for j in range(D):
                    moved[i] += A[i, j] * state[c, j]
                for j in range(rank):
                    moved[i] += root[j, i] * path[t, c, j]
            for i in range(D):
                path[t, c, i] = state[c, i] = moved[i]
