"""What a fit first learns of a kernel model: the data's scales and the parameters' roles."""

import numpy as np
from scipy.linalg import block_diag

from gp._evaluate.tiles import KernelTiles
from gp._inputs import Layout
from gp._util.arrays import Array
from gp.fitting.protocol import Survey
from gp.inference.data import Observations
from gp.inference.parts import Parts
from gp.kernels import ConstantKernel, PRMLKernel
from gp.kernels.anatomy import anatomy
from gp.kernels.summands import labelled_summands


def survey(parts: Parts, layout: Layout, data: Observations, zero_mean: bool) -> Survey:
    roles, columns, terms = anatomy(parts.kernel, layout)
    p, others = len(roles), [*parts.means, parts.noise]
    for part in others:
        roles += part._own_parameters().values()
    columns += [()] * (len(roles) - p)
    levels = np.eye(len(roles))[[role.kind == "noise" for role in roles]]
    terms = np.vstack([block_diag(terms, np.zeros((0, len(roles) - p))), levels])
    if not len(levels) or (data.yerr is not None and data.yerr.any()):
        terms = np.vstack([terms, np.zeros(len(roles))])
    sample = data.x[:: 1 + len(data.x) // 100]
    weights = np.array([(role.kind == "amplitude") / role.power for role in roles])

    def variances(params: Array) -> Array:
        slopes = KernelTiles(parts.at(params).kernel, layout).diagonal(sample, order=1)
        return np.asarray(weights * params * np.pad(slopes.mean(axis=1), (0, len(roles) - p)))

    # Where the mean explains all of y but its rounding errors, y's size is the only scale.
    explained = abs(data.y).max() <= 1e-14 * data.size
    residual = np.full(len(data.y), data.size) if explained else data.y
    summands = labelled_summands(parts.kernel).values()
    zero_mean &= not any(isinstance(each, ConstantKernel | PRMLKernel) for each in summands)
    x = data.x.reshape(len(data.x), -1)
    known = 0.0 if data.yerr is None else float(data.yerr.min()) ** 2
    return Survey(x, residual, roles, columns, terms, variances, layout.dated, zero_mean, known)
