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
NO_TRIMMING = {"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}


def run(options):
    import dask.array as da

    n_chunks, rows = (4, 5000) if options.quick else (70, CHUNK_ROWS)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.npy"
        whole = _write(path, n_chunks, rows)
        chunks = (rows,) * n_chunks, (COLUMNS + 1,)
        data = da.map_blocks(_reader(path), chunks=chunks, meta=np.empty((0, 0)))
        title = (
            f"n = {len(data):,}: {data.nbytes / 1e6:,.0f} MB of data, {WORKERS} workers with "
            f"{LIMIT / 1e6:.0f} MB each (seconds, checking the data included)"
        )
        table = Table(title, ["SparseGP, M=32", "evidence, fit", "worker's MB"])
        expected, seconds = _timed_jobs(whole)
        table.row("memory map", [*seconds, None])
        # In this order, as a cluster leaves its settings in this process's environment.
        for label, settings in ("cluster, no trimming", NO_TRIMMING), ("cluster, default", {}):
            answers, seconds, peak = _on_cluster(data, settings)
            for answer, reference in zip(answers, expected, strict=True):
                check_same(label, answer, reference)
            table.row(label, [*seconds, peak / 1e6])


def _on_cluster(data, settings):
    import dask
    from distributed import Client, LocalCluster

    with dask.config.set(settings):
        cluster = LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=LIMIT,
            host="127.0.0.1",
            dashboard_address=None,
            silence_logs="ERROR",
        )
    with cluster, Client(cluster) as client:
        answers, seconds = _timed_jobs(data)
        peaks = client.run(lambda dask_worker: max(dask_worker.monitor.quantities["memory"]))
    return answers, seconds, max(peaks.values())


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


def _timed_jobs(data):
    answers, seconds = [], []
    for job in _sparse, _linear:
        start = time.perf_counter()
        answers.append(job(data[:, :-1], data[:, -1]))
        seconds.append(time.perf_counter() - start)
    return answers, seconds


def _sparse(x, y):
    model = gp.SparseGP(gp.RBFKernel(1, 3), x, y, NOISE, inducing=32)
    return model.log_lh, model.dloglh_dtheta


def _linear(x, y):
    model = gp.EvidenceApproximation(gp.FourierBasis(2 * np.pi, 1), x, y)
    return model.fit().params, model.mN
