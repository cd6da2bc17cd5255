"""Choosing one α per weight: Tipping and Faul's sequential algorithm (PRML 7.2.2).

As a function of one α, the evidence has one maximum, which follows from that column's sparsity s
and quality q: at s²/(q² − s), or at infinity if q² ≤ s. Each round adds columns, re-estimates or
prunes those that are in, and takes one Newton step in all the finite precisions, without which
two similar columns trade their weight for thousands of rounds.
"""

from typing import Any

import numpy as np
from scipy import linalg

from gp._backend.cpu import CPU
from gp._util.arrays import EPS, Array
from gp._util.threads import one_blas_thread
from gp.evidence.decomposition import row_squares
from gp.evidence.relevance import RelevanceEvidence, RelevanceLikelihood
from gp.evidence.search import ROUNDING, Found, status_of
from gp.fitting.weak_priors import ROWS_PER_PARAMETER

_SETTLED = 1e-9  # a gain in log evidence, for each row, that rounding errors could not fake
_GROWTH = 2, 0.5  # columns added in a round, and for each that is in, so that β keeps pace
_LONGEST = 3.0  # Newton step, in any logarithm
_LEFT_TO_NEWTON = 0.1  # re-estimates that gain less than this share of the best one
_SMALL = 2**20  # entries of a summary, up to which threads cost more than they save
_HALVINGS = 8
# With M ≥ N, some column always fits what is left. Once γ/N is above the first and the noise's
# share of t's variance below the second, that goes on down to rounding errors, to no purpose.
_CROWDED, _FAINT = 0.9, 1e-6


class Sequential:
    """Maximises within bounds on (α₀, α₁, …, β). A fixed value is both its bounds.

    With ``needs_rows``, it gives up once the rows are too few for the evidence to judge β.
    """

    def __init__(
        self, likelihood: RelevanceLikelihood, low: Array, high: Array, needs_rows: bool = False
    ) -> None:
        self._likelihood, self._low, self._high = likelihood, low, high.copy()
        self._most_finite = likelihood.n_rows / ROWS_PER_PARAMETER if needs_rows else np.inf
        self._given_most, self._n = high[-1], likelihood.n_rows
        self._variance = (likelihood.squares[-1] or 1.0) / self._n
        self._exact = 1 / (ROUNDING * self._variance)  # the β of rounding errors
        self._high[-1] = max(min(high[-1], self._exact), low[-1])
        self._least_gain = _SETTLED * max(1, self._n / 1e4)
        self._n_evaluations = 0

    def maximise(self, start: Array | None = None, max_iter: int = 1000) -> Found:
        """From no weights at all, unless there is a start."""
        if start is None:
            start = np.append(np.full(len(self._low) - 1, np.inf), 1 / self._variance)
        with one_blas_thread(self._likelihood.summary.rows.size <= _SMALL):
            now, history, converged = self._at(start), list[Array](), False
            while not converged and len(history) < max_iter:
                history.append(now.params)
                before = now.log_lh
                for move in (self._added, self._re_estimated):
                    now = self._better(now, move(now))
                now = self._newton(now)
                converged = now.log_lh - before < self._least_gain or self._interpolates(now)
                if len(now.finite) > 2 * self._most_finite:  # too many for later rounds to prune
                    break
            return self._found(now, history, converged)

    def best_of(self, restarts: int, rng: Any, max_iter: int) -> Found:
        """`maximise`, and again from the best so far with half its columns traded for others."""
        best, rng = self.maximise(None, max_iter), np.random.default_rng(rng)
        squares = self._likelihood.squares[:-1]
        for _ in range(restarts):
            start = best.evidence.params.copy()
            kept = np.flatnonzero(start[:-1] < np.inf)
            start[rng.choice(kept, len(kept) // 2, replace=False)] = np.inf
            new = rng.choice(len(squares), min(len(kept) + 1, len(squares)), replace=False)
            # Each could carry all of t.
            start[new] = np.where(squares[new], squares[new] / self._n / self._variance, np.inf)
            found = self.maximise(start, max_iter)
            best = max(best, found, key=lambda each: each.evidence.log_lh)
        return best._replace(n_evaluations=self._n_evaluations)

    def re_estimate(self, start: Array, max_iter: int, tol: float) -> Found:
        """Re-estimate all the precisions at once (PRML 7.87 and 7.88). None returns from ∞."""
        now, history, converged = self._at(start), list[Array](), False
        while not converged and len(history) < max_iter:
            history.append(now.params)
            gamma, params = 1 - now.cov.diagonal(), now.params.copy()
            with np.errstate(all="ignore"):
                # An α that only grows is taken for infinite once its weight is nearly all prior.
                lost = (gamma < 1e-4) & (now.weights**2 <= np.maximum(gamma, EPS))
                params[now.kept] *= np.where(lost, np.inf, np.maximum(gamma, EPS) / now.weights**2)
                params[-1] *= max(self._n - now.gamma, EPS) / (now.residual**2).sum()
                old, now = now, self._at(params)
                change = now.params[old.finite] / old.params[old.finite] - 1
            converged = bool((abs(change) <= tol).all())
        return self._found(now, history, converged)

    def _found(self, end: RelevanceEvidence, history: list[Array], settled: bool) -> Found:
        exact = self._exact / 2 < end.params[-1] < self._given_most
        no_noise = bool(exact or self._interpolates(end))
        status = status_of((False, no_noise))
        if not (settled or no_noise):
            status = f"stopped at max_iter={len(history)}, before every precision had settled"
        few_rows = len(end.finite) > self._most_finite
        return Found(end, history, status, self._n_evaluations, (False, no_noise), few_rows)

    def _interpolates(self, now: RelevanceEvidence) -> bool:
        faint = self._given_most == np.inf and now.params[-1] * self._variance > 1 / _FAINT
        return bool(faint and len(now.params) > self._n and now.gamma > _CROWDED * self._n)

    def _at(self, params: Array) -> RelevanceEvidence:
        self._n_evaluations += 1
        return self._likelihood.at(params.clip(self._low, self._high))

    def _better(self, now: RelevanceEvidence, params: Array) -> RelevanceEvidence:
        if np.array_equal(params, now.params) or not (params > 0).all():
            return now
        new = self._at(params)
        return new if new.log_lh > now.log_lh else now

    def _added(self, now: RelevanceEvidence) -> Array:
        """Bring in the column that gains most, and again, updating s and q (PRML 7.106, 7.107)."""
        params, beta, k = now.params.copy(), now.params[-1], len(now.kept)
        rows, squares = self._likelihood.summary.rows, beta * self._likelihood.squares
        out = (params == np.inf) & (self._low < np.inf) & (squares > 0)
        if not out.any():
            return params
        # ΦᵀC⁻¹Φ = βΦᵀΦ − BᵀB, and each new column gives B a row.
        B = np.zeros((k + int(_GROWTH[0] + _GROWTH[1] * k), len(params)))
        B[:k] = CPU.matmul(CPU.matmul(now.rows[:, :-1], now.root).T, rows) * np.sqrt(beta)
        s = squares - row_squares(B.T)
        q = CPU.matmul(rows.T, now.residual[:, None])[:, 0] * np.sqrt(beta)
        floor = 100 * EPS * squares  # what a subtraction can resolve
        for row in range(k, len(B)):
            s = np.maximum(s, floor)
            with np.errstate(all="ignore"):
                alpha = _best(s, q).clip(self._low, self._high)
                gains = np.where(out & (alpha < np.inf), _gain(alpha, s, q), 0)
            if gains[i := gains.argmax()] < self._least_gain:
                break
            params[i], out[i] = alpha[i], False
            coupling = beta * CPU.matmul(rows.T, rows[:, [i]]) - CPU.matmul(B.T, B[:, [i]])
            B[row] = coupling[:, 0] / np.sqrt(alpha[i] + s[i])
            q = q - B[row] * q[i] / np.sqrt(alpha[i] + s[i])
            s -= B[row] ** 2
        return params

    def _re_estimated(self, now: RelevanceEvidence) -> Array:
        """Move the α that gains most to its own maximum, and again, updating the posterior."""
        params, kept = now.params.copy(), now.kept
        cov, weights, alpha = np.array(now.cov, order="F"), now.weights, np.ones(len(kept))
        low, high = self._low[kept] / params[kept], self._high[kept] / params[kept]
        least = self._least_gain
        for _ in range(len(kept)):
            with np.errstate(all="ignore"):
                s, q = np.maximum(1 / cov.diagonal() - alpha, 0), weights / cov.diagonal()
                best = _best(s, q).clip(low, high)
                gains = np.where(alpha < np.inf, _gain(best, s, q) - _gain(alpha, s, q), 0)
            # However little it gains, a weight whose best α is infinite goes.
            gains[(best == np.inf) & (alpha < np.inf)] += 2 * least
            if not gains[i := gains.argmax()] > least:
                break
            least = max(least, min(gains[i], 1) * _LEFT_TO_NEWTON)
            column, change = cov[:, i].copy(), best[i] - alpha[i]
            factor = 1 / (column[i] + 1 / change)
            cov = linalg.blas.dger(-factor, column, column, a=cov, overwrite_a=True)
            weights, alpha[i] = weights - factor * weights[i] * column, best[i]
        params[kept] *= alpha
        return params

    def _newton(self, now: RelevanceEvidence) -> RelevanceEvidence:
        where, values = now.finite, now.params[now.finite]
        free = np.where(now.slopes > 0, values < self._high[where], values > self._low[where])
        if not free.any():
            return now
        step = np.zeros(len(now.params))
        step[where[free]] = _uphill(-now.curvature[np.ix_(free, free)], now.slopes[free])
        for fraction in 0.5 ** np.arange(_HALVINGS):
            if (new := self._better(now, now.params * np.exp(fraction * step))) is not now:
                return new
        return now


def _uphill(curvature: Array, slopes: Array) -> Array:
    """Newton's step, damped as Levenberg's is until it is short and leads to a maximum."""
    for damping in (0, *np.geomspace(1e-6, 1e20, 27)):
        damped = curvature + damping * np.eye(len(slopes))
        _, step, failed = linalg.lapack.dposv(damped, slopes, lower=True)
        if not failed and abs(step).max() <= _LONGEST:
            return np.asarray(step)
    return np.zeros(len(slopes))


def _best(s: Array, q: Array) -> Array:
    """PRML 7.101."""
    return np.where((q * q > s) & (s > 0), s / (q * q / s - 1), np.inf)


def _gain(alpha: Array, s: Array, q: Array) -> Array:
    """In log evidence, over leaving the column out (PRML 7.97)."""
    return np.asarray(q * q / (alpha + s) - np.log1p(s / alpha)) / 2
