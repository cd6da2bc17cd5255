"""Inducing points come out in days, and can go back in as they are."""

import numpy as np
import pandas as pd
import pytest

from gp import RBFKernel, SparseGP
from tests.support import assert_close

DAYS = pd.date_range("2024-01-01", periods=20, tz="Asia/Tokyo")
Y = np.sin(np.arange(20))


@pytest.mark.parametrize("x", [DAYS, DAYS - DAYS[0], pd.DataFrame({"depth": Y, "day": DAYS})])
def test_the_chosen_points_can_be_held(x):
    model = SparseGP(RBFKernel(w=3), x, Y, 0.1, inducing=5)
    points, bound = model.inducing_points, model.log_lh
    model.inducing = points
    assert_close(model.log_lh, bound)
    assert_close(SparseGP(RBFKernel(), x, Y, 0.1, inducing=points[:3]).inducing, points[:3], 0)


def test_points_far_from_the_data_can_be_set_again_but_other_numbers_are_refused():
    model = SparseGP(RBFKernel(), DAYS, Y, 0.1, inducing=DAYS[:2] + pd.Timedelta(days=100))
    model.inducing = model.inducing
    assert_close(model.inducing, model.x[:2] + 100)
    with pytest.raises(ValueError, match="inducing must hold dates"):
        model.inducing = np.arange(5.0)
