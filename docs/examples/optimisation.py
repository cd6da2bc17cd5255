"""
Bayesian optimisation
=====================

Minimise a costly function in few evaluations. Each step evaluates it where the lower confidence
bound, the mean less two standard deviations, is lowest. `~gp.GP.dm_dx` and `~gp.GP.dvar_dx` give
that bound's exact slope, and `~gp.GP.append` adds the new point.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

import gp


def cost(x):
    return (6 * x - 2) ** 2 * np.sin(12 * x - 4)


def bound(x):
    return model.mean(x) - 2 * np.sqrt(model.var(x, noise=True))


def bound_slope(x):
    return model.dm_dx(x) - model.dvar_dx(x) / np.sqrt(model.var(x, noise=True))


# %%
# The function has no noise, but a small fixed ``s`` keeps the covariance regular as the points
# cluster. With so few points, bounds keep the length scale sensible.
x = np.linspace(0, 1, 5)
model = gp.GP(gp.MaternKernel(h=5, w=0.2), x, cost(x), s=1e-3, prior_mean="constant")
grid = np.linspace(0, 1, 200)

fig, axes = plt.subplots(2, 3, figsize=(9, 5.5), sharex=True, sharey=True, layout="constrained")
for step, ax in enumerate(axes.flat, 1):
    model.fit(fixed=["s"], bounds={"w": (0.15, 1)}, restarts=0)  # climbs from the last fit
    start = grid[bound(grid).argmin()]
    chosen = minimize(lambda x: bound(x)[0], [start], jac=bound_slope, bounds=[(0, 1)]).x

    model.plot(ax, nstd=2)
    ax.plot(grid, cost(grid), "C0--", linewidth=1, label="the function")
    ax.axvline(chosen[0], color="C2", label="next point")
    ax.set_title(f"step {step}")
    ax.label_outer()

    model.append(chosen, cost(chosen))

axes[0, 0].legend(loc="upper left")
print(f"lowest value {model.y.min():.3f} at x = {model.x[model.y.argmin()]:.3f}")
plt.show()
