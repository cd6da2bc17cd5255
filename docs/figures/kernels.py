"""Each built-in kernel, beside draws from it."""

import matplotlib.pyplot as plt
import numpy as np

import gp


def show(*calls):
    """A row for each constructor call, which is also its title."""
    x = np.linspace(-4, 4, 401)
    size = (8, 1.55 * len(calls))
    _, rows = plt.subplots(len(calls), 2, figsize=size, width_ratios=[1, 2.2], squeeze=False)
    for call, (left, right) in zip(calls, rows, strict=True):
        kernel = eval(call, vars(gp))
        left.set_title(call, loc="left", family="monospace", fontsize="medium")
        left.plot(x, kernel(x, [1.0]), "k")
        left.axhline(0, color="0.8", linewidth=0.8, zorder=0)
        left.set_ylabel("k(x, 1)")
        right.plot(x, gp.GP(kernel).sample(x, 3, rng=np.random.default_rng(3)).T, linewidth=1)
        right.set_ylabel("draws")


def decaying():
    show(
        "RBFKernel(h=1, w=1)",
        "GaussianKernel(h=1, w=0.5)",
        "RationalQuadraticKernel(h=1, w=1, alpha=0.2)",
        "MaternKernel(h=1, w=1, nu=2.5)",
        "MaternKernel(h=1, w=1, nu=1.5)",
        "MaternKernel(h=1, w=1, nu=0.5)",
    )


def repeating():
    show(
        "CosineKernel(h=1, period=2)",
        "ExpSineSquaredKernel(h=1, w=0.7, period=2)",
        "PeriodicKernel(h=1, w=1, p=0.5)",
        "SHOKernel(h=1, period=1, q=5)",
        "RotationKernel(h=1, period=2, q0=5, dq=5, f=0.8)",
    )


def trends():
    show("ConstantKernel(h=1)", "LinearKernel(h=1)", "PRMLKernel(1, 4, 1, 0.5)")


def combined():
    show(
        "RBFKernel(h=2, w=3) + CosineKernel(h=0.4, period=0.7)",
        "RBFKernel(w=2) * ExpSineSquaredKernel(period=1)",
        "LinearKernel() * CosineKernel(period=1)",
    )
