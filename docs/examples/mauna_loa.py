"""
Forecasting CO₂ at Mauna Loa
============================

The model of Rasmussen & Williams, section 5.4.3: a trend, a season that changes slowly,
irregularities over a few years, and noise. ``fit()`` finds its eleven free parameters, and the
exact Hessian gives their error bars. ``make demo`` runs this script.
"""

import matplotlib.pyplot as plt
import numpy as np

import gp

# %%
# The kernel describes departures from a constant, which is estimated along with them.
year, ppm = gp.datasets.mauna_loa()

trend = gp.RBFKernel(h=50, w=50, name="trend")
decay = gp.RBFKernel(h=2, w=100, name="decay")
cycle = gp.ExpSineSquaredKernel(h=1, w=1, period=1, name="cycle")
irregular = gp.RationalQuadraticKernel(h=0.5, w=1, alpha=1, name="irregular")
weather = gp.RBFKernel(h=0.1, w=0.1, name="weather")
season = (decay * cycle).named("season")
model = gp.GP(trend + season + irregular + weather, year, ppm, s=0.1, prior_mean="constant")

# %%
# The period is known to be a year, and a product needs only one free amplitude.
result = model.fit(fixed=["cycle.period", "cycle.h"])
print(result)

# %%
# The band is for new measurements, so it includes the noise, and the parameters' uncertainty too.
grid = np.linspace(year[0], year[-1] + 20, 2000)
forecast = result.predict(grid)

fig, ax = plt.subplots(figsize=(9, 5), layout="constrained")
ax.plot(year, ppm, "k.", markersize=3, zorder=3, label="monthly means")
ax.plot(grid, forecast.mean, linewidth=0.8, label="posterior mean")
ax.fill_between(grid, forecast.lower, forecast.upper, alpha=0.25, linewidth=0, label="95% interval")
ax.set(xlabel="year", ylabel="CO$_2$ (ppm)", title="Mauna Loa: a 20-year forecast")
ax.legend(loc="upper left")
fig.savefig("mauna_loa.png", dpi=150)

# %%
# The data cannot tell the trend's level from the constant, so the two are shown together. The
# season can hold a level too, which is why its band is wide.
components = [[trend, "prior_mean"], season, irregular, weather]
axes = gp.plotting.plot_components(model, components, xlim=(year[0], year[-1] + 5), nstd=1.96)
axes[-1].set_xlabel("year")
axes[0].figure.supylabel("CO$_2$ (ppm), with 95% bands", fontsize="medium")
axes[0].figure.savefig("mauna_loa_components.png", dpi=150)
print("\nThe forecast is in mauna_loa.png, and its parts are in mauna_loa_components.png")
