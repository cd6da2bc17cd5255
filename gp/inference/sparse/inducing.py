"""Choosing inducing points by greedy variance (Burt, Rasmussen & van der Wilk 2020)."""

import numpy as np

from gp._backend.cpu import CPU
from gp._evaluate.tiles import KernelTiles
from gp._util.arrays import Array
from gp.inference.outputs import output_of_rows

_EXHAUSTED = 1e-14  # of the largest prior variance: what is left below it is rounding
_TIE = 1e-9  # variances this close count as equal, so that rounding does not decide

FIRST_COUNT, MODEST_COUNT = 512, 1024
_LARGER_COUNTS = (MODEST_COUNT, 1536, 2048, 3072, 4096)
_MOST_WORK = 1.1e12  # n M², beyond which a pass takes minutes
_MOST_SHARE = 0.7  # of the rows, beyond which the exact GP is far quicker


def larger_counts(count: int, n: int) -> list[int]:
    """Those that a fit may go on to."""
    most = max(min(_MOST_SHARE * n, (_MOST_WORK / n) ** 0.5), MODEST_COUNT)
    return [M for M in _LARGER_COUNTS if count < min(M, n) and most >= M]


def n_candidates(count: int) -> int:
    """How many rows to choose among. More cost time and, in many columns, crowd the corners."""
    return max(2 * count, 3072)


def choose(tiles: KernelTiles, candidates: Array, count: int) -> Array:
    """Candidates, each the one with the most variance left given those before it.

    This is a pivoted Cholesky factorisation that evaluates one column at a time. If it reaches the
    numerical rank, further candidates make up the count. The posterior drops those again, until a
    climb moves to shorter scales at which they count.
    """
    if len(candidates) <= count:
        return candidates
    left = tiles.diagonal(candidates)
    # All outputs get one variance, so that their units do not decide.
    output = output_of_rows(tiles.kernel, tiles.layout, candidates)
    sizes = np.bincount(output, left) / np.bincount(output)
    scale = (np.where(sizes > 0, sizes, 1.0) ** -0.5 if len(sizes) > 1 else np.ones(1))[output]
    left *= scale**2
    floor = _EXHAUSTED * left.max()
    if len(candidates) <= 3 * count:  # then LAPACK's whole factorisation is the faster
        K = tiles.fill(candidates)
        K *= scale
        K *= scale[:, None]
        order, _ = CPU.pivoted_cholesky(K.T, floor)
        return np.asarray(candidates[order[:count]])
    factor, chosen = np.empty((count, len(left))), list[int]()
    for j in range(count):
        if not (most := left.max()) > floor:
            break
        i = int((left >= (1 - _TIE) * most).argmax())
        factor[j] = tiles.fill(candidates[i : i + 1], candidates)[0] * (scale[i] * scale)
        factor[j] -= CPU.matmul(factor[:j].T, factor[:j, i : i + 1])[:, 0]
        factor[j] /= np.sqrt(left[i])
        left -= factor[j] ** 2
        left[i] = 0
        chosen.append(i)
    spare = np.delete(np.arange(len(left)), chosen)
    return candidates[[*chosen, *spare[: count - len(chosen)]]]
