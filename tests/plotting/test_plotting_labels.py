import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import gp
from gp.plotting import plot_components, plot_loo
from tests.support import assert_close

FRAME = pd.DataFrame({"by": list("acbccabc"), "t": np.arange(8.0)})
Y = np.sin(FRAME.t) + FRAME.by.map({"a": 0, "b": 10, "c": 20})


@pytest.fixture
def model():
    yield gp.GP(gp.RBFKernel(), FRAME, Y, s=0.1, prior_mean=gp.IndicatorBasis())
    plt.close("all")


@pytest.mark.parametrize(("at", "label"), [(None, "c"), ({"by": "b"}, "b")])
def test_labels_are_held_as_given_or_at_the_commonest(model, at, label):
    ax = model.plot(plt.subplots()[1], at=at)
    t, drawn = ax.lines[0].get_data()
    assert (ax.get_xlabel(), ax.get_title()) == ("t", f"by = {label}")
    assert_close(drawn, model.mean(pd.DataFrame({"t": t, "by": label})))


def test_panels_run_along_the_first_column_of_numbers(model):
    assert plot_components(model)[-1].get_xlabel() == "t"
    assert plot_loo(model)[1].get_xlabel() == "t"


def test_residuals_can_be_shown_by_label(model):
    ax = plot_loo(model, column="by")[1]
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["a", "b", "c"]


def test_no_curve_runs_along_labels_or_at_an_unseen_one(model):
    with pytest.raises(ValueError, match="by holds labels"):
        model.plot(column="by")
    with pytest.raises(ValueError, match="'d', which is not among"):
        model.plot(at={"by": "d"})
