"""Choosing a model's parameters. This package knows models only through `protocol`."""

from gp.fitting.driver import maximise
from gp.fitting.objective import Objective
from gp.fitting.prediction import Prediction
from gp.fitting.report.result import FitResult, FitWarning, Maximum

__all__ = ["FitResult", "FitWarning", "Maximum", "Objective", "Prediction", "maximise"]
