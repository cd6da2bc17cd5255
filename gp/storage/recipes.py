"""How each built-in class is taken apart and rebuilt.

A recipe's field names are part of the file format. Rebuilding goes through the constructors, so
what a file holds is checked as a user's input is. A kernel in `gp.kernels.__all__` or a basis in
`gp.bases` needs no entry here, and a model needs one in `MODELS`.
"""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gp import bases, kernels
from gp._backend.rows import all_gathered, is_dask
from gp._inputs import Layout, read_errors, read_points, read_values
from gp._inputs.columns import Inputs
from gp._util.arrays import Array
from gp.evidence import EvidenceApproximation
from gp.evidence.kernel import BasisKernel
from gp.gp import GP
from gp.inference.data import Data
from gp.kernels import Kernel, ProductKernel, ScaledKernel, SumKernel
from gp.kernels.geometry import RotatedKernel, SphereKernel, Turn
from gp.likelihoods import Bernoulli, NegativeBinomial, Poisson, StudentT
from gp.models.kernel_model import KernelModel
from gp.models.latent import LatentGP
from gp.models.neighbour import NeighbourGP
from gp.models.sparse import SparseGP
from gp.noise import GroupNoise, Noise, VaryingNoise
from gp.parameters.base import Part
from gp.regression import GPRegression

Fields = dict[str, Any]


class Recipe(NamedTuple):
    describe: Callable[[Any], Fields]
    build: Callable[..., Any]  # takes the fields as keywords


# ---- Kernels, noise, bases and layouts


def _keywords(part: Part) -> Fields:
    return {"name": part.name, "columns": part.columns}


def _part_fields(part: Part) -> Fields:
    return part._arguments() | _keywords(part)


def _scaled_fields(kernel: ScaledKernel) -> Fields:
    return {"factor": kernel.factor, "kernel": kernel.parts[0]} | _keywords(kernel)


def _rotated_fields(kernel: RotatedKernel) -> Fields:
    return {"kernel": kernel.parts[0], "angle": kernel.parts[1]} | _keywords(kernel)


def _sphere_fields(kernel: SphereKernel) -> Fields:
    return {"kernel": kernel.parts[0], "radius": kernel.radius} | _keywords(kernel)


def _basis_kernel_fields(kernel: BasisKernel) -> Fields:
    names = ["basis", "x", "layout", "h", "name", *["scales"] * (kernel.scales is not None)]
    return {name: getattr(kernel, name) for name in names}


def _build_composite(kind: type[Kernel], parts: tuple[Kernel, ...], **keywords: Any) -> Kernel:
    return kind(*parts, **keywords)


def _dataclass_fields(value: Any) -> Fields:
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _layout_fields(layout: Layout) -> Fields:
    return {name: value for name, value in _dataclass_fields(layout).items() if name != "large"}


def _build_layout(**saved: Any) -> Layout:
    layout = Layout(**saved)
    per_column = layout.dated, layout.names or layout.dated, layout.units or layout.dated
    if set(map(len, (*per_column, layout.labels or layout.dated))) != {layout.n_columns}:
        raise ValueError(f"a layout does not describe each of its {layout.n_columns} column(s)")
    return layout


def _subclasses_among(values: Any, base: type) -> list[type]:
    return [each for each in values if isinstance(each, type) and issubclass(each, base)]


# ---- Models


def _read_x(x: Array, layout: Layout) -> Array:
    points, found = read_points(x, "x")
    if (found.ndim, found.n_columns) != (layout.ndim, layout.n_columns):
        raise ValueError(f"x has shape {points.shape}, which does not match {layout}")
    for j in layout.labelled:
        codes = points if points.ndim == 1 else points[:, j]
        if not np.isin(codes, range(len(set(layout.labels[j] or ())))).all():
            raise ValueError(f"x has a code without a label{layout.in_column(j)}")
    return points


def _data_fields(model: KernelModel) -> Fields:
    data = model._data
    data.check_lengths("y", "yerr")
    return _columns(data, "x", "y", "yerr")


def _columns(data: Any, *names: str) -> Fields:
    """Arrays are gathered at once, as Dask's may share a source that changes its order."""
    arrays = [getattr(data, name) for name in names]
    if any(map(is_dask, arrays)):
        arrays = all_gathered(arrays, "Saving")
    about = {name: getattr(data, name) for name in ("layout", "y_label", "y_unit")}
    return dict(zip(names, arrays, strict=True)) | about


def _with_data(
    model: KernelModel, x: Any, layout: Any, y: Any, yerr: Any, y_label: Any, y_unit: Any = None
) -> Any:
    """As ``set_data``, but x alone no longer says what its columns are."""
    if x is not None:
        x, y = _read_x(x, layout), read_values(y, "y")
        model.K._check(Inputs.of(layout))
    prior_mean = model.prior_mean
    model._adopt(Data(x, layout, y, read_errors(yerr, x), None, y_label, y_unit), "y", "yerr")
    # Adopting a mean also fits its M coefficients, at O(nM²). That can wait for the first use.
    model._data = replace(model._data, prior_mean=prior_mean)
    if x is not None and len(x):
        _ = model._data.mean  # whose columns must exist
        model._try_parts(model._parts, model._data)
    return model


def _kernel_model(kind: type[KernelModel], settings: Callable[[Any], Fields]) -> Recipe:
    """For a `KernelModel` that can be built without data; `settings` gives its own keywords."""

    def describe(model: KernelModel) -> Fields:
        s = model.s if isinstance(model.s, Noise) else float(model.s)
        shared = {"K": model.K, "s": s, "prior_mean": model.prior_mean}
        return shared | _data_fields(model) | settings(model)

    def build(
        x: Any, layout: Any, y: Any, yerr: Any, y_label: Any, y_unit: Any = None, **keywords: Any
    ) -> Any:
        model = kind(x=None, y=None, yerr=None, **keywords)
        return _with_data(model, x, layout, y, yerr, y_label, y_unit)

    return Recipe(describe, build)


_SPARSE = _kernel_model(SparseGP, lambda model: {})


def _sparse_fields(model: SparseGP) -> Fields:
    own = {"inducing": model.inducing, "inducing_layout": model._inducing_layout}
    return _SPARSE.describe(model) | own


def _build_sparse(inducing: Any, inducing_layout: Layout | None, **shared: Any) -> Any:
    model = _SPARSE.build(**shared)
    if inducing_layout is None:
        model.inducing = inducing
    else:
        model._hold(_read_x(inducing, inducing_layout), inducing_layout)
    return model


def _latent_fields(model: LatentGP) -> Fields:
    parts = {"K": model.K, "likelihood": model.likelihood, "prior_mean": model.prior_mean}
    return parts | _data_fields(model) | {"solver": model.solver, "classes": model.classes}


def _build_latent(
    K: Kernel, likelihood: Any, prior_mean: Any, solver: str, classes: Any, **data: Any
) -> LatentGP:
    model = LatentGP(K, None, None, likelihood, prior_mean=prior_mean, solver=solver)
    labelled = isinstance(likelihood, Bernoulli) and data["y"] is not None and len(data["y"])
    if len(set(classes or ())) != (2 if labelled else 0):
        raise ValueError(f"{likelihood!r} with these data cannot have the classes {classes!r}")
    _with_data(model, **data)._classes = classes
    return model


def _regression_fields(model: GPRegression) -> Fields:
    # After a fit, s and β agree only to rounding.
    own = {"kernel": model.kernel, "beta": model.beta, "s": float(model._model.s)}
    return own | _data_fields(model._model)


def _build_regression(kernel: Any, beta: float, s: float, **data: Any) -> GPRegression:
    model = GPRegression(kernel, beta)
    _with_data(model._model, **data).s = s
    return model


def _evidence_fields(model: EvidenceApproximation) -> Fields:
    data = model._data
    data.check_lengths()
    alpha = model._alphas().copy() if model._per_weight else float(model.alpha)
    own = {"basis": model.basis, "alpha": alpha, "beta": float(model.beta)}
    return own | _columns(data, "x", "t")


def _build_evidence(
    basis: Any,
    alpha: Any,
    x: Any,
    layout: Layout,
    y_label: Any,
    y_unit: Any = None,
    **keywords: Any,
) -> EvidenceApproximation:
    # The basis comes last, as it may ask for columns by name.
    model = EvidenceApproximation(None, _read_x(x, layout), **keywords)
    model._data = replace(model._data, layout=layout, y_label=y_label, y_unit=y_unit)
    model.basis, model.alpha = basis, alpha
    model._alphas()
    return model


MODELS: dict[type, Recipe] = {
    GP: _kernel_model(GP, lambda model: {"solver": model._choice.solver}),
    NeighbourGP: _kernel_model(NeighbourGP, lambda model: {"neighbours": model.neighbours}),
    SparseGP: Recipe(_sparse_fields, _build_sparse),
    LatentGP: Recipe(_latent_fields, _build_latent),
    GPRegression: Recipe(_regression_fields, _build_regression),
    EvidenceApproximation: Recipe(_evidence_fields, _build_evidence),
}

RECIPES: dict[type, Recipe] = {
    **{k: Recipe(_part_fields, k) for k in _subclasses_among(vars(kernels).values(), Kernel)},
    **{k: Recipe(_part_fields, partial(_build_composite, k)) for k in (SumKernel, ProductKernel)},
    **{k: Recipe(_part_fields, k) for k in (GroupNoise, VaryingNoise, Turn)},
    **{k: Recipe(Part._arguments, k) for k in (Bernoulli, Poisson, NegativeBinomial, StudentT)},
    ScaledKernel: Recipe(_scaled_fields, ScaledKernel),
    RotatedKernel: Recipe(_rotated_fields, RotatedKernel),
    SphereKernel: Recipe(_sphere_fields, SphereKernel),
    **{
        b: Recipe(_dataclass_fields, b)
        for b in _subclasses_among(vars(bases).values(), bases.Basis)
    },
    BasisKernel: Recipe(_basis_kernel_fields, BasisKernel),
    Layout: Recipe(_layout_fields, _build_layout),
    **MODELS,
}
