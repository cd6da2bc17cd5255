"""Regression problems with few rows: subsets of real data, and test functions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn import datasets

TEST_ROWS = 300


class Problem(NamedTuple):
    label: str
    n: int
    draw: Callable  # (rng, count) -> x, y

    def split(self, seed):
        """x and y to train on, and x and y to test on."""
        x, y = self.draw(np.random.default_rng(seed), self.n + TEST_ROWS)
        return x[: self.n], y[: self.n], x[self.n :], y[self.n :]


def _subsets(name, table, sizes):
    """Of a table whose last column is the target."""

    def draw(rng, count):
        rows = table[rng.permutation(len(table))[:count]]
        return rows[:, :-1], rows[:, -1]

    d = table.shape[1] - 1
    return [Problem(f"{name[:14]} n={n} d={d}", n, draw) for n in sizes if n + 20 <= len(table)]


def _samples(name, function, d, noise, sizes):
    """Of a function on the unit cube. The noise is a share of the function's own deviation."""
    deviation = function(*np.random.default_rng(0).random((d, 2000))).std() or 1

    def draw(rng, count):
        x = rng.random((count, d))
        return x, function(*x.T) + noise * deviation * rng.standard_normal(count)

    return [Problem(f"{name} n={n} d={d}", n, draw) for n in sizes]


def forrester(a):
    return (6 * a - 2) ** 2 * np.sin(12 * a - 4)


def branin(a, b):
    a, b = 15 * a - 5, 15 * b
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def ishigami(*x):
    a, b, c = np.pi * (2 * np.array(x) - 1)
    return np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)


def friedman(a, b, c, d, e, *unused):
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def borehole(*x):
    low = np.array([0.05, 100, 63070, 990, 63.1, 700, 1120, 9855])
    high = np.array([0.15, 50000, 115600, 1110, 116, 820, 1680, 12045])
    rw, r, Tu, Hu, Tl, Hl, L, Kw = (low + (high - low) * np.transpose(x)).T
    log = np.log(r / rw)
    return 2 * np.pi * Tu * (Hu - Hl) / (log * (1 + 2 * L * Tu / (log * rw**2 * Kw) + Tu / Tl))


HARTMANN_MINIMUM = -3.32237
_RATES = np.array(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
)
_CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


def hartmann(*x):
    squares = (np.stack(x, axis=-1)[..., None, :] - _CENTRES) ** 2
    return -np.exp(-(_RATES * squares).sum(axis=-1)) @ [1, 1.2, 3, 3.2]


def plane(*x):
    return np.cos(np.arange(len(x))) @ np.array(x)


def nothing(*x):
    return 0 * x[0]


def problems(folder=None):
    found = [
        *_subsets("iris", datasets.load_iris().data, (5, 15, 60)),
        *_subsets("wine", datasets.load_wine().data[:, ::-1], (12, 40, 120)),  # alcohol
        *_subsets("diabetes", np.column_stack(datasets.load_diabetes(return_X_y=True)), (20, 100)),
        *_subsets("cancer", datasets.load_breast_cancer().data[:, ::-1], (25, 80)),  # radius
        *_samples("Forrester", forrester, 1, 0, (6, 12, 30)),
        *_samples("noisy Forrester", forrester, 1, 0.25, (8, 20, 30, 120)),
        *_samples("Branin", branin, 2, 0, (10, 25, 50)),
        *_samples("Ishigami", ishigami, 3, 0, (20, 60)),
        *_samples("Hartmann", hartmann, 6, 0, (30, 80)),
        *_samples("borehole", borehole, 8, 0, (15, 40, 100)),
        *_samples("noisy Friedman", friedman, 10, 0.2, (30, 100)),
        *_samples("noisy Friedman", friedman, 50, 0.2, (80,)),
        *_samples("noisy plane", plane, 20, 0.3, (15, 60)),
        *_samples("pure noise", nothing, 1, 1, (5, 30)),
        *_samples("pure noise", nothing, 5, 1, (12, 60)),
        *_samples("pure noise", nothing, 35, 1, (50,)),
    ]
    for path in sorted(folder.glob("*.csv")) if folder else ():
        table = np.genfromtxt(path, delimiter=",", skip_header=1, ndmin=2, max_rows=2000)
        if np.isfinite(table).all() and table.shape[1] > 1:
            found += _subsets(path.stem, table, (12, 30, 100))
    return found
