"""Both Dask models on more data than the workers' memory limits add up to."""

import tempfile
import time
from pathlib import Path

import numpy as np

import gp

from ..measure import check_same
from ..problems import NOISE, simulate
from ..report import Table

DEFAULT = False

WORKERS, LIMIT = 2, 400e6  # bytes for each
COLUMNS, CHUNK_ROWS = 8, 200_000


def run(options):
    import dask.array as da
    from distributed import Client, LocalCluster

    n_chunks, rows = (4, 5000) if options.quick else (70, CHUNK_ROWS)
    cluster = LocalCluster(
        n_workers=WORKERS,
        threads_per_worker=1,
        memory_limit=LIMIT,
        host="127.0.0.1",
        dashboard_address=None,
        silence_logs="ERROR",
    )
    with cluster, Client(cluster) as client, tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.npy"
        whole = _write(path, n_chunks, rows)
        chunks = (rows,) * n_chunks, (COLUMNS + 1,)
        data = da.map_blocks(_reader(path), chunks=chunks, meta=np.empty((0, 0)))
        title = (
            f"n = {len(data):,}: {data.nbytes / 1e6:,.0f} MB of data, {WORKERS} workers with "
            f"{LIMIT / 1e6:.0f} MB each (seconds, checking the data included)"
        )
        table = Table(title, ["cluster", "memory map"])
        for label, job in {"SparseGP, M=32, gradient": _sparse, "evidence, fit": _linear}.items():
            (answer, there), (expected, here) = _timed(job, data), _timed(job, whole)
            check_same(label, answer, expected)
            table.row(label, [there, here])
        peaks = client.run(lambda dask_worker: max(dask_worker.monitor.quantities["memory"]))
        print(f"The most that a worker held: {max(peaks.values()) / 1e6:.0f} MB")


def _write(path, n_chunks, rows):
    table = np.lib.format.open_memmap(path, "w+", shape=(n_chunks * rows, COLUMNS + 1))
    for k in range(n_chunks):
        table[k * rows : (k + 1) * rows] = np.column_stack(simulate(rows, COLUMNS, seed=k))
    table.flush()
    return table


def _reader(path):
    # A closure travels by value, so the workers import neither this module nor the peers.
    def read(block_info=None):
        start, stop = block_info[None]["array-location"][0]
        return np.array(np.load(path, mmap_mode="r")[start:stop])

    return read


def _timed(job, data):
    start = time.perf_counter()
    return job(data[:, :-1], data[:, -1]), time.perf_counter() - start


def _sparse(x, y):
    model = gp.SparseGP(gp.RBFKernel(1, 3), x, y, NOISE, inducing=32)
    return model.log_lh, model.dloglh_dtheta


def _linear(x, y):
    model = gp.EvidenceApproximation(gp.FourierBasis(2 * np.pi, 1), x, y)
    return model.fit().params, model.mN
