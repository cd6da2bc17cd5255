"""Whether a job is compiled, replayed or left to be done directly, and doing it in the first two.

The three round differently. So that a script gives the same digits on every run, the choice goes by
the work that has been asked for, and never by the clock or by what the disk's cache holds.
"""

import math
import os
from collections import Counter
from collections.abc import Hashable
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from gp._evaluate.jobs import Job, Sums
from gp._evaluate.traced.loop import MOST_LANES, loop_for
from gp._evaluate.traced.program import Program
from gp._evaluate.traced.replay import Replay
from gp._evaluate.traced.tracing import Request, Tracer
from gp._util.threads import in_worker

SETTING = "GP_COMPILE"

# Each column of a thin matrix is a step for every pair. Beyond these, matrix products are quicker.
MOST_VECTORS = 4
_MOST_RANK = 16

# All in pairs of points. Compiling takes about as long as this many in NumPy, whatever the kernel.
_REPAYS = 10_000_000
_EACH_CALL = 10_000
_LARGE_JOB = 2**17  # in a worker
_FEWEST_PAIRS = 2**13  # that repay tracing a user's formula afresh


def run(tracer: Tracer, job: Job) -> Sums | None:
    """None if the job has to be done directly, with ``out`` as it was."""
    (d, n), m, W = job.left.shape, job.right.shape[1], job.weights
    rank, widths = _width(W.left) if W else None, (_width(job.V), _width(job.U))
    pairs, writes = n * m >> job.upper, job.out is not None
    fewest = 1 if tracer.is_ours else _FEWEST_PAIRS
    if pairs < fewest or max(widths) > MOST_VECTORS or (rank or 0) > _MOST_RANK:
        return None
    request = Request(job.order, job.moving, job.depth, job.upper, writes, rank, *widths)
    compiled = compiling_pays(tracer, request, pairs) and m >= MOST_LANES
    if not (compiled or _replay_pays(tracer, d)):
        return None
    # A discarded branch may divide by zero. Trouble that matters shows in the results.
    with np.errstate(all="ignore"):
        if (found := tracer.find(request, job.right[:, 0])) is None:
            return None
        program, scalars = found
        values = program.points(scalars, *_sides(job))
        sums = engine(program, compiled)(values, (n, m), job.upper, W and W.matrix[None], job.out)
        if writes and sums is None:
            job.out[...] = 0
        return sums and (Sums() if writes else _gathered(job, program, scalars, *sums))


def engine(program: Program, compiled: bool) -> Any:
    """A `Loop` if that is asked for and possible, and otherwise a `Replay`."""
    if compiled not in program.engines:
        loop = loop_for(program.form) if compiled else None
        program.engines[compiled] = loop or Replay(program.form)
    return program.engines[compiled]


def compiling_pays(tracer: Tracer, request: Request, pairs: int) -> bool:
    """For a job on this many pairs, which counts towards the next of its kind."""
    setting = os.environ.get(SETTING) or "auto"
    if setting not in ("auto", "always", "never"):
        raise ValueError(
            f"the environment variable {SETTING} must be auto, always or never, not {setting!r}"
        )
    if setting == "never" or not _has_llvm():
        return False
    if setting == "always":
        return True
    if in_worker():  # where the jobs that came before are an accident of scheduling
        return pairs >= _LARGE_JOB
    work = _work(tracer.structure)
    work[request] += pairs + _EACH_CALL
    return work[request] >= _REPAYS


def _replay_pays(tracer: Tracer, d: int) -> bool:
    """A replay takes the d input columns one by one.

    For built-in kernels, `Distances` takes many at once. A formula's arrays have d entries a pair.
    """
    return d <= 3 if tracer.is_ours else d > 1


@lru_cache(maxsize=1024)
def _work(structure: Hashable) -> Counter[Request]:
    return Counter()


@cache
def _has_llvm() -> bool:
    """Without loading it."""
    return find_spec("llvmlite") is not None


def _sides(job: Job) -> tuple[dict[str, Any], dict[str, Any]]:
    """What is known of each left point and of each right one, under a program's names for it."""
    left, right = {"left": job.left}, {"right": job.right}
    if job.weights and job.weights.left is not None:
        left["left factor"], right["right factor"] = job.weights.left.T, job.weights.right.T
    if job.V is not None:
        right["V"] = job.V.T
    if job.U is not None:
        left["U"] = job.U.T
    return left, right


def _gathered(
    job: Job, program: Program, scalars: list[Any], rows: Any, columns: Any
) -> Sums | None:
    """From groups of sums, which leave out the matrices that are zero. None unless finite."""
    keys, factors = program.keys, np.array([scalars[node] for node in program.factors])

    def spread(sums: Any, groups: int) -> Any:
        whole = np.zeros((groups, job.depth, sums.shape[1]))
        whole[:, keys] = sums.reshape(groups, len(keys), sums.shape[1]) * factors[:, None]
        return whole.transpose(1, 2, 0)

    total = DV = DU = None
    if job.weights:
        total = np.zeros(job.depth)
        total[keys], rows = rows[: len(keys)].sum(axis=1) * factors, rows[len(keys) :]
    if job.V is not None:
        DV = spread(rows, _width(job.V))
    if job.U is not None:
        DU = spread(columns, _width(job.U))
    finite = all(each is None or math.isfinite(each.sum()) for each in (total, DV, DU))
    return Sums(total, DV, DU) if finite else None


def _width(matrix: Any) -> int:
    return 0 if matrix is None else int(matrix.shape[1])
