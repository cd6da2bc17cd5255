"""
Newton's method against L-BFGS
==============================

Two of SciPy's optimisers climb the same likelihood from the same start: a trust-region Newton
method on the exact Hessian, and L-BFGS-B on the gradient alone. Newton's method doubles its digits
at each of its last steps. A step costs more, by O(n³) operations for each parameter, so it gains
most where there are few parameters, or where the Hessian is wanted anyway for error bars.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

import gp

rng = np.random.default_rng(0)
x = rng.uniform(0, 4, (150, 3))
y = np.sin(2 * x[:, 0]) + np.cos(x[:, 1]) * x[:, 2] + 0.1 * rng.standard_normal(150)
model = gp.GP(gp.RBFKernel(h=1, w=[1, 1, 1]), x, y, s=0.5)
f = model.objective()


def descend(**settings):
    """The optimiser's result, and the points that it went through."""
    path = [f.x0]
    result = minimize(f.fun, f.x0, jac=f.jac, callback=lambda u: path.append(u.copy()), **settings)
    return result, path


# Below this gradient a step gains less than the rounding errors, which neither method can judge.
runs = {
    "Newton": descend(method="trust-exact", hess=f.hess, options={"gtol": 1e-4}),
    "L-BFGS-B": descend(method="L-BFGS-B", options={"gtol": 1e-4, "ftol": 0}),
}

fig, ax = plt.subplots(figsize=(7, 4), layout="constrained")
for name, (result, path) in runs.items():
    print(f"{name:8}  log likelihood {-result.fun:.6f} after {result.nit} steps")
    ax.semilogy([abs(f.jac(u)).max() for u in path], "o-", markersize=4, label=name)
ax.set(xlabel="step", ylabel="largest component of the gradient")
ax.legend()

# %%
# At the maximum, the Hessian describes the likelihood's shape. Dashed ellipses are what it
# predicts for the solid contours.
f.apply(runs["Newton"][0].x)
fig, ax = plt.subplots(figsize=(7, 4.5), layout="constrained")
gp.plotting.plot_likelihood(model, "h", "w[0]", ax=ax)
plt.show()
