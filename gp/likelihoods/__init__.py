"""How observations follow from a latent function: classes, counts, or numbers with outliers."""

from gp.likelihoods.base import Likelihood, LogConcave
from gp.likelihoods.bernoulli import Bernoulli
from gp.likelihoods.counts import NegativeBinomial, Poisson
from gp.likelihoods.student import StudentT

__all__ = ["Bernoulli", "Likelihood", "LogConcave", "NegativeBinomial", "Poisson", "StudentT"]
