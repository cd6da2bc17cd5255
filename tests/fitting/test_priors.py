import numpy as np
import pytest
from scipy import stats

from gp.fitting.priors import Prior
from gp.parameters.roles import NOISE
from gp.parameters.transform import Transform


class OnlyADensity(stats.rv_continuous):
    def _pdf(self, x):
        return 2 * x

    def _cdf(self, x):
        return x * x


class OwnLogDensity(OnlyADensity):
    def logpdf(self, x):
        return super().logpdf(x) + 1


@pytest.mark.parametrize(
    "distribution",
    [
        stats.lognorm(0.7, scale=2),
        stats.lognorm(s=0.7, loc=0.1),
        stats.halfnorm(0, 3),
        stats.gamma(2, 0.1, 4),
        stats.beta(2, b=3, scale=5),
        stats.uniform(0.1, 0.9),
        stats.loguniform(0.1, 1),
        stats.truncnorm(-1, 2, loc=1, scale=0.5),
        stats.t(4, 1),
        stats.rv_histogram(([1, 3], [0, 0.4, 2]), density=False).freeze(),
        OnlyADensity(a=0, b=1)(scale=2),
        OwnLogDensity(a=0, b=1)(),
    ],
)
def test_the_density_is_scipys_inside_the_support_at_its_ends_and_beyond(distribution):
    prior, values = Prior(distribution, "s", NOISE), [1e-3, 0.1, 0.3, 0.75, 1.0, 2.0, 7.0]
    found = [prior.log_density(value) for value in values]
    np.testing.assert_allclose(found, distribution.logpdf(values), rtol=1e-13)


@pytest.mark.parametrize("u", [-2.0, 0.0, 1.5])
def test_the_derivatives_are_those_of_a_gamma_density(u):
    found = Prior(stats.gamma(3, scale=2), "s", NOISE).derivatives(u, Transform.of([NOISE]).take(0))
    np.testing.assert_allclose(found, [2 - np.exp(u) / 2, -np.exp(u) / 2], rtol=1e-7)
