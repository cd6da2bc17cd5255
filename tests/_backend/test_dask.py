import os
import pickle
import signal
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import gp
from gp import EvidenceApproximation, RBFKernel, SparseGP
from gp.solvers.neighbours import regressions
from tests.support import ask, assert_close, noisy_sine, peak_bytes, scattered

X, Y = scattered(3000, 2)
YERR = np.linspace(0.05, 0.2, len(Y))
XO = X[:5] / 2


def sparse(x, y, yerr=None):
    K = RBFKernel(1, [1.0, 1.5])
    return SparseGP(K, x, y, 0.1, inducing=20, yerr=yerr, prior_mean="linear")


def linear(x, y):
    return EvidenceApproximation(gp.PolynomialBasis(3), x, y, beta=50)


def assert_same(model, expected):
    for name in ["log_lh", "dloglh_dtheta", "mean", "var"]:
        assert_close(ask(model, name, XO), ask(expected, name, XO), 1e-9)


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(
        n_workers=3,  # one is left when the tests have killed two
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        # The scheduler has a status page even without a dashboard, by default on a fixed port.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=50,
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.mark.parametrize("scheduler", ["synchronous", "threads"])
@pytest.mark.parametrize(
    ("x_chunks", "y_chunks"),
    [((1100, 1), 700), (((1, 0, 2998, 1), 2), -1), (100, None), (None, 999)],
)
def test_any_chunking_gives_the_result_in_memory(scheduler, x_chunks, y_chunks):
    x = X if x_chunks is None else da.from_array(X, x_chunks)
    y = Y if y_chunks is None else da.from_array(Y, y_chunks)
    with dask.config.set(scheduler=scheduler):
        assert_same(sparse(x, y, da.from_array(YERR, 2000)), sparse(X, Y, YERR))
        assert_same(linear(x, y), linear(X, Y))


def test_filtered_rows_integers_and_dates_are_read_as_in_memory():
    dates = np.datetime64("2024-01-01") + np.arange(300) * np.timedelta64(1, "D")
    counts = (10 * noisy_sine(300)[1]).astype(np.int16)
    x, y = da.from_array(dates, 70), da.from_array(counts, 70)
    lazy = SparseGP(RBFKernel(9, 40), x[y != 0], y[y != 0], 1, yerr=0.5)
    eager = SparseGP(RBFKernel(9, 40), dates[counts != 0], counts[counts != 0], 1, yerr=0.5)
    assert_close(lazy.mean(dates[:9]), eager.mean(dates[:9]))


def test_the_first_bad_row_is_named():
    x = X.copy()
    x[[1234, 2900], 1] = np.nan, np.inf
    masked = da.ma.masked_array(da.from_array(Y, 500), np.arange(len(Y)) == 2001)
    for build in (sparse, linear):
        with pytest.raises(ValueError, match=r"x must hold .* row 1234 in column 1 is nan"):
            build(da.from_array(x, (500, 1)), Y)
        with pytest.raises(ValueError, match="row 2001"):
            build(X, masked)
        with pytest.raises(ValueError, match=r"3000 rows but . has 2999"):
            build(da.from_array(X), da.from_array(Y[1:]))
        with pytest.raises(ValueError, match="real numbers"):
            build(X, da.from_array(Y * 1j))
    with pytest.raises(ValueError, match="negative, but row 1500 is"):
        sparse(X, Y, da.from_array(0.125 - YERR, 400))


def test_assigning_to_the_users_array_leaves_the_model_alone():
    y = da.from_array(Y, 1000)
    model = sparse(X, y)
    y[:] = 0
    assert_close(model.log_lh, sparse(X, Y).log_lh)


@pytest.mark.slow
def test_the_data_are_never_gathered():
    x = da.random.default_rng(0).uniform(0, 3, (2_000_000, 2), chunks=(50_000, 2))
    y = da.sin(x[:, 0])

    def job():
        assert np.isfinite(SparseGP(RBFKernel(), x, y, 0.1, inducing=4, prior_mean=np.sin).log_lh)
        assert np.isfinite(EvidenceApproximation(np.cos, x, y).log_lh)

    with dask.config.set(scheduler="synchronous"):
        assert peak_bytes(job) < x.nbytes / 2


def test_the_rest_of_each_model_works_on_dask_arrays(tmp_path):
    groups = np.column_stack([X[:, 0], X[:, 1] > 0])
    x, y = da.from_array(groups, 1000), da.from_array(Y, 1000)
    basis = [gp.FourierBasis(5, 2, columns=0, bias=False), gp.IndicatorBasis(columns=1)]
    lazy, eager = (EvidenceApproximation(basis, *data) for data in [(x, y), (groups, Y)])
    for question in [
        lambda model: model.Phi,
        lambda model: model.loo().mean,
        lambda model: model.cross_validate([1, 9], [2, 5]).log_density,
        lambda model: model.to_gp().y,
        lambda model: model.fit().params,
    ]:
        assert_close(question(lazy), question(eager), 1e-7)
    for model in lazy, sparse(x, y):
        model.save(tmp_path / "model.npz")
        assert_close(gp.load(tmp_path / "model.npz").log_lh, model.log_lh)
        assert pickle.loads(pickle.dumps(model)).log_lh == model.copy().log_lh == model.log_lh
        assert model.plot(column=0).lines


@pytest.mark.slow
def test_importing_gp_does_not_load_dask():
    code = "import gp, sys; gp.SparseGP(gp.RBFKernel(), [0], [1], 1).log_lh; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert b"gp.inference.sparse" in loaded.split() and b"dask" not in loaded.split()


@pytest.mark.slow
def test_a_cluster_gives_the_result_in_memory(client):
    with dask.config.set(scheduler=client):
        x, y = client.persist([da.from_array(X, 800), da.from_array(Y, 800)])
        assert_same(sparse(x, y), sparse(X, Y))
        assert_same(linear(x, y), linear(X, Y))


@pytest.mark.slow
def test_a_cluster_takes_the_blocks_of_a_neighbour_model(client, monkeypatch):
    monkeypatch.setattr(regressions, "_TASK_ROWS", 700)
    K = gp.MaternKernel(1, [1, 2])
    with dask.config.set(scheduler=client):
        x = da.from_array(X, 800)
        assert_same(*(gp.NeighbourGP(K, each, Y, 0.1, neighbours=8) for each in (x, X)))


@pytest.mark.slow
@pytest.mark.parametrize("kind", [gp.GP, SparseGP])
def test_a_clusters_executor_gives_the_same_fit(client, kind):
    here, there = (kind(RBFKernel(), *noisy_sine(60)) for _ in range(2))
    result = there.fit(restarts=2, executor=client.get_executor())
    assert_close(result.params, here.fit(restarts=2).params, 1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("build", [sparse, linear])
def test_killing_a_worker_in_mid_pass_changes_nothing(client, tmp_path, build):
    fuse, parent = tmp_path / "fuse", os.getpid()

    def load(block, block_id=None):
        if block_id == (2,) and os.getpid() != parent and fuse.exists():
            fuse.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    with dask.config.set(scheduler=client):
        y = da.from_array(Y, 750).map_blocks(load, meta=Y[:0])
        model = build(da.from_array(X, 750), y)
        fuse.touch()
        assert_same(model, build(X, Y))
    assert not fuse.exists()


def test_a_memory_map_beside_a_dask_array_is_not_copied(tmp_path):
    x, y = scattered(200_000, 20)
    np.save(tmp_path / "x.npy", x)
    mapped, lazy = np.load(tmp_path / "x.npy", mmap_mode="r"), da.from_array(y, 10_000)
    model = EvidenceApproximation(None, mapped, lazy)
    with dask.config.set(scheduler="synchronous"):
        assert peak_bytes(lambda: model.log_lh) < x.nbytes / 4
    assert_close(model.log_lh, EvidenceApproximation(None, x, y).log_lh)


class Source:
    """A table in four parts, whose rows come in another order each time that they are loaded."""

    def __init__(self):
        self.loads = []
        rows = np.column_stack([X, Y, YERR]).reshape(4, -1, 4)

        def load(part):
            self.loads.append(part)
            return np.random.default_rng(len(self.loads)).permutation(rows[part])

        parts = [da.from_delayed(dask.delayed(load)(k), (750, 4), float) for k in range(4)]
        self.table = da.concatenate(parts)

    def passes(self):
        count, self.loads[:] = len(self.loads) / 4, []
        return count


def columns(table):
    return table[:, :2], table[:, 2], table[:, 3]


@pytest.mark.parametrize("filtered", [False, True])
def test_columns_of_one_table_are_read_once_in_each_pass(filtered):
    source, kept = Source(), (0.19 if filtered else 1) > YERR
    x, y, _ = columns(source.table[source.table[:, 3] < 0.19] if filtered else source.table)
    expected = linear(X[kept], Y[kept])
    model = linear(x, y)
    assert source.passes() == 1 + filtered  # which first counts the rows
    assert_close(model.mN, expected.mN)
    assert source.passes() == 1
    assert_close(np.sort(model.loo().mean), np.sort(expected.loo().mean), 1e-8)
    assert source.passes() == 1


def test_columns_of_one_table_stay_together_in_every_model():
    def given_points(x, y, yerr):
        return SparseGP(RBFKernel(), x, y, 0.1, inducing=X[:9], yerr=yerr, prior_mean="linear")

    source = Source()
    assert_same(given_points(*columns(source.table)), given_points(X, Y, YERR))
    x, y, yerr = columns(source.table)
    grown = gp.GP(RBFKernel(), X[:0], Y[:0])
    source.passes()
    grown.append(x, y, yerr)
    models = [grown, gp.GP(RBFKernel(), x, y, yerr=yerr)]
    assert source.passes() == 2
    taken = given_points(x, y, yerr)._snapshot(np.arange(len(Y)))
    for model in *models, taken:
        order = np.argsort(model.yerr)
        assert_close(np.column_stack([model.x, model.y])[order], np.column_stack([X, Y]), 0)


def test_columns_of_one_table_are_saved_together(tmp_path):
    x, y, _ = columns(Source().table)
    for build in linear, lambda x, y: SparseGP(RBFKernel(), x, y, 0.1, inducing=X[:9]):
        build(x, y).save(tmp_path / "model")
        assert_close(gp.load(tmp_path / "model").log_lh, build(X, Y).log_lh, 1e-9)


def shuffling_frame(reads):
    """Each reading of a partition has another order."""
    table = pd.DataFrame({"a": X[:60, 0], "y": 2 * X[:60, 0], "site": list("pqr") * 20})

    def load(i, columns=None):
        reads.append(i)
        part = table[20 * i : 20 * (i + 1)].sample(frac=1, random_state=len(reads))
        return part[columns or list(table)].reset_index(drop=True)

    return dd.from_map(load, range(3), meta=table[:0])


def test_the_columns_of_one_frame_are_read_once_and_stay_paired():
    frame = shuffling_frame(reads := [])
    x, y = frame[["a", "site"]], frame.y
    model = gp.GP(RBFKernel(), x, y, 0.1)
    assert_close(model.y, 2 * model.x[:, 0], 0)
    assert sorted(reads) == [0, 1, 2]


def test_the_advice_for_a_frame_that_is_to_stay_in_place_keeps_its_rows_paired():
    frame = shuffling_frame([])
    with pytest.raises(ValueError, match=r"at once.*table\[:, :-1\] and table\[:, -1\]"):
        EvidenceApproximation(None, frame[["a"]], frame.y)
    table = frame[["a", "y"]].to_dask_array(lengths=True)
    assert_close(EvidenceApproximation(None, table[:, :-1], table[:, -1], beta=1e12).mN, [2])


def test_a_model_of_dask_arrays_follows_its_basis_function():
    power = [1]
    x, y = da.from_array(X, 1000), da.from_array(Y, 1000)
    model = EvidenceApproximation(lambda x: x ** power[0], x, y)
    assert_close(model.mN, EvidenceApproximation(None, X, Y).mN)
    power[0] = 2
    assert_close(model.mN, EvidenceApproximation(None, X**2, Y).mN)


@pytest.mark.parametrize(
    "build", [linear, lambda x, y: gp.GP(RBFKernel(), x, y), gp.sklearn.EvidenceRegressor().fit]
)
def test_columns_that_were_converted_apart_are_refused_if_their_order_changes(build):
    frame = shuffling_frame([])
    with pytest.raises(ValueError, match=r"is read apart from [yt], and its rows change"):
        build(frame[["a"]].to_dask_array(lengths=True), frame.y.values)
