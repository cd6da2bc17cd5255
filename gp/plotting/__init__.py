"""Pictures that check a fit. This module, and matplotlib with it, loads on first use."""

from gp.plotting.components import plot_components
from gp.plotting.evidence import plot_history
from gp.plotting.likelihood import plot_likelihood
from gp.plotting.loo import plot_loo
from gp.plotting.variogram import plot_variogram

__all__ = ["plot_components", "plot_history", "plot_likelihood", "plot_loo", "plot_variogram"]
