import numpy as np
import pytest

import gp
from tests.support import ask, assert_close, scattered


@pytest.mark.parametrize("correlation", ["full", "equal", "none"])
def test_a_model_of_groups_gives_the_cpus_answers(blocked, correlation):
    x, y = scattered(20, 2)
    x[:, 1] = np.arange(20) % 3
    groups = gp.GroupKernel(range(3), correlation=correlation, columns=1)
    groups.params = groups.params + 0.3
    K = gp.MaternKernel(columns=0) * groups
    models = [gp.GP(K, x, y, 0.2, device=each) for each in ("cuda", "cpu")]
    for name in "log_lh", "dloglh_dtheta", "d2loglh_dtheta2", "mean", "var":
        assert_close(*(ask(model, name, x[:5]) for model in models), 1e-9)
