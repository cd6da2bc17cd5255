"""
An orbit seen by two instruments
================================

A planet moves its star to and fro, spots on the turning star add a signal of their own, and each
spectrograph has its own zero point and noise. One fit models all of that. See
:doc:`/means_and_noise`.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import gp


class Orbit(gp.FormulaMean):
    """The radial velocity of a Keplerian orbit, with its periastron at ``t0``."""

    domains = {"period": "period", "t0": "location", "K": "positive", "e": (0, 1)}

    def formula(self, t, period, t0, K, e=0.1, omega=0.0):
        M = 2 * np.pi * (t - t0) / period
        E = M + e * np.sin(M)
        for _ in range(6):  # Newton's method on Kepler's equation
            E = E - (E - e * np.sin(E) - M) / (1 - e * np.cos(E))
        x, y = np.cos(E) - e, np.sqrt(1 - e**2) * np.sin(E)
        return K * ((x * np.cos(omega) - y * np.sin(omega)) / np.hypot(x, y) + e * np.cos(omega))


# %%
# The data are drawn from a known model, so that the fit can be checked against it.
rng = np.random.default_rng(1)
data = pd.DataFrame({"time": 2_460_000 + np.sort(rng.uniform(0, 150, 160))})
data["instrument"] = rng.choice(["north", "south"], len(data))
errors = rng.uniform(0.5, 1, len(data))

spots = gp.RBFKernel(4, 50) * gp.ExpSineSquaredKernel(1, 1, period=21)
planet = Orbit(period=4.31, t0=2_460_075, K=5, e=0.3, omega=1)
truth = gp.GP(spots, s=gp.GroupNoise(data.instrument, [0.7, 2]), prior_mean=planet)
velocity = truth.sample(data, noise=True, yerr=errors, rng=rng)[0]
velocity += np.where(data.instrument == "north", 120, -40)

# %%
# The star's rotation period is roughly known from its light curve. The orbit needs no guess.
activity = (gp.RBFKernel() * gp.ExpSineSquaredKernel(period=20)).named("activity")
orbit = Orbit()
noise, zero_points = gp.GroupNoise(data.instrument), gp.IndicatorBasis()
model = gp.GP(activity, data, velocity, noise, yerr=errors, prior_mean=[zero_points, orbit])
result = model.fit(fixed="exp_sine_squared.h")  # a product needs only one free amplitude
print(result)

# %%
# Each panel shows one component, and the data minus all the others.
residuals = velocity - model.mean(data)
grid = pd.DataFrame({"time": np.linspace(data.time.min(), data.time.max(), 600)})
grid["instrument"] = "north"
mean = model.mean(grid, component=activity)
reach = 2 * np.sqrt(model.var(grid, component=activity))
phase = np.linspace(0, 1, 200)

fig, (top, bottom) = plt.subplots(2, figsize=(9, 6), layout="constrained")
top.fill_between(grid.time - 2_460_000, mean - reach, mean + reach, color="0.85")
top.plot(grid.time - 2_460_000, mean, "k", linewidth=1)
bottom.plot(phase, orbit(orbit.t0 + orbit.period * phase), "k", linewidth=1)
for name, rows in data.groupby("instrument"):
    left, spread = residuals[rows.index], np.hypot(errors[rows.index], noise(rows))
    spot_signal = model.mean(rows, component=activity)
    top.errorbar(rows.time - 2_460_000, spot_signal + left, spread, fmt=".", label=name)
    bottom.errorbar((rows.time - orbit.t0) / orbit.period % 1, orbit(rows) + left, spread, fmt=".")
top.set(title="Stellar activity", xlabel="Julian date − 2,460,000", ylabel="velocity (m/s)")
top.legend()
bottom.set(title=f"The orbit, folded at {orbit.period:.3f} days", xlabel="phase")
bottom.set(ylabel="velocity (m/s)")
plt.show()
