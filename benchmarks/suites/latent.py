"""LatentGP and GPClassifier: agreement with peers, speed, held-out loss, outliers and growth."""

import warnings
from statistics import geometric_mean

import numpy as np
from GPy import core, inference, kern, likelihoods
from sklearn import datasets
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import gp
from gp.sklearn import GPClassifier

from ..measure import best_time, peak_memory
from ..report import Table

MOST_ROWS, QUICK_ROWS = 800, 60


def run(options):
    problems = list(_problems(options.data, QUICK_ROWS if options.quick else MOST_ROWS))
    _agreement()
    with warnings.catch_warnings(action="ignore"):  # the tables show who fell short
        _climbs(problems)
        _classifiers(problems)
    _outliers(2 if options.quick else 10)
    _growth((10**3, 10**4) if options.quick else (10**5, 10**6))


def _problems(folder, most):
    """Names, inputs and labels. A CSV file counts if its last column has two values."""
    digits, labels = datasets.load_digits(return_X_y=True)
    found = {
        "cancer": datasets.load_breast_cancer(return_X_y=True),
        "digits, odd": (digits, labels % 2),
        "wine": datasets.load_wine(return_X_y=True),
        "iris": datasets.load_iris(return_X_y=True),
    }
    for path in sorted(folder.glob("*.csv")) if folder else ():
        table = np.genfromtxt(path, delimiter=",", skip_header=1, ndmin=2, max_rows=most)
        if np.isfinite(table).all() and len(np.unique(table[:, -1])) == 2:
            found[path.stem[:12]] = table[:, :-1], table[:, -1]
    for name, (X, y) in found.items():
        rows = np.random.default_rng(0).permutation(len(y))[:most]
        yield f"{name} n={len(rows)} d={X.shape[1]}", X[rows], y[rows]


def _timed(job):
    """What a job returns, and its seconds once anything is compiled."""
    return job(), best_time(job)


def _agreement():
    def add(label, model, value, log_gradient):
        """The peers differentiate in the logarithms of h² and w."""
        ours = model.dloglh_dtheta * model.params / [2, 1]
        gap = abs(ours - log_gradient).max() / abs(ours).max()
        table.row(label, [f"{abs(model.log_lh / value - 1):.0e}", f"{gap:.0e}"])

    table = Table("Relative differences from the peers", ["log_lh", "gradient"])
    X, y = datasets.load_breast_cancer(return_X_y=True)
    peer = GaussianProcessClassifier(9 * RBF(5), optimizer=None).fit(scale(X), y)
    model = gp.LatentGP(gp.RBFKernel(3, 5), scale(X), y, gp.Bernoulli())
    add("classes, scikit-learn", model, *peer.log_marginal_likelihood(peer.kernel_.theta, True))

    x = np.linspace(0, 20, 200)[:, None]
    y = np.random.default_rng(0).poisson(np.exp(1 + np.sin(x)))
    laplace = inference.latent_function_inference.Laplace()
    laplace._mode_finding_tolerance = 1e-12
    peer = core.GP(x, y, kern.Matern32(1, 4, 2), likelihoods.Poisson(), inference_method=laplace)
    model = gp.LatentGP(gp.MaternKernel(2, 2, nu=1.5), x, y, gp.Poisson())
    add("counts, GPy", model, peer.log_likelihood(), peer.gradient * peer.param_array)


def _climbs(problems):
    columns = ["log_lh gp", "sklearn", "ms gp", "sklearn", "speed-up"]
    table = Table("One climb from h = w = 1, RBF kernel, standardised columns", columns)
    for label, X, y in problems:
        if len(np.unique(y)) == 2:
            found, seconds = np.transpose([_timed(job) for job in _climbers(scale(X), y)])
            table.row(
                label, [*(f"{v:.3f}" for v in found), *1e3 * seconds, seconds[1] / seconds[0]]
            )


def _climbers(X, y):
    return (
        lambda: gp.LatentGP(gp.RBFKernel(), X, y, gp.Bernoulli()).fit(restarts=0).log_lh,
        lambda: GaussianProcessClassifier(1.0 * RBF()).fit(X, y).log_marginal_likelihood_value_,
    )


CLASSIFIERS = [
    GPClassifier(),
    GaussianProcessClassifier(1.0 * RBF()),
    make_pipeline(StandardScaler(), GaussianProcessClassifier(1.0 * RBF())),
]


def _classifiers(problems):
    title = "GPClassifier on raw columns, against scikit-learn on raw and on standardised ones"
    columns = ["log loss gp", "raw", "scaled", "ms gp", "speed-up raw", "scaled"]
    table, ratios = Table(f"{title}; a quarter is held out", columns), []
    for label, X, y in problems:
        split = train_test_split(X, y, random_state=0, stratify=y)
        losses, seconds = np.transpose([_trial(each, *split) for each in CLASSIFIERS])
        ratios.append(seconds[1:] / seconds[0])
        table.row(label, [*losses, 1e3 * seconds[0], *ratios[-1]])
    table.row("geometric mean", ["", "", "", "", *map(geometric_mean, np.transpose(ratios))])


def _trial(classifier, X, X_new, y, y_new):
    found, seconds = _timed(lambda: classifier.fit(X, y).predict_proba(X_new))
    return log_loss(y_new, found), seconds


def _outliers(repeats, n=200):
    def truth(x):
        return np.sin(x) + np.sin(2.7 * x) / 2

    def error(model):
        return np.sqrt(np.mean((model.fit().predict(grid).mean - truth(grid)) ** 2))

    title = f"A tenth of {n} rows are outliers: error over that of a Gaussian fit to the clean rows"
    table = Table(title, ["StudentT", "worst", "Gaussian", "misjudged rows"])
    grid, options = np.linspace(0.2, 9.8, 200), {"prior_mean": "constant"}
    for size, signs in [(10, [-1, 1]), (10, [1]), (100, [1]), (1e7, [-1, 1])]:
        ratios, wrong = [], 0
        for rng in map(np.random.default_rng, range(repeats)):
            x, rows = rng.uniform(0, 10, n), rng.choice(n, n // 10, replace=False)
            y = truth(x) + 0.1 * rng.standard_normal(n)
            clean = error(gp.GP(gp.RBFKernel(), x, y, **options))
            y[rows] += 0.1 * size * rng.uniform(1, 3, len(rows)) * rng.choice(signs, len(rows))
            robust = gp.LatentGP(gp.RBFKernel(), x, y, gp.StudentT(), **options)
            ratios.append(np.array([error(robust), error(gp.GP(gp.RBFKernel(), x, y, **options))]))
            ratios[-1] /= clean
            wrong += len(np.setxor1d(rows, robust.outliers))
        label = f"{size:g} to {3 * size:g} σ, {'both ways' if signs[1:] else 'upwards'}"
        robust, plain = np.transpose(ratios)
        table.row(label, [robust.mean(), robust.max(), plain.mean(), wrong])


def _growth(sizes):
    table = Table("log_lh and gradient in state space, per point", ["ns", "peak bytes"])
    for kind in (gp.Bernoulli, gp.Poisson, gp.NegativeBinomial, gp.StudentT):
        for n in sizes:
            rng = np.random.default_rng(0)
            t = np.sort(rng.uniform(0, n / 50, n))
            y = kind()._draw(np.sin(t), 0, rng)
            model = gp.LatentGP(gp.MaternKernel(1, 2, nu=1.5), t, y, kind(), solver="statespace")

            def job(model=model):
                return model.copy(deep=False).dloglh_dtheta

            seconds = _timed(job)[1]
            table.row(f"{kind.__name__} n={n:.0e}", [1e9 * seconds / n, peak_memory(job) / n])
