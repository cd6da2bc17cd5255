"""
PRML 7.2: the relevance vector machine
======================================

A Gaussian bump stands at each of a hundred points, and each weight has its own α. The evidence
prunes all but a few, whose points are the relevance vectors. See :ref:`the guide <relevance>`.
"""

import matplotlib.pyplot as plt
import numpy as np

import gp

rng = np.random.default_rng(1)


def observe(n):
    x = rng.uniform(-10, 10, n)
    return x, np.sinc(x / np.pi) + 0.1 * rng.standard_normal(n)


x, t = observe(100)

# %%
# The fit
# -------
# The basis has a bias and then a bump for each point, so there are 101 weights.
model = gp.EvidenceApproximation(gp.GaussianBasis(x, width=2), x, t, alpha=np.ones(101))
result = model.fit()
print(result)

vectors = model.relevant[model.relevant > 0] - 1
fig, ax = plt.subplots(figsize=(7, 3.8), layout="constrained")
model.plot(ax, noise=True, label="mean")
ax.plot(x[vectors], t[vectors], "C0o", markersize=12, fillstyle="none", label="relevance vectors")
ax.legend()

# %%
# How sure it is
# --------------
# The model's posterior treats the choice of bumps as certain, so its band narrows between them.
# The result's predictions also include how that choice changes with the data.
grid = np.linspace(-10, 10, 300)
new_x, new_t = observe(5000)
coverage = {}
fig, axes = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
for ax, (name, source) in zip(axes, {"model": model, "result": result}.items(), strict=True):
    band, new = source.predict(grid, noise=False), source.predict(new_x)
    coverage[name] = np.mean((new.lower < new_t) & (new_t < new.upper))
    ax.fill_between(grid, band.lower, band.upper, alpha=0.3, label="95% band of the function")
    ax.plot(grid, np.sinc(grid / np.pi), "k--", label="truth")
    ax.set(title=f"{name}.predict: holds {coverage[name]:.1%} of new targets", xlabel="x")
axes[0].legend(loc="upper left", fontsize="small")
plt.show()
