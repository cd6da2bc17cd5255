import runpy
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"


def test_the_demo_prints_the_best_fit_and_writes_its_forecast(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    demo = runpy.run_path(str(EXAMPLES / "mauna_loa.py"))
    objective = demo["model"].objective(fixed=["cycle.period", "cycle.h"])

    assert demo["result"].converged
    assert str(demo["result"]) in capsys.readouterr().out
    assert np.abs(objective.jac(objective.x0)).max() < 1e-3
    assert np.linalg.eigvalsh(objective.hess(objective.x0)).min() > 0
    assert demo["axes"][1].get_title("left") == "trend + prior mean"
    for name in ("mauna_loa.png", "mauna_loa_components.png"):
        assert (tmp_path / name).read_bytes().startswith(b"\x89PNG")
