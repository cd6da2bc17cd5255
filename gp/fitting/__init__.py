"""Choosing a model's parameters. This package knows models only through `protocol`."""

from gp.fitting.objective import Objective

__all__ = ["Objective"]
