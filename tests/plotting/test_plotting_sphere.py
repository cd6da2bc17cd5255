"""Longitudes are drawn where the sites are, on whichever side of ±180° they lie."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import gp
from tests.support import assert_close

EAST = np.linspace(-10, 20, 13)  # of the meridian at which the given longitudes jump
LATITUDES = 5 * np.sin(EAST)


def signed(longitudes):
    return (longitudes + 180) % 360 - 180


def model_at(longitudes):
    """Its linear mean tells −170° from 190°."""
    x = np.column_stack([longitudes, LATITUDES])
    return gp.GP(gp.MaternKernel(1, 900).on_sphere(), x, np.cos(EAST), 0.1, prior_mean="linear")


@pytest.mark.parametrize(("seam", "given"), [(180, signed), (0, lambda east: east % 360)])
def test_a_map_of_sites_across_the_seam_spans_only_them(seam, given):
    model = model_at(given(seam + EAST))
    ax = model.plot(Figure().subplots())
    mesh, markers = ax.collections
    assert_close(ax.get_xlim(), [seam - 10, seam + 20])
    assert_close(markers.get_offsets(), np.column_stack([seam + EAST, LATITUDES]))
    longitude, latitude = mesh.get_coordinates().data[7, 1::3].T
    expected = model.mean(np.column_stack([given(longitude), latitude]))
    assert_close(mesh.get_array()[7, 1::3], expected)


def test_limits_choose_the_turn_and_a_held_longitude_is_amid_the_sites():
    model = model_at(signed(180 + EAST))
    ax = model.plot(Figure().subplots(), xlim=(-200, -150), column=0)
    assert_close(ax.lines[1].get_xdata(), EAST - 180)
    assert model.plot(Figure().subplots(), column=1).get_title() == "x[0] = 185"


@pytest.mark.parametrize("longitudes", [EAST, np.linspace(-175, 175, 13) + 9 * (EAST > 0) - 5])
def test_sites_on_one_side_or_all_round_the_globe_stay_as_given(longitudes):
    ax = model_at(longitudes).plot(Figure().subplots(), column=0)
    assert_close(ax.lines[1].get_xdata(), longitudes)
