"""What the gallery's text claims. `make docs` runs every script, but only for errors."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import gp

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: None)
    return lambda name: runpy.run_path(str(DOCS / "examples" / f"{name}.py"))


def test_the_demo_prints_the_best_fit_and_writes_its_forecast(run, tmp_path, capsys):
    demo = run("mauna_loa")
    objective = demo["model"].objective(fixed=["cycle.period", "cycle.h"])

    assert demo["result"].converged
    assert str(demo["result"]) in capsys.readouterr().out
    assert np.abs(objective.jac(objective.x0)).max() < 1e-3
    assert np.linalg.eigvalsh(objective.hess(objective.x0)).min() > 0
    assert demo["axes"][1].get_title("left") == "trend + prior mean"
    for name in ("mauna_loa.png", "mauna_loa_components.png"):
        assert (tmp_path / name).read_bytes().startswith(b"\x89PNG")


def test_newton_reaches_the_same_maximum_in_fewer_steps(run):
    (newton, _), (lbfgs, _) = run("newton")["runs"].values()

    assert newton.fun == pytest.approx(lbfgs.fun, rel=1e-9)
    assert newton.nit < lbfgs.nit


def test_bayesian_optimisation_finds_the_global_minimum(run):
    example = run("optimisation")
    lowest = example["cost"](np.linspace(0, 1, 10_001)).min()

    assert example["model"].y.min() == pytest.approx(lowest, rel=1e-3)


def test_the_prml_fit_has_the_log_likelihood_of_scikit_learns(run):
    example = run("prml_gaussian_processes")
    theirs = example["peer"].log_marginal_likelihood_value_

    assert example["model"].log_lh == pytest.approx(theirs, rel=1e-5)


def test_the_evidence_prefers_five_gaussians_and_settles_on_known_precisions(run):
    example = run("prml_evidence")

    assert example["comparison"].log_evidence.argmax() == 4
    assert example["model"].params == pytest.approx([1.5860, 46.207], rel=1e-4)


def test_a_few_relevance_vectors_follow_the_curve_and_the_results_band_holds(run):
    example = run("relevance_vectors")

    assert 3 <= len(example["vectors"]) <= 8
    assert 0.92 < example["coverage"]["result"] < 0.99
    assert example["coverage"]["model"] < example["coverage"]["result"]


@pytest.mark.slow
def test_the_orbit_and_each_instruments_noise_are_recovered_within_their_errors(run):
    table = run("orbit")["result"].to_frame()
    truth = {"orbit.period": 4.31, "orbit.K": 5, "orbit.e": 0.3, "s[north]": 0.7, "s[south]": 2}

    for name, value in truth.items():
        assert abs(table.value[name] - value) < 3 * table.stderr[name] < value


def test_varying_noise_holds_new_data_where_one_level_does_not(run):
    coverage = run("varying_noise")["coverage"]

    assert coverage["One level"] < 0.8 and 0.9 < coverage["Six knots"] < 0.99


def test_the_classifier_errs_hardly_more_than_the_best_possible_rule(run):
    errors = run("prml_classification")["errors"]

    assert errors["fitted"] < errors["best possible"] + 0.015


def test_every_public_name_has_an_api_entry():
    pages = "".join(page.read_text(encoding="utf-8") for page in (DOCS / "api").glob("*.rst"))
    entries = re.findall(r"\.\. auto\w+:: (?:\S+\.)?(\w+)", pages)

    assert {*gp.__all__, *gp.plotting.__all__} - set(entries) == {"kernels"}
