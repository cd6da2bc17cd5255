"""
A long time series
==================

100,000 uneven observations of a noisy oscillator on a slow drift, with a gap. The dense covariance
would take 80 GB; the state-space solver gives the same exact answers in linear time and memory. It
needs Numba. See :doc:`/time_series`.
"""

import matplotlib.pyplot as plt
import numpy as np

import gp

# %%
# The data are a draw from a known prior, so that the fit can be checked against it.
rng = np.random.default_rng(0)
t = np.sort(rng.uniform(0, 10_000, 100_000))
t = np.where(t > 5000, t + 20, t)

drift = gp.MaternKernel(h=2, w=150, nu=1.5, name="drift")
wave = gp.SHOKernel(h=1, period=7, q=15, name="wave")
truth = gp.GP(drift + wave, s=0.5, solver="statespace")
y = truth.sample(t, noise=True, rng=rng)[0]

# %%
# One run of the optimiser from a rough guess finds the parameters.
drift = gp.MaternKernel(h=1, w=100, nu=1.5, name="drift")
wave = gp.SHOKernel(h=1, period=6, q=5, name="wave")
model = gp.GP(drift + wave, t, y, s=1, solver="statespace")
result = model.fit(restarts=0)
print(result)
print("\ntrue values:", truth.params)

# %%
# The oscillation keeps its phase for a few periods, which carries the mean across the gap.
fig, (whole, gap) = plt.subplots(2, figsize=(9, 6), layout="constrained")
grid = np.linspace(t[0], t[-1], 2000)
whole.plot(t, y, ",", color="0.6")
whole.plot(grid, model.mean(grid, component=drift), "k", linewidth=1)
whole.set(title="All the data, and the drift", ylabel="y")
model.plot(gap, xlim=(4975, 5045), nstd=2)
gap.set(title="The gap, with two standard deviations", xlabel="time", ylabel="y")
plt.show()
