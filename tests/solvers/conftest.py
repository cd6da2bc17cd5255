import pytest

from gp.solvers.statespace import process


@pytest.fixture(scope="module")
def general_loops():
    """The general loops serve every kernel, where the unrolled ones compile for each."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(process, "_MOST_UNROLLED", 0)
        yield
