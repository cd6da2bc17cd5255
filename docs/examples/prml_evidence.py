"""
PRML 3.5: the evidence approximation
====================================

Twenty-five noisy points of a sine, fitted by a weighted sum of Gaussian bumps. The evidence chooses
how many bumps, the weights' precision α and the noise's precision β. See :doc:`/evidence`.
"""

# sphinx_gallery_thumbnail_number = 3
import matplotlib.pyplot as plt
import numpy as np

import gp
from gp.plotting.evidence import plot_history

rng = np.random.RandomState(1643)
x = np.linspace(0, 1, 25) + rng.uniform(size=25) / 7
t = np.sin(2 * np.pi * x) + 0.15 * rng.randn(25)


def bumps(count):
    return gp.GaussianBasis(np.linspace(0, 1, count), width=0.2)


# %%
# How many basis functions
# ------------------------
# At a fixed α and the true β, the evidence leaps once the basis can follow the sine, and then falls
# slowly as more functions add nothing. Each basis also has a bias, which the table's M counts.
bases = {str(count): bumps(count) for count in range(1, 9)}
comparison = gp.compare_bases(bases, x, t, alpha=0.01, beta=1 / 0.15**2)
print(comparison)

fig, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
comparison.plot(left).set_xlabel("number of Gaussians")
comparison.plot_fits(right)

# %%
# Re-estimating α and β
# ---------------------
# The book's fixed-point iteration, with ten Gaussians, from α = β = 1.
model = gp.EvidenceApproximation(bumps(10), x, t)
result = model.fit(method="fixed-point")
print(result)

fig, ax = plt.subplots(figsize=(7, 3.2), layout="constrained")
plot_history(result, ax)

# %%
# The predictive distribution
# ---------------------------
# The band is one standard deviation of a new target.
fig, ax = plt.subplots(figsize=(7, 3.8), layout="constrained")
model.plot(ax, xlim=(-0.1, 1.3), noise=True, label="mean")
grid = np.linspace(-0.1, 1.3, 200)
ax.plot(grid, np.sin(2 * np.pi * grid), "C0--", label="truth")
ax.legend()

# %%
# Against cross-validation
# ------------------------
# Five folds score a grid of α and β. The evidence, with nothing held out, lands on the same ridge,
# at a stronger prior.
scores = model.cross_validate(np.geomspace(1e-3, 1e3, 60), np.geomspace(1, 1e3, 60))
fig, ax = plt.subplots(figsize=(7, 4.5), layout="constrained")
scores.plot(ax).plot(*model.params, "ko")
ax.annotate("evidence", model.params, xytext=(6, 6), textcoords="offset points")
plt.show()
