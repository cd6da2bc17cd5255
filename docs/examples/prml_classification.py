"""
PRML 6.4.5: classification
==========================

A Gaussian process over the log odds, squashed by the logistic function, is a prior over
probabilities. Laplace's approximation gives its posterior and the evidence. See :doc:`/latent`.
"""

# sphinx_gallery_thumbnail_number = 2
import matplotlib.pyplot as plt
import numpy as np
from scipy.special import expit, logsumexp

import gp

# %%
# The prior
# ---------
# One draw of the latent function, and the probability that it stands for, as in the book's
# figure 6.11.
grid = np.linspace(-1, 1, 300)
prior = gp.LatentGP(gp.RBFKernel(h=5, w=0.25), None, None, gp.Bernoulli())
draw = prior.sample(grid, rng=4)[0]

fig, (left, right) = plt.subplots(1, 2, figsize=(8, 3), layout="constrained")
left.plot(grid, draw)
right.plot(grid, expit(draw))
left.set(xlabel="x", ylabel="log odds")
right.set(xlabel="x", ylabel="probability")

# %%
# Two classes that overlap
# ------------------------
# Each class is a mixture of two Gaussians, so the best possible boundary is known. As in figure
# 6.12, the fitted one, in white, follows it, in dashes, wherever there are data.
rng = np.random.default_rng(0)
centres = np.array([[[-1, -0.8], [1, 0.9]], [[-0.6, 0.9], [1, -0.9]]])
spread = 0.6


def draw_points(n):
    labels = rng.integers(2, size=n)
    return centres[labels, rng.integers(2, size=n)] + spread * rng.normal(size=(n, 2)), labels


def true_log_odds(x):
    squares = ((x[..., None, None, :] - centres) ** 2).sum(axis=-1)
    return np.diff(logsumexp(-squares / (2 * spread**2), axis=-1))[..., 0]


x, t = draw_points(200)
model = gp.LatentGP(gp.RBFKernel(), x, t, gp.Bernoulli())
result = model.fit()
print(result)

fig, ax = plt.subplots(figsize=(6, 4.8), layout="constrained")
model.plot(ax)
mesh = np.meshgrid(np.linspace(*ax.get_xlim(), 100), np.linspace(*ax.get_ylim(), 100))
ax.contour(*mesh, true_log_odds(np.dstack(mesh)), [0], colors="k", linestyles="dashed")

# %%
# On new points
# -------------
# It makes hardly more mistakes than the best possible rule.
x_new, t_new = draw_points(5000)
errors = {
    "fitted": np.mean((result.predict(x_new).mean > 0.5) != t_new),
    "best possible": np.mean((true_log_odds(x_new) > 0) != t_new),
}
for name, share in errors.items():
    print(f"{name}: {share:.1%} wrong")
plt.show()
