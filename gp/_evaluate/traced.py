"""Doing a job by way of the kernel's `Program`."""

import math
from typing import Any

import numpy as np

from gp._evaluate.jobs import Job, Sums
from gp._evaluate.program import Arrays
from gp._evaluate.replay import Replay
from gp._evaluate.runner import may_compile
from gp._evaluate.tracing import Request, Tracer

# Each column of a thin matrix is a step for every pair. Beyond these, matrix products are quicker.
MOST_VECTORS = 4
_MOST_RANK = 16

_FEWEST_PAIRS = 2**13  # that repay tracing a user's formula afresh


def run(tracer: Tracer, job: Job) -> Sums | None:
    """None if the job has to be done directly, with ``out`` as it was."""
    (d, n), m, W = job.left.shape, job.right.shape[1], job.weights
    pairs, replayable = n * m >> job.upper, _replay_pays(tracer, d)
    if (pairs < _FEWEST_PAIRS and not tracer.is_ours) or not (replayable or may_compile(pairs)):
        return None
    rank, widths = _width(W.left) if W else None, (_width(job.V), _width(job.U))
    if max(widths) > MOST_VECTORS or (rank or 0) > _MOST_RANK:
        return None
    writes = job.out is not None
    request = Request(job.order, job.moving, job.depth, job.upper, writes, rank, *widths)
    # A discarded branch may divide by zero. Trouble that matters shows in the results.
    with np.errstate(all="ignore"):
        if (found := tracer.find(request, job.right[:, 0])) is None:
            return None
        (program, runner, keys), scalars = found
        assert runner
        engine = runner.choose(pairs, m)
        if isinstance(engine, Replay) and not replayable:
            return None
        outputs, values = program.form.outputs, program.points(scalars, *_sides(job))
        sums = np.zeros((len(outputs.row_sums), n)), np.zeros((len(outputs.column_sums), m))
        if not engine(Arrays(values, job.upper, W and W.matrix[None], job.out, *sums)):
            if writes:
                job.out[...] = 0
            return None
        if writes:
            return Sums()
        return _gathered(job, np.array([scalars[node] for node in program.factors]), keys, *sums)


def _replay_pays(tracer: Tracer, d: int) -> bool:
    """A replay takes the d input columns one by one.

    For built-in kernels, `Distances` takes many at once. A formula's jets have d² entries a pair.
    """
    return d <= 3 if tracer.is_ours else d > 1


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


def _gathered(job: Job, factors: Any, keys: Any, rows: Any, columns: Any) -> Sums | None:
    """From groups of sums, which leave out the matrices that are zero. None unless finite."""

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
