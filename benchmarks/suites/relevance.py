"""One α a weight against scikit-learn's ARDRegression, and its intervals on new data."""

import numpy as np
from sklearn.linear_model import ARDRegression
from threadpoolctl import threadpool_limits

import gp

from ..measure import best_time
from ..report import Table

SHAPES = [(2000, 200), (200, 1000), (50_000, 100)]
QUICK_SHAPES = [(200, 20), (20, 50)]
NEW_ROWS = 1000


def run(options):
    shapes = QUICK_SHAPES if options.quick else SHAPES
    _against_ard_regression(shapes, "default threads")
    # The peer alternates between NumPy's and SciPy's BLAS, whose threads then fight.
    with threadpool_limits(1):
        _against_ard_regression(shapes, "one thread")
        _against_ard_regression(shapes, "one thread and priors=None", priors=None)
    _coverage(2 if options.quick else 20)


def _sparse(n, size, seed=0):
    """Ten columns matter. Gives x, t, the basis, new x, and the function and targets there."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n + NEW_ROWS, size))
    f = x[:, :10] @ rng.standard_normal(10)
    t = f + 0.5 * rng.standard_normal(len(f))
    return x[:n], t[:n], None, x[n:], f[n:], t[n:]


def _sinc(n, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-10, 10, n + NEW_ROWS)
    f = np.sinc(x / np.pi)
    t = f + 0.1 * rng.standard_normal(len(f))
    return x[:n], t[:n], gp.GaussianBasis(x[:n], 2), x[n:], f[n:], t[n:]


def _unfitted(x, t, basis):
    return gp.EvidenceApproximation(basis, x, t, np.ones(len(x) + 1 if basis else x.shape[1]))


def _against_ard_regression(shapes, threads, **request):
    columns = ["ms gp", "sklearn", "speed-up", "evidence gp", "sklearn", "RMSE gp", "sklearn"]
    table = Table(f"Construction + fit with {threads}; log evidence; held-out error", columns)
    for shape in shapes:
        x, t, _, new, _, wanted = _sparse(*shape)

        def ours(x=x, t=t):
            model = _unfitted(x, t, None)
            model.fit(**request)
            return model

        def theirs(x=x, t=t):
            return ARDRegression(fit_intercept=False).fit(x, t)

        model, peer = ours(), theirs()
        # Its own score includes hyperpriors, so its precisions go through the same formula.
        alpha = np.where(peer.coef_ != 0, peer.lambda_, np.inf)
        same = gp.EvidenceApproximation(None, x, t, alpha, peer.alpha_)
        evidences = [f"{each.log_evidence:.2f}" for each in (model, same)]
        errors = [np.sqrt(np.mean((new @ w - wanted) ** 2)) for w in (model.mN, peer.coef_)]
        ms = [1e3 * best_time(job) for job in (ours, theirs)]
        table.row("N={} M={}".format(*shape), [*ms, ms[1] / ms[0], *evidences, *errors])


def _coverage(trials):
    columns = ["t: result", "model", "f: result", "model"]
    table = Table(f"Percent of new points within 95% intervals, over {trials} data sets", columns)
    problems = {
        "sinc, N=30": lambda seed: _sinc(30, seed),
        "sinc, N=100": lambda seed: _sinc(100, seed),
        "sparse, N=500 M=50": lambda seed: _sparse(500, 50, seed),
        "sparse, N=100 M=50": lambda seed: _sparse(100, 50, seed),
        "sparse, N=8 M=10": lambda seed: _sparse(8, 10, seed),
        "sparse, N=50 M=200": lambda seed: _sparse(50, 200, seed),
    }
    for name, problem in problems.items():
        shares = []
        for seed in range(trials):
            x, t, basis, new, f, wanted = problem(seed)
            model = _unfitted(x, t, basis)
            both = model.fit(), model
            shares.append(
                [
                    _within(each.predict(new, noise=noise), truth)
                    for noise, truth in [(True, wanted), (False, f)]
                    for each in both
                ]
            )
        table.row(name, [f"{share:.1f}" for share in 100 * np.mean(shares, axis=0)])


def _within(found, truth):
    return np.mean((found.lower <= truth) & (truth <= found.upper))
