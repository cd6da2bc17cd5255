import copy
import pickle

import mpmath
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import PolynomialFeatures

import gp
from gp import FourierBasis, GaussianBasis, IndicatorBasis, PolynomialBasis
from gp._inputs import read_points
from gp.bases import bind
from tests.support import assert_close, differences, peak_bytes

X = np.random.default_rng(0).uniform(-2, 2, (7, 3))
SMOOTH = [
    GaussianBasis(X[:4], 1.5),
    GaussianBasis(X[:4, :2], [1, 2], columns=[2, 0], bias=False),
    GaussianBasis([0, 1], 0.7, columns=1),
    PolynomialBasis(3),
    PolynomialBasis(0),
    PolynomialBasis(4, columns=-1, bias=False),
    FourierBasis(3, 2),
    FourierBasis([3, 5], 3, columns=[1, 2]),
]


def bound_to(basis, x):
    return bind(basis, *read_points(x))


def test_gaussian_and_polynomial_columns_match_scikit_learn():
    assert_close(GaussianBasis(X[:4], 2, bias=False)(X), rbf_kernel(X, X[:4], gamma=1 / 8))
    assert_close(PolynomialBasis(3)(X), PolynomialFeatures(3).fit_transform(X))
    assert_close(PolynomialBasis(5)(X[:, 0]), np.vander(X[:, 0], 6, increasing=True))


def test_fourier_columns_keep_their_phase_far_from_the_origin():
    x = 1.7e9 + np.arange(5) / 8
    with mpmath.workdps(40):
        expected = [
            [1]
            + [
                f(2 * mpmath.pi * j * v / 0.3)
                for j in range(1, 9)
                for f in (mpmath.sin, mpmath.cos)
            ]
            for v in x.tolist()
        ]
    assert_close(FourierBasis(0.3, 8)(x), expected, 1e-13)


@pytest.mark.parametrize("basis", [*SMOOTH, SMOOTH[2:5], None], ids=str)
def test_slopes_match_differences(basis):
    bound = pickle.loads(pickle.dumps(bound_to(basis, X)))
    expected = differences(lambda move: bound.design(X + move), np.zeros(3))
    assert_close(bound.slopes(X), np.moveaxis(expected, 0, 2), 1e-8)
    assert bound.slopes(X[:0]).shape == (0, bound.size, 3)


@pytest.mark.parametrize("basis", [*SMOOTH, IndicatorBasis(columns=0, bias=True)], ids=str)
def test_a_basis_is_immutable_and_its_repr_rebuilds_it(basis):
    assert_close(eval(repr(basis), vars(gp))(X), basis(X), 0)
    with pytest.raises(AttributeError):
        basis.bias = False


def test_centers_cannot_be_changed_from_outside():
    centers = np.array([0.0, 1.0])
    basis = GaussianBasis(centers, 1)
    centers[0] = 5
    assert basis.centers[0] == 0
    assert not copy.deepcopy(basis).centers.flags.writeable


def test_one_indicator_basis_keeps_separate_levels_for_each_model():
    basis = IndicatorBasis()
    first, second = bound_to(basis, [5, 2, 5]), bound_to(basis, [9, 5, 7])
    assert_close(first.design(np.array([5.0])), [[0, 1]])
    assert_close(second.design(np.array([5.0])), [[1, 0, 0]])
    assert not first.slopes(np.array([5.0])).any()
    with pytest.raises(ValueError, match="no column for 9"):
        first.design(np.array([9.0]))


def test_indicators_of_several_columns_mark_combinations():
    assert_close(IndicatorBasis()([[0, 1], [1, 0], [0, 1]]), [[1, 0], [0, 1], [1, 0]])


def test_frames_are_matched_by_name_and_dates_count_in_days():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    expected = GaussianBasis(X[:2, [2, 0]], 1)(X[:, [2, 0]])
    assert_close(GaussianBasis(frame[["c", "a"]][:2], 1)(frame), expected)
    days = pd.date_range("2020-01-01", periods=4)
    dated = GaussianBasis(days[:2], pd.Timedelta(hours=36))(days)
    assert_close(dated, GaussianBasis([0, 1], 1.5)(range(4)))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: GaussianBasis([0, np.nan], 1), "centers .* row 1"),
        (lambda: GaussianBasis([0], 0), "width"),
        (lambda: GaussianBasis([0, 1, 2], 1), r"shape \(k, 3\)"),
        (lambda: FourierBasis([1, 2], 1), "period has 2 values"),
        (lambda: PolynomialBasis(1.5), "degree"),
        (lambda: PolynomialBasis(0, bias=False), "no columns"),
        (lambda: PolynomialBasis(1, bias="no"), "bias"),
        (lambda: PolynomialBasis(1, columns=3), "asks for column 3"),
        (lambda: PolynomialBasis, "a basis is"),
        (lambda: lambda x: x.T, r"shape \(7, M\)"),
        (lambda: lambda x: x + 1j, "real numbers"),
        (lambda: lambda x: x + np.inf, "must be finite"),
        (lambda: lambda x: x - x.mean(), "each point on its own"),
        (lambda: lambda x: x - x[0], "each point on its own"),
        (lambda: lambda x: [[1] * (1 + i % 2) for i in range(len(x))], "ragged"),
        (lambda: PolynomialBasis(1, columns=[2, -1]), "twice"),
        (lambda: lambda x: x @ x.T, "7 columns for some points"),
    ],
)
def test_a_bad_basis_is_refused_with_its_cause(build, message):
    with pytest.raises(ValueError, match=message):
        bound_to(build(), X)


def test_an_overflowing_power_names_the_point():
    with pytest.raises(ValueError, match=r"column 2 is inf at the point 1e\+200"):
        PolynomialBasis(2)([1, 1e200])


BUILDERS = [
    lambda basis, x: gp.GP(gp.RBFKernel(), x, x[:, 0], 0.1, prior_mean=basis).log_lh,
    lambda basis, x: gp.SparseGP(gp.RBFKernel(), x, x[:, 0], 0.1, prior_mean=basis).log_lh,
    lambda basis, x: gp.EvidenceApproximation(basis, x, x[:, 0]).log_lh,
    lambda basis, x: gp.sklearn.EvidenceRegressor(basis).fit(x, x[:, 0]),
]


@pytest.mark.parametrize("build", BUILDERS)
@pytest.mark.parametrize(
    ("basis", "shape"),
    [
        (PolynomialBasis(1000), (40, 3)),
        (PolynomialBasis(30), (40, 50)),
        (FourierBasis(1, 10**400), (40, 1)),
        (GaussianBasis(np.arange(100_000), 1), (40, 1)),
        (IndicatorBasis(), (100_001, 1)),
        ([FourierBasis(1, 30_000)] * 2, (40, 1)),
    ],
)
def test_a_huge_basis_is_refused_before_it_is_evaluated(basis, shape, build):
    x = np.random.default_rng(0).uniform(size=shape)
    assert gp.sklearn  # which is imported on first use

    def job():
        with pytest.raises((MemoryError, ValueError), match=r"the limit is (100|2),000"):
            build(basis, x)

    assert peak_bytes(job) < 2e7


def test_degrees_and_a_means_coefficients_have_their_own_limits():
    with pytest.raises(ValueError, match="degree must be at most 1,000"):
        PolynomialBasis(10**6)
    assert_close(PolynomialBasis(1000)([1.01])[0], 1.01 ** np.arange(1001.0), 1e-12)
    x = np.arange(5000.0)[:, None]
    for build in BUILDERS[:2]:
        with pytest.raises(ValueError, match="5,000 coefficients, and the limit is 2,000"):
            build(IndicatorBasis(), x)


LABELLED = pd.DataFrame({"by": list("babcabc"), "u": X[:, 0], "v": X[:, 1]})


@pytest.mark.parametrize("basis", [PolynomialBasis(2), FourierBasis([3, 5], 1), None], ids=str)
def test_a_basis_skips_labels(basis):
    points, layout = read_points(LABELLED)
    bound, plain = bind(basis, points, layout), bound_to(basis, X[:, :2])
    assert_close(bound.design(points), plain.design(X[:, :2]))
    assert_close(bound.slopes(points), np.insert(plain.slopes(X[:, :2]), 0, 0, axis=2))


def test_a_basis_of_numbers_refuses_labels():
    with pytest.raises(ValueError, match="FourierBasis needs numbers, but column 'by' holds"):
        FourierBasis(3, 1, columns=["u", "by"])(LABELLED)
    with pytest.raises(ValueError, match="nothing but labels"):
        PolynomialBasis(1)(LABELLED.by)
    assert PolynomialBasis(0)(LABELLED.by).tolist() == [[1]] * 7


def test_indicators_are_named_and_sorted_by_label_whenever_it_came():
    layout = read_points(LABELLED[LABELLED.by != "a"])[1].including(LABELLED, "x")
    points = layout.read(LABELLED)
    bound = bind(IndicatorBasis(), points, layout)
    assert bound.names(layout.column_names) == ["by=a", "by=b", "by=c"]
    assert_close(bound.design(points), pd.get_dummies(LABELLED.by).to_numpy(float))


def test_an_unseen_combination_of_labels_is_named():
    model = gp.EvidenceApproximation(IndicatorBasis(), [["a", "p"], ["b", "q"]], [1, 2])
    with pytest.raises(ValueError, match=r"no column for \['a', 'q'\]"):
        model.mean(["a", "q"])
