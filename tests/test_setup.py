"""What the test configuration promises."""

import warnings

import pytest

DEPRECATIONS = [DeprecationWarning, PendingDeprecationWarning, FutureWarning]


def warn_from(module, category):
    warnings.warn_explicit("going away", category, "caller.py", 1, module=module)


@pytest.mark.parametrize("category", DEPRECATIONS)
@pytest.mark.parametrize("module", ["gp", "gp.kernels.base", "tests.support", __name__, "__main__"])
def test_a_deprecated_call_of_ours_fails(module, category):
    with pytest.raises(category):
        warn_from(module, category)


@pytest.mark.parametrize("category", DEPRECATIONS)
@pytest.mark.parametrize("module", ["dask.array.core", "gpytorch"])
def test_a_deprecated_call_in_another_library_is_only_shown(module, category):
    with warnings.catch_warnings(record=True) as shown:
        warn_from(module, category)
    assert [each.category for each in shown] == [category]


def test_any_other_warning_fails_wherever_it_arises():
    with pytest.raises(RuntimeWarning):
        warn_from("numpy.linalg", RuntimeWarning)
