r"""
PRML 6.4: Gaussian processes
============================

The book's kernel (6.63), through `~gp.PRMLKernel` and `~gp.GPRegression`:

.. math:: k(x, x') = \theta_0 \exp\left(-\frac{\theta_1}{2} \|x - x'\|^2\right)
          + \theta_2 + \theta_3\, x^\top x'
"""

# sphinx_gallery_thumbnail_number = 2
import warnings

import matplotlib.pyplot as plt
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import gp

rng = np.random.default_rng(0)
thetas = [(1, 4, 0, 0), (9, 4, 0, 0), (1, 64, 0, 0), (1, 0.25, 0, 0), (1, 4, 10, 0), (1, 4, 0, 5)]


def panels():
    """Each θ with axes of its own."""
    _, axes = plt.subplots(2, 3, figsize=(9, 5.5), sharex=True, sharey=True, layout="constrained")
    for theta, ax in zip(thetas, axes.flat, strict=True):
        ax.set_title(f"θ = {theta}")
        yield theta, ax


# %%
# Draws from the prior
# --------------------
# θ₀ is the variance, a larger θ₁ means *shorter* scales, θ₂ adds an offset and θ₃ a slope.
grid = np.linspace(-1, 1, 200)
for theta, ax in panels():
    ax.plot(grid, gp.GP(gp.PRMLKernel(*theta)).sample(grid, 5, rng=rng).T)


# %%
# Fits at those values
# --------------------
# Here β = 3. The band is one standard deviation of a new target (6.67), so it includes the noise.
def curve(x):
    return np.sin(2 * x) + 0.2 * np.sin(x) + 0.1 * x


def draw(model, ax):
    grid = np.linspace(-3.5, 3.5, 300)
    mean, std = model.predict(grid[:, None], return_std=True)
    ax.fill_between(grid, mean - std, mean + std, color="k", alpha=0.15, linewidth=0)
    ax.plot(grid, mean, "k", label="mean")
    ax.plot(grid, curve(grid), "C0--", label="truth")
    ax.plot(X, t, "r.", label="data")


X = rng.uniform(-3, 3, (50, 1))
t = curve(X[:, 0]) + 0.3 * rng.standard_normal(50)
for theta, ax in panels():
    model = gp.GPRegression(gp.PRMLKernel(*theta), beta=3).fit(X, t)
    draw(model, ax)
    ax.text(0.03, 0.93, f"log likelihood {model.log_lh:.1f}", transform=ax.transAxes)

# %%
# Learning θ and β
# ----------------
# The true β is 1 / 0.3², or 11.1.
model = gp.GPRegression(gp.PRMLKernel(2, 1, 0.01, 0.02), beta=1).fit(X, t, optimize_hparams=True)
print("θ =", model.kernel.theta.round(3), f"β = {model.beta:.2f}")

fig, ax = plt.subplots(figsize=(7, 3.5), layout="constrained")
draw(model, ax)
ax.set(xlabel="x", ylabel="t")
ax.legend()

# %%
# The same model in scikit-learn
# ------------------------------
# Its optimiser, from the same start, reaches the same log likelihood.
wide = (1e-10, 1e5)
kernel = (
    kernels.ConstantKernel(2) * kernels.RBF(1)  # θ₀, and a length of 1 / √θ₁
    + kernels.ConstantKernel(0.01, wide)  # θ₂
    + kernels.ConstantKernel(0.02, wide) * kernels.DotProduct(0, "fixed")  # θ₃
    + kernels.WhiteKernel(1)  # 1 / β
)
with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # that θ₃ tends to 0
    peer = GaussianProcessRegressor(kernel, alpha=0).fit(X, t)
print(f"gp            {model.log_lh:.4f}")
print(f"scikit-learn  {peer.log_marginal_likelihood_value_:.4f}")
plt.show()
