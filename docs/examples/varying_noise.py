"""
Noise that varies
=================

With one noise level, the band is too wide where the data are quiet and too narrow where they are
not. `~gp.VaryingNoise` fits a level at each of a few knots. See :doc:`/means_and_noise`.
"""

import matplotlib.pyplot as plt
import numpy as np

import gp


def simulate(n, rng):
    x = rng.uniform(0, 10, n)
    return x, np.sin(x) + (0.05 + 0.6 * np.exp(-(((x - 6) / 1.5) ** 2))) * rng.standard_normal(n)


rng = np.random.default_rng(0)
(x, y), (new_x, new_y) = simulate(250, rng), simulate(4000, rng)

# %%
# Both models are judged on new data, by how often their 95% intervals hold where the noise is high.
noises = {"One level": 0, "Six knots": gp.VaryingNoise(np.linspace(0, 10, 6))}
fig, axes = plt.subplots(2, sharex=True, sharey=True, figsize=(9, 6), layout="constrained")
coverage, noisy = {}, abs(new_x - 6) < 1.5
for ax, (title, noise) in zip(axes, noises.items(), strict=True):
    model = gp.GP(gp.RBFKernel(), x, y, s=noise)
    result = model.fit()
    found = result.predict(new_x[noisy])
    coverage[title] = np.mean((found.lower < new_y[noisy]) & (new_y[noisy] < found.upper))
    model.plot(ax, nstd=2, noise=True)
    ax.set_title(f"{title}: BIC {result.bic:.0f}, {coverage[title]:.0%} held from 4.5 to 7.5")
print(result)
plt.show()
