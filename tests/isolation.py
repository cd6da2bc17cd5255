"""Keep figures off the screen, doctests' files out of the checkout, and tests apart.

A plugin, loaded in pyproject.toml, because a conftest here would not reach the doctests in gp/,
docs/ and README.rst.
"""

import gc
import os

import matplotlib.pyplot as plt
import pytest

plt.switch_backend("Agg")

# By default, the last digits of a test's results would depend on which tests ran before it.
os.environ.setdefault("GP_COMPILE", "never")


# Collections would scan the objects of all the libraries and tests again and again.
gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True)
def _isolate(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
    yield
    plt.close("all")
