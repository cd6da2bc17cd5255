"""The solver for time series: a Kalman filter, in O(n). Importing this package loads Numba."""

from gp.solvers.statespace.solver import StateSpaceSolver

__all__ = ["StateSpaceSolver"]
