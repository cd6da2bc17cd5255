"""Keep figures off the screen and doctests' files out of the checkout.

A plugin, loaded in pyproject.toml, because a conftest here would not reach the doctests in gp/,
docs/ and README.rst.
"""

import matplotlib.pyplot as plt
import pytest

plt.switch_backend("Agg")


@pytest.fixture(autouse=True)
def _isolate(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
    yield
    plt.close("all")
