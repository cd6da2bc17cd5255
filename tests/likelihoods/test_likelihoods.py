"""Each likelihood against SciPy's distribution of the same name."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import gp
from tests.support import assert_close


def distribution(likelihood, f):
    match likelihood:
        case gp.Bernoulli():
            return stats.bernoulli(special.expit(f))
        case gp.Poisson():
            return stats.poisson(np.exp(f))
        case gp.NegativeBinomial(r=r):
            return stats.nbinom(r, r / (r + np.exp(f)))
    return stats.t(likelihood.nu, f, likelihood.s)


def averaged(function, mean, deviation):
    f = np.linspace(mean - 9 * deviation, mean + 9 * deviation, 40_001)
    return integrate.simpson(function(f) * stats.norm.pdf(f, mean, deviation), x=f)


def prior(likelihood, mean, deviation):
    return gp.LatentGP(gp.RBFKernel(deviation), None, None, likelihood, prior_mean=mean)


COUNTS = [gp.Poisson(), gp.NegativeBinomial(0.7), gp.NegativeBinomial(50)]


@pytest.mark.parametrize("likelihood", [gp.Bernoulli(), *COUNTS], ids=repr)
def test_densities_are_scipys(likelihood):
    values = [0, 1] if isinstance(likelihood, gp.Bernoulli) else [0, 1, 7, 29, 31, 1000]
    y, f = (each.ravel() for each in np.meshgrid(np.array(values, float), [-6, 0.3, 3, 7]))
    found = likelihood._log_density(y, f) + likelihood._log_constant(y)
    np.testing.assert_allclose(found, distribution(likelihood, f).logpmf(y), 1e-10, 1e-11)


def test_a_vast_r_gives_poissons_density_and_a_slope_that_keeps_its_digits():
    y, f, r = np.array([0.0, 3, 40]), np.array([0.5, 1, 3.5]), 1e10
    vast, rate = gp.NegativeBinomial(r), np.exp(f)
    assert_close(
        vast._log_density(y, f) + vast._log_constant(y), stats.poisson.logpmf(y, rate), 1e-8
    )
    assert_close(vast._in_parameters(y, f)[0, 0] * r**2, (y - (y - rate) ** 2) / 2, 1e-4)


@pytest.mark.parametrize("deviation", [0.01, 0.25, 1.2, 1.4, 5, 100])
@pytest.mark.parametrize("mean", [-4, 0.5])
def test_a_probability_is_integrated_however_vague_the_function(mean, deviation):
    model = prior(gp.Bernoulli(), mean, deviation)
    p, squared = (averaged(lambda f, k=k: special.expit(f) ** k, mean, deviation) for k in (1, 2))
    found, smooth = model.predict([0]), model.predict([0], noise=False)
    assert_close([found.mean, smooth.mean], [[p], [p]], 1e-6)
    assert_close(found.std, [np.sqrt(p * (1 - p))], 1e-6)
    assert_close(smooth.std, [np.sqrt(squared - p * p)], 1e-4)
    assert (found.lower[0], found.upper[0]) == tuple(stats.bernoulli(p).interval(0.95))
    assert_close(smooth.upper, [special.expit(stats.norm.ppf(0.975, mean, deviation))], 1e-12)


@pytest.mark.parametrize("likelihood", COUNTS, ids=repr)
@pytest.mark.parametrize(("mean", "deviation"), [(-3, 0.5), (0, 2), (2, 0.01), (3, 0.4), (6, 1)])
def test_a_counts_limits_are_its_quantiles(likelihood, mean, deviation):
    found = prior(likelihood, mean, deviation).predict([0], level=0.9)

    def cdf(y):
        return averaged(lambda f: distribution(likelihood, f).cdf(y), mean, deviation)

    for (limit,), probability in [(found.lower, 0.05), (found.upper, 0.95)]:
        assert limit == int(limit) >= 0
        assert cdf(limit - 1) < probability <= cdf(limit)
    first = averaged(np.exp, mean, deviation)
    second = averaged(lambda f: distribution(likelihood, f).var() + np.exp(2 * f), mean, deviation)
    assert_close([found.mean, found.std], [[first], [np.sqrt(second - first**2)]], 1e-5)


@pytest.mark.parametrize(("mean", "deviation"), [(0, 1.9), (0, 2.1), (-9, 6), (0, 30), (8, 5)])
def test_a_vague_rate_counts_only_up_to_a_ceiling_that_the_data_set(mean, deviation):
    model = gp.LatentGP(gp.RBFKernel(deviation, 1), [99], [29], gp.Poisson(), prior_mean=mean)
    found, narrow = model.predict([0], noise=False), min(deviation, 2)
    rates = np.exp(np.minimum(np.log(300), mean + deviation * (z := np.linspace(-9, 9, 10**5))))
    first, second = (
        max(
            np.average(rates**k, weights=stats.norm.pdf(z)),
            stats.lognorm(narrow, scale=np.exp(mean)).moment(k),
        )
        for k in (1, 2)
    )
    np.testing.assert_allclose([*found.mean, *found.std], [first, (second - first**2) ** 0.5], 1e-5)


def test_limits_of_counts_in_the_millions_follow_whichever_spread_is_wider():
    sharp, vague = (prior(gp.Poisson(), 16, each).predict([0]) for each in (1e-7, 0.5))
    assert (sharp.lower[0], sharp.upper[0]) == stats.poisson(np.exp(16)).interval(0.95)
    assert_close(vague.upper, [stats.lognorm(0.5, scale=np.exp(16)).ppf(0.975)], 1e-5)


@pytest.mark.parametrize("nu", [1, 4, 200])
@pytest.mark.parametrize("deviation", [0.01, 0.5, 20])
def test_limits_among_outliers_are_quantiles_of_the_long_tailed_noise(nu, deviation):
    likelihood = gp.StudentT(0.5, nu)
    found = prior(likelihood, 3, deviation).predict([0])
    for limit, probability in [(found.lower, 0.025), (found.upper, 0.975)]:
        reached = averaged(lambda f, y=limit: distribution(likelihood, f).cdf(y), 3, deviation)
        assert abs(reached - probability) < 1e-5
    assert found.mean == 3
    assert found.std == (
        np.inf if nu == 1 else pytest.approx(np.hypot(deviation, stats.t.std(nu) / 2))
    )


@pytest.mark.parametrize("likelihood", [gp.Bernoulli(), *COUNTS, gp.StudentT(0.5, 9)], ids=repr)
def test_drawn_observations_have_the_predicted_moments(likelihood):
    model = prior(likelihood, 1, 0.5)
    draws, found = model.sample([0], 40_000, rng=0, noise=True), model.predict([0])
    assert_close([draws.mean(), draws.std()], [found.mean[0], found.std[0]], 0.03)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: gp.StudentT(-1), "s must"),
        (lambda: gp.StudentT(nu=0), "nu must"),
        (lambda: gp.NegativeBinomial(0), "r must"),
    ],
)
def test_bad_settings_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize("likelihood", [gp.Bernoulli(), *COUNTS, gp.StudentT(0.5)], ids=repr)
@pytest.mark.parametrize(("mean", "deviation"), [(-3, 0.5), (1, 0.02), (0, 1.5), (-4, 9), (6, 0.6)])
def test_predictive_densities_are_right_far_into_the_tails(likelihood, mean, deviation):
    y = np.array([0.0, 1] if isinstance(likelihood, gp.Bernoulli) else [0.0, 1, 7, 300])
    f = np.linspace(mean - 40 * deviation, mean + 40 * deviation, 60_001).clip(-30, 30)
    prior = stats.norm.logpdf(np.linspace(-40, 40, len(f))) + np.log(80 / (len(f) - 1))
    density = distribution(likelihood, f)
    terms = getattr(density, "logpdf", None) or density.logpmf
    expected = special.logsumexp(terms(y[:, None]) + prior, axis=1)
    found = likelihood._log_predictive(y, *np.outer([mean, deviation**2, 0.25], np.ones(len(y))))
    np.testing.assert_allclose(found, expected, 1e-3, 1e-3)


@pytest.mark.parametrize(("mean", "deviation"), [(0, 2.5), (-9, 12), (0, 30), (8, 5)])
def test_limits_and_draws_pass_the_ceiling_only_as_far_as_a_deviation_of_2_would(mean, deviation):
    model = gp.LatentGP(gp.RBFKernel(deviation, 1), [99], [29], gp.Poisson(), prior_mean=mean)
    own, narrow = np.exp(mean + stats.norm.ppf(0.975) * np.array([deviation, 2]))
    expected = min(own, max(narrow, 300))
    assert_close(model.predict([0], noise=False).upper, [expected], 1e-9)
    assert_close(model.predict([0]).upper, [expected], 0.02)
    drawn = model.sample([0], 20_000, rng=0, noise=True)
    assert np.quantile(drawn, 0.975) == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("likelihood", [gp.Bernoulli(), gp.Poisson()], ids=repr)
@pytest.mark.parametrize(("mean", "deviation"), [(-2, 1.5), (1, 2)])
def test_a_scale_and_a_shift_stand_in_for_averaging_the_response(likelihood, mean, deviation):
    scale, shift = likelihood._averaged(deviation**2)
    expected = averaged(lambda f: distribution(likelihood, f).mean(), mean, deviation)
    assert likelihood._response(scale * mean + shift) == pytest.approx(expected, rel=0.02)
