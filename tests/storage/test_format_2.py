"""Files of format 2, with the answers that their models gave when they were saved.

The files never change. To cover something new, add a model to `NEW_X` and run
``python -m tests.storage.test_format_2``, which writes only the files that are missing.
"""

import json
from pathlib import Path

import astropy.units as u
import numpy as np
import pandas as pd
import pytest

import gp
from gp.storage.recipes import RECIPES
from tests.storage.files import SavedGrowth, SavedPulse
from tests.storage.test_format_1 import FRAME, XY, YERR, Cauchy, T, Y, answers
from tests.support import assert_close

FILES = Path(__file__).parents[1] / "data" / "format_2"

SITES = FRAME.assign(site=["north", "south", "east"] * 4)
LAGS = pd.to_timedelta(T, unit="D")


def labels_and_dates():
    mean = gp.IndicatorBasis(columns="site")
    return gp.GP(gp.MaternKernel(1, 2), SITES, Y, s=0.2, yerr=YERR, prior_mean=mean)


def physical_units():
    return gp.GP(gp.RBFKernel(1, 2), T * u.km, Y.to_numpy() * u.K, s=0.2, yerr=50 * u.mK)


def numbered_columns():
    return gp.GPRegression(gp.RBFKernel(1, [2, 3]), beta=50).fit(pd.DataFrame(XY), Y)


def sparse_durations():
    return gp.SparseGP(gp.RBFKernel(1, 2), LAGS, Y, s=0.3, inducing=LAGS[::3])


def evidence_labels():
    basis = [gp.IndicatorBasis(columns="site"), gp.FourierBasis(9, 2, columns="when")]
    return gp.EvidenceApproximation(basis, SITES, Y, alpha=0.5, beta=40)


def evidence_pruned():
    alpha = [0.5, np.inf, 2, np.inf, 30]
    return gp.EvidenceApproximation(gp.GaussianBasis([0, 3, 6, 9], 2), T, Y, alpha, beta=40)


def evidence_pruned_as_gp():
    return evidence_pruned().to_gp()


def probed_kernel():
    kernel = Cauchy(0.8, [2, 3], name="cauchy")
    kernel.power = 1.5
    return gp.GP(kernel, XY, Y, s=0.1)


def group_noise_and_formula_mean():
    pulse = SavedPulse([1, -2, 0], SITES.when.iloc[4], 2, 0, 0.9, columns=["when", "site"])
    noise = gp.GroupNoise(SITES.site, [0.1, 0.2, 0.3])
    return gp.GP(gp.MaternKernel(1, 2), SITES, Y, noise, prior_mean=["constant", pulse])


def varying_noise():
    return gp.SparseGP(
        gp.RBFKernel(1, 2), T, Y, gp.VaryingNoise([1, 8], [0.2, 0.4]), inducing=T[::3]
    )


def formula_noise():
    return gp.GP(gp.RBFKernel(1, 2), T, Y, SavedGrowth(0.1, 0.01, name="growth"))


def neighbours():
    x = np.sin(np.arange(80.0) ** 2).reshape(40, 2)
    K = gp.MaternKernel(1, [2, 3])
    return gp.NeighbourGP(K, x, x.sum(axis=1) ** 2, 0.2, neighbours=4, prior_mean="constant")


def groups_and_rotation():
    groups = gp.GroupKernel(SITES.site, h=[1, 2, 3], rho=[0.5, -0.4, 0.3])
    equal = gp.GroupKernel(SITES.site, correlation="equal", rho=0.2)
    return gp.GP(gp.RotationKernel(1, 4, 2, 0, 0.3) * groups + equal, SITES, Y, s=0.2)


def independent_groups():
    K = gp.MaternKernel(1, 2) * gp.GroupKernel(SITES.site, correlation="none", h=0.7)
    return gp.NeighbourGP(K, SITES, Y, gp.GroupNoise(SITES.site, [0.1, 0.2, 0.3]), neighbours=11)


def turned_axes_and_sphere():
    K = gp.MaternKernel(1, [2, 3]).rotated(-0.4) + gp.RBFKernel(1, 90).on_sphere(3390).named("mars")
    return gp.GP(K, XY, Y, s=0.1)


def latent_classes():
    y = pd.Series(np.where(Y.median() < Y, "wet", "dry"), Y.index, name="ground")
    return gp.LatentGP(gp.MaternKernel(2, 2), SITES, y, gp.Bernoulli(), prior_mean="constant")


def latent_counts():
    return gp.LatentGP(gp.RBFKernel(1, 2), T, np.arange(12) % 5, gp.Poisson(), solver="dense")


def latent_overdispersed():
    return gp.LatentGP(gp.RBFKernel(1, 2), T, np.arange(12) ** 2, gp.NegativeBinomial(3))


def latent_outliers():
    return gp.LatentGP(gp.RBFKernel(1, 2), T, Y, gp.StudentT(0.2, nu=5), yerr=YERR)


NEW_X = {
    latent_classes: SITES[:2],
    latent_counts: [0.5, 11],
    latent_overdispersed: [0.5, 11],
    latent_outliers: [0.5, 11],
    labels_and_dates: SITES[:2],
    physical_units: [0.5, 11],
    numbered_columns: XY[:2] + 0.5,
    sparse_durations: LAGS[:2],
    evidence_labels: SITES[:2],
    evidence_pruned: [0.5, 11],
    evidence_pruned_as_gp: [0.5, 11],
    probed_kernel: XY[:2] + 0.5,
    group_noise_and_formula_mean: SITES[:2],
    varying_noise: [0.5, 11],
    formula_noise: [0.5, 11],
    neighbours: [[0.1, 0.2], [1, -1]],
    groups_and_rotation: SITES[:2],
    independent_groups: SITES[:2],
    turned_axes_and_sphere: XY[:2] + 0.5,
}


def paths(build):
    return FILES / f"{build.__name__}.npz", FILES / f"{build.__name__}.json"


def fields_by_type(path):
    with np.load(path) as file:
        header = json.loads(file["gp_model"].item())
    return header["version"], [(r.get("type"), sorted(r["fields"])) for r in header["objects"]]


@pytest.mark.parametrize("build", NEW_X)
def test_a_file_still_gives_the_recorded_answers(build):
    saved, recorded = paths(build)
    found, expected = answers(gp.load(saved), NEW_X[build]), json.loads(recorded.read_text())
    assert found.keys() == expected.keys()
    for name, value in found.items():
        # A pruned weight's α is infinite.
        assert_close(*(np.nan_to_num(each, posinf=-1) for each in (value, expected[name])), 1e-8)


@pytest.mark.parametrize("build", NEW_X)
def test_a_file_says_how_its_data_were_given(build):
    def described(model):
        data = getattr(model, "_model", model)._data
        return vars(data.layout), data.y_label, data.y_unit, getattr(model, "classes", None)

    assert described(gp.load(paths(build)[0])) == described(build())


@pytest.mark.parametrize("build", NEW_X)
def test_the_fields_that_are_saved_change_only_with_the_version(build, tmp_path):
    """Otherwise an earlier release would call a new file damaged, and not newer."""
    build().save(tmp_path / "new.npz")
    version, fields = fields_by_type(tmp_path / "new.npz")
    assert version > 2 or (version, fields) == fields_by_type(paths(build)[0])


def test_every_class_that_can_be_saved_is_in_some_file():
    saved = {kind for file in FILES.parent.rglob("*.npz") for kind, _ in fields_by_type(file)[1]}
    assert {kind.__name__ for kind in RECIPES} - saved == {"Basis", "FormulaKernel", "Kernel"}


if __name__ == "__main__":
    FILES.mkdir(exist_ok=True)
    for build, xo in NEW_X.items():
        saved, recorded = paths(build)
        if not saved.exists():
            build().save(saved)
            found = {k: np.asarray(v).tolist() for k, v in answers(build(), xo).items()}
            recorded.write_text(json.dumps(found) + "\n")
