"""The linear algebra of a zero-mean GP, behind one narrow interface."""

from gp.solvers.base import Solver
from gp.solvers.choice import Choice
from gp.solvers.dense import DenseSolver

__all__ = ["Choice", "DenseSolver", "Solver"]
