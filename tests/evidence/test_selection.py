import numpy as np
import pytest
from scipy import special, stats

from gp import EvidenceApproximation, FitWarning, PolynomialBasis, compare_bases
from tests.evidence.reference import bumps, predict, random_design, sine, sine_model
from tests.support import assert_close

ALPHAS, BETAS = [0.1, 1, 30], [2, 40]


def scores(Phi, t, new, observed):
    """The squared errors and log densities, (2, alphas, betas, points)."""
    mean, var = np.array([[predict(Phi, t, a, b, new) for b in BETAS] for a in ALPHAS]).transpose(
        2, 0, 1, 3
    )
    return np.array([(mean - observed) ** 2, stats.norm(mean, var**0.5).logpdf(observed)])


@pytest.mark.parametrize(("shape", "folds"), [((23, 4), 5), ((7, 12), 3), ((9, 3), 9)])
def test_folds_match_refitting(shape, folds):
    Phi, t = random_design(*shape)
    held = np.arange(len(t)) % folds == np.arange(folds)[:, None]
    each = np.concatenate([scores(Phi[~k], t[~k], Phi[k], t[k]) for k in held], axis=-1)
    error, log_density = each.mean(axis=-1)
    result = EvidenceApproximation(None, Phi, t).cross_validate(ALPHAS, BETAS, folds)
    assert_close(result.error, error)
    assert_close(result.log_density, log_density)
    i, j = np.argwhere(log_density == log_density.max())[0]
    assert result.best == (ALPHAS[i], BETAS[j])


def test_a_holdout_set_is_scored_by_a_model_of_all_the_data():
    model, x = sine_model(), np.linspace(0, 1, 30_000)
    t = np.sin(2 * np.pi * x)
    result = model.cross_validate(ALPHAS, BETAS, holdout=(x, t))
    expected = scores(model.Phi, model.t, model.basis(x), t).mean(axis=-1)
    assert_close([result.error, result.log_density], expected)


def test_a_large_grid_with_one_point_per_fold_agrees_with_loo():
    grid = np.geomspace(1e-3, 1e3, 90)
    result = sine_model().cross_validate(grid, grid, folds=25)
    for i, j in [(0, 89), (89, 3), (40, 70)]:
        assert_close(
            result.log_density[i, j], sine_model(*grid[[i, j]]).loo().log_density.mean(), 1e-8
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alphas": [1, 0]}, "alphas must be positive, but row 1"),
        ({"betas": []}, "betas is empty"),
        ({"folds": 1}, "folds"),
        ({"folds": 26}, "25 points"),
        ({"holdout": 0.2}, "pair"),
        ({"holdout": ([1, 2], [1])}, "2 x and 1 t"),
    ],
)
def test_a_bad_grid_or_split_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        sine_model().cross_validate(**{"alphas": 1, "betas": 1} | options)


def test_bases_are_ranked_at_given_precisions():
    result = compare_bases([bumps(k) for k in range(1, 9)], *sine(), 0.01, 1 / 0.15**2)
    expected = [-139.91463, -128.09582, -130.65572, -12.02939, -10.72765, -11.20488, -10.95813]
    assert_close(result.log_evidence[:7], expected, 1e-7)
    assert_close(result.probability, special.softmax(result.log_evidence))
    assert result.best is result.models[4]
    assert str(result).splitlines()[1].startswith("GaussianBasis(5 centers, 0.2)")


@pytest.mark.parametrize("given", [{}, {"alpha": 0.3}, {"beta": 20}])
def test_what_is_not_given_is_fitted_for_each_basis(given):
    result = compare_bases({"few": bumps(4), "many": bumps(10)}, *sine(), **given)
    assert result.names == ["few", "many"]
    for model in result.models:
        alone = EvidenceApproximation(model.basis, *sine(), **given)
        assert_close(model.params, alone.fit(fixed=list(given)).params)


def test_ties_and_infinite_precisions_are_reported_and_the_first_wins():
    with pytest.warns(FitWarning, match=r"PolynomialBasis\(1\).*alpha runs to infinity"):
        result = compare_bases([PolynomialBasis(1), PolynomialBasis(0)], range(4), [1, -1, -1, 1])
    assert result.best is result.models[0]
    assert str(result).count("tied for best; alpha runs to infinity") == 2


@pytest.mark.parametrize("bases", [[], PolynomialBasis(1)])
def test_a_comparison_needs_a_collection(bases):
    with pytest.raises(ValueError, match="bases"):
        compare_bases(bases, *sine())
