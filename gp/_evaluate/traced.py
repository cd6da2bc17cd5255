"""Doing a job by way of the kernel's `Program`."""

from typing import Any

import numpy as np

from gp._evaluate.jobs import Job, Sums
from gp._evaluate.program import Arrays
from gp._evaluate.replay import Replay
from gp._evaluate.tracing import Request, Tracer

# Each column of a thin matrix is a step for every pair. Beyond these, matrix products are quicker.
MOST_VECTORS = 4
_MOST_RANK = 16

# A replay takes several passes for each input column. `Distances` takes them all at once.
_MOST_REPLAYED = 3


def run(tracer: Tracer, job: Job) -> Sums | None:
    """None if the job has to be done directly, with ``out`` as it was."""
    W, V, U = job.weights, job.V, job.U
    rank = None if W is None else _width(W.left)
    writes = job.out is not None
    request = Request(
        job.order, job.moving, job.depth, job.upper, writes, rank, _width(V), _width(U)
    )
    if max(request.V, request.U) > MOST_VECTORS or (rank or 0) > _MOST_RANK:
        return None
    # A discarded branch may divide by zero. Trouble that matters shows in the results.
    with np.errstate(all="ignore"):
        if (found := tracer.find(request, job.right[:, 0])) is None:
            return None
        (program, runner, keys), scalars = found
        assert runner
        (d, n), m, outputs = job.left.shape, job.right.shape[1], program.form.outputs
        engine = runner.choose(n * m >> job.upper, m)
        if d > _MOST_REPLAYED and tracer.is_ours and isinstance(engine, Replay):
            return None
        left, right = {"left": job.left}, {"right": job.right}
        if W is not None and rank:
            left["left factor"], right["right factor"] = W.left.T, W.right.T
        if V is not None:
            right["V"] = V.T
        if U is not None:
            left["U"] = U.T
        rows, columns = (
            np.zeros((len(outputs.row_sums), n)),
            np.zeros((len(outputs.column_sums), m)),
        )
        weights = None if W is None else W.matrix[None]
        values = program.points(scalars, left, right)
        if not engine(Arrays(values, job.upper, weights, job.out, rows, columns)):
            if writes:
                job.out[...] = 0
            return None
        if writes:
            return Sums()
        factors = np.array([scalars[node] for node in program.factors])[:, None]
        rows = _spread(rows, factors, keys, job.depth, request.V + (W is not None))
        columns = _spread(columns, factors, keys, job.depth, request.U)
        if not np.isfinite(rows.sum() + columns.sum()):
            return None
    if W is None:
        return Sums(None, rows, columns)
    return Sums(rows[:, :, 0].sum(axis=1), rows[:, :, 1:], columns)


def _width(matrix: Any) -> int:
    return 0 if matrix is None else int(matrix.shape[1])


def _spread(sums: Any, factors: Any, keys: Any, depth: int, groups: int) -> Any:
    """Groups of sums as (depth, points, groups), with zeros for the matrices that have none."""
    sums = sums.reshape(groups, len(keys), sums.shape[1])
    sums *= factors
    if len(keys) < depth:
        sums, found = np.zeros((groups, depth, sums.shape[2])), sums
        sums[:, keys] = found
    return sums.transpose(1, 2, 0)
