import runpy
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"


def test_the_demo_ends_on_a_maximum_and_writes_its_forecast(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo = runpy.run_path(str(EXAMPLES / "mauna_loa.py"))
    objective, best = demo["objective"], demo["result"].x

    assert demo["result"].success
    assert demo["model"].log_lh > demo["start"]
    assert np.abs(objective.jac(best)).max() < 1e-3
    assert np.linalg.eigvalsh(objective.hess(best)).min() > 0
    assert (tmp_path / "mauna_loa.png").read_bytes().startswith(b"\x89PNG")
