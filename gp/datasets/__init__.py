"""Real data that ship with the package."""

from importlib import resources

import numpy as np
from numpy.typing import NDArray

__all__ = ["mauna_loa"]


def mauna_loa(weekly: bool = False) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Atmospheric CO₂ at Mauna Loa Observatory, March 1958 to December 2001.

    Parameters
    ----------
    weekly : bool, default False
        Give all 2225 weekly values in place of their 521 monthly means. Weeks and months with
        no measurement are left out.

    Returns
    -------
    year : ndarray of shape (n,)
        The middle of each month, or of the day that dates each week, in decimal years; increasing.
    ppm : ndarray of shape (n,)
        The concentration, in parts per million by volume.

    Notes
    -----
    The record is in the public domain: C. D. Keeling and T. P. Whorf (2004), in *Trends: A
    Compendium of Data on Global Change*, Carbon Dioxide Information Analysis Center, Oak Ridge
    National Laboratory. This copy comes from statsmodels.

    Examples
    --------
    >>> import gp
    >>> year, ppm = gp.datasets.mauna_loa()
    >>> year[:3].round(2), ppm[:3].round(1)
    (array([1958.21, 1958.29, 1958.38]), array([316.1, 317.2, 317.4]))
    """
    with (resources.files(__name__) / "mauna_loa.csv").open(encoding="utf-8") as file:
        day, ppm = np.loadtxt(file, dtype="datetime64[D], float64", delimiter=",", unpack=True)
    if weekly:
        return _decimal_year(day), ppm.copy()
    month, index = np.unique(day.astype("datetime64[M]"), return_inverse=True)
    return _decimal_year(month), np.bincount(index, ppm) / np.bincount(index)


def _decimal_year(dates: NDArray[np.datetime64]) -> NDArray[np.float64]:
    """The middle of each day or month, whichever is the unit of `dates`."""
    year = dates.astype("datetime64[Y]")
    start, end = year.astype(dates.dtype), (year + np.timedelta64(1, "Y")).astype(dates.dtype)
    fraction = ((dates - start).astype(np.float64) + 0.5) / (end - start).astype(np.float64)
    return np.asarray(1970 + year.astype(np.float64) + fraction)
