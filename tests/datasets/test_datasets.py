from importlib import resources

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from gp.datasets import mauna_loa


@pytest.fixture
def record():
    path = resources.files("gp.datasets") / "mauna_loa.csv"
    return pd.read_csv(path, comment="#", names=["date", "ppm"], index_col=0, parse_dates=True).ppm


@pytest.mark.parametrize(("weekly", "n"), [(False, 521), (True, 2225)])
def test_the_record_is_complete_finite_and_in_order(weekly, n):
    year, ppm = mauna_loa(weekly=weekly)
    assert year.shape == ppm.shape == (n,)
    assert year.dtype == ppm.dtype == np.float64
    assert np.all(np.diff(year) > 0)
    assert 1958 < year[0] < year[-1] < 2002
    assert 310 < ppm.min() < ppm.max() < 375


def test_weekly_values_are_dated_at_noon_also_in_leap_years(record):
    year, ppm = mauna_loa(weekly=True)
    date = record.index
    expected = date.year + (date.day_of_year - 0.5) / (365 + date.is_leap_year)
    assert_allclose(year, expected, rtol=1e-14)
    assert_allclose(ppm, record, rtol=1e-14)


def test_monthly_values_are_calendar_means_dated_at_mid_month(record):
    year, ppm = mauna_loa()
    means = record.resample("MS").mean().dropna()
    assert_allclose(year, means.index.year + (means.index.month - 0.5) / 12, rtol=1e-14)
    assert_allclose(ppm, means, rtol=1e-14)
