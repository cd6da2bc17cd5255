"""Kernels for two input columns that between them use all that a tile can do."""

import numpy as np
from scipy import special

import gp
from tests.kernels.test_formula import Damped, accumulated, in_place, kernel_of


def masked(self, x1, x2, h, w):
    r = abs(x1 - x2) / w
    K = h * (1 - r)
    K[r > 1] = 0
    return K


def with_features(self, x1, x2, h, w):
    def features(x):
        u = x[..., 0] / w
        return np.stack([np.tanh(u), special.erf(u), special.expit(u), u.clip(-1, 1)], axis=-1)

    return h * (features(x1) * features(x2)).mean(-1)


def matern_of(distance):
    def formula(self, x1, x2, h, w):
        z = distance(x1, x2, w)
        return h**2 * (1 + z) * np.exp(-z)

    return kernel_of(formula, 1.3, [0.8, 2])


SHARED = gp.RBFKernel(1.1, 0.9)

KERNELS = {
    "rbf": gp.RBFKernel(1.2, 0.8),
    "rbf by column": gp.RBFKernel(1.2, [0.8, 1.5]),
    "gaussian": gp.GaussianKernel(2, [0.8, 1.5]),
    **{f"matern {nu}": gp.MaternKernel(1.2, [0.8, 1.5], nu) for nu in (0.5, 1.5, 2.5, 3.5)},
    "rational quadratic": gp.RationalQuadraticKernel(1.2, [0.8, 1.5], 0.7),
    "periodic": gp.PeriodicKernel(1.2, 0.8, 0.6),
    "exp sine squared": gp.ExpSineSquaredKernel(1.2, 0.8, 3),
    "cosine": gp.CosineKernel(1.2, 3),
    "constant": gp.ConstantKernel(1.2),
    "linear": gp.LinearKernel(1.2),
    "prml": gp.PRMLKernel(1, 4, 0, 5),
    **{f"oscillator {q}": gp.SHOKernel(1.2, 3, q) for q in (0.2, 0.5, 3)},
    "rotation": gp.RotationKernel(1.2, 3, 2, 1, 0.4),
    "rotated": (gp.MaternKernel(1.2, [0.8, 1.5]) + gp.CosineKernel(1, 3)).rotated(0.4),
    "sphere": gp.MaternKernel(1.2, 90).on_sphere(),
    "composite": 2 * SHARED * gp.CosineKernel(1, 5, columns=1) + SHARED + gp.ConstantKernel(),
    "columns": gp.RBFKernel(1, [1, 2], columns=[1, 0]) * gp.LinearKernel(columns=[0]),
    "damped": gp.SumKernel(Damped(1.3, 0.8, 1.7), columns=0),
    "masked": gp.SumKernel(kernel_of(masked, 2, 1.5), columns=1),
    "features": kernel_of(with_features, 1.3, 0.8),
    "white": kernel_of(lambda _, a, b, h: h**2 * (a == b).all(-1), 0.3),
    "sinc": kernel_of(lambda _, a, b, w: np.sinc((a - b) / w).prod(-1), [1.3, 0.8]),
    "power": kernel_of(lambda _, a, b, w, g: np.exp(-((abs(a - b) / w) ** g).sum(-1)), 0.8, 0.7),
    "norm": matern_of(lambda a, b, w: np.linalg.norm((a - b) / w, axis=-1)),
    "matmul": matern_of(lambda a, b, w: np.sqrt((a - b) ** 2 @ w**-2)),
    "in place": matern_of(in_place),
    "accumulated": matern_of(accumulated),
}
