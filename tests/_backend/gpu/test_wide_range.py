import numpy as np
import pytest

import gp
from tests.kernels.test_overflow import CURVES, change_point
from tests.support import assert_close


@pytest.mark.parametrize("name", ["sigmoid", "sech", "softplus", "tanh", "root"])
def test_a_formula_that_overflows_gives_the_same_on_a_device(name, backend):
    K, x = change_point(lambda z: CURVES[name](np, z)), np.arange(0.0, 100, 4)
    s = np.sqrt(K.diag(x).max())
    ours, theirs = (gp.GP(K, x, np.sin(x), s, device=device) for device in ("cuda", "cpu"))
    for quantity in ("log_lh", "dloglh_dtheta", "d2loglh_dtheta2"):
        assert_close(getattr(ours, quantity), getattr(theirs, quantity), 1e-7)
