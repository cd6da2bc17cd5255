"""Bayesian linear regression that chooses its own precisions and basis (PRML 3.3–3.5)."""

from gp.evidence.comparison import BasisComparison, compare_bases
from gp.evidence.model import EvidenceApproximation
from gp.evidence.validation import CrossValidation

__all__ = ["BasisComparison", "CrossValidation", "EvidenceApproximation", "compare_bases"]
