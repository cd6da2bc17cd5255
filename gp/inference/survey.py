"""What a fit first learns of a kernel model: the data's scales and the parameters' roles."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from gp._inputs import Layout
from gp._inputs.columns import Inputs
from gp._util.arrays import Array
from gp.fitting.protocol import Survey
from gp.inference.observations import Observations
from gp.inference.outputs import Outputs
from gp.inference.parts import Parts
from gp.kernels import ConstantKernel, PRMLKernel
from gp.kernels.anatomy import anatomy, columns_of
from gp.kernels.groups import row_counts
from gp.kernels.summands import labelled_summands
from gp.noise.base import ConstantNoise
from gp.parameters.dimensions import Powers, exponents, in_x, trial_values
from gp.parameters.pointwise import PointValues, Pointwise, PointwiseFormula
from gp.parameters.roles import Dimension, Role

_SHIFT = 1e-6


def survey(parts: Parts, layout: Layout, data: Observations, zero_mean: bool) -> Survey:
    x = data.x.reshape(len(data.x), -1)
    roles, columns, terms = anatomy(parts.kernel, layout, x)
    p = len(roles)
    for part in (*parts.means, parts.noise):
        own_roles, own_columns = _anatomy(part, layout, x)
        roles, columns = roles + own_roles, columns + own_columns
    levels = np.eye(len(roles))[[role.kind == "noise" for role in roles]]
    terms = np.vstack([np.pad(terms, ((0, 0), (0, len(roles) - p))), levels])
    if not len(levels) or (data.yerr is not None and data.yerr.any()):
        terms = np.vstack([terms, np.zeros(len(roles))])
    # Where the mean explains all of y but its rounding errors, y's size is the only scale.
    explained = abs(data.y).max() <= 1e-14 * data.size
    residual = np.full(len(data.y), data.size) if explained else data.y
    outputs = Outputs.of(parts.kernel, layout, data.x, residual)
    roles, residual = outputs.rescaled(roles, parts), residual / np.sqrt(outputs.sizes)
    weights = np.array([(role.kind == "amplitude") / role.power for role in roles])

    def variances(params: Array) -> Array:
        carried = outputs.mean_slopes(parts.at(params).kernel)
        return np.asarray(weights * params * np.append(carried, [0] * len(roles[p:])))

    def jacobian(params: Array, owner: str, shift: Any) -> Array:
        at, found = parts.at(params), np.zeros((len(params), len(x)))
        own = at.means if owner == "mean" else [at.noise]
        values = PointValues(own, layout, (x + shift).reshape(data.x.shape))
        with suppress(LinAlgError), np.errstate(all="ignore"):
            first = values.first / (1 if owner == "mean" else values.value)
            found[[role.owner == owner for role in roles]] = first
        return found

    summands = labelled_summands(parts.kernel).values()
    zero_mean &= not any(isinstance(each, ConstantKernel | PRMLKernel) for each in summands)
    shared = isinstance(parts.noise, ConstantNoise) and data.yerr is None
    counts = np.append(row_counts(parts.kernel, layout, x), [len(x)] * len(roles[p:]))
    if (of_noise := parts.noise._row_counts(data.x, layout)) is not None:
        counts[-len(of_noise) :] = of_noise
    return Survey(
        x,
        residual,
        roles,
        columns,
        terms,
        variances,
        dated=layout.dated,
        column_names=layout.column_names,
        row_counts=counts,
        zero_mean=zero_mean,
        known_variance=0.0 if data.yerr is None else float(data.yerr.min()) ** 2,
        unlike_outputs=np.sqrt(np.max(outputs.sizes) / np.min(outputs.sizes)) if shared else 1.0,
        jacobian=jacobian,
    )


def _anatomy(part: Pointwise, layout: Layout, x: Array) -> tuple[list[Role], list[tuple[int, ...]]]:
    """The roles and columns of a mean's or a noise's parameters."""
    own = part._own_parameters()
    roles = list(own.values())
    if not isinstance(part, PointwiseFormula):
        return roles, [()] * len(roles)
    columns = [columns_of("", Inputs.of(layout).select(part.columns))] * len(roles)
    if part.differences or not roles:  # other people's code may not survive trial values
        return roles, columns
    rng, probe = np.random.default_rng(0), part._snapshot()
    numeric = ~np.isin(range(layout.n_columns), layout.labelled)
    table = x[rng.integers(len(x), size=40 + 4 * len(roles))]
    table = np.where(numeric, rng.uniform(0.1, 1, table.shape), table)

    def at(stretch: Array | float, shift: Any = 0) -> PointValues:
        points = table * stretch + shift
        return PointValues([probe], layout, points[:, 0] if layout.ndim == 1 else points)

    try:
        with np.errstate(all="ignore"):
            probe._assign(trial_values(roles, rng))
            if not np.isfinite(at(1).first).all():  # as in √(1 − a² − b²)
                probe._assign(np.where([role.real for role in roles], 0.3, 1) * probe.params)
            here = at(1)
            log_slopes = here.first * probe.params[:, None]
            # A noise's values are variances.
            of_y = exponents(log_slopes, here.value * (1 if roles[0].owner == "mean" else 2))
            found = in_x(lambda c: at(c).value, log_slopes, numeric, range(len(numeric)))
            # A location is what undoes a shift of x.
            change = at(1, -_SHIFT * numeric).value - at(1, _SHIFT * numeric).value
            follows = exponents(here.first, change / (2 * _SHIFT))
    except (ValueError, LookupError):  # the formula refuses the trial values
        return roles, columns
    for i, role in enumerate(roles):
        in_y, powers = 0.0 if of_y is None else of_y[i], found[i] if found else Powers()
        if role.kind == "unknown" and (found or in_y) and log_slopes[i].any():
            roles[i] = _refined(role, powers.dimension(columns[i], in_y), x)
        if role.kind == "unknown" and role.real and follows is not None and follows[i] == 1:
            roles[i] = replace(role, kind="location")
        columns[i] = powers.columns or columns[i]
    return roles, columns


def _refined(role: Role, dimension: Dimension, x: Array) -> Role:
    """A positive parameter of the noise that has y's units is a level like ``s``."""
    if role.owner == "noise" and role.positive and dimension.of_y:
        power = 2 / dimension.of_y
        return replace(role, kind="noise", power=power, unit=dimension.size(x, 1) ** -power)
    return replace(role, dimension=dimension)
