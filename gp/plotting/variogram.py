"""The data's semivariogram beside the model's."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from scipy.spatial.distance import pdist, squareform

from gp._evaluate.tiles import KernelTiles
from gp._inputs import Converted, read_count, read_scalar
from gp._inputs.groups import shown
from gp._util.arrays import Array
from gp._util.errstate import never_trapping
from gp.kernels.geometry import SphereKernel, in_space, mapped_pairs
from gp.models.kernel_model import KernelModel
from gp.plotting.axes import name_axis, plain
from gp.plotting.columns import Columns, read_column
from gp.plotting.data import shown_data

_MOST_ROWS = 2000  # of one output


@never_trapping
def plot_variogram(
    model: Any,
    ax: Axes | None = None,
    *,
    bins: int = 15,
    max_distance: float | None = None,
    columns: Any = None,
    at: Any = None,
) -> Axes:
    r"""Draw the semivariance of the data against distance, as points, and the model's, as a line.

    .. math:: \gamma = \tfrac12 (r_i - r_j)^2, \qquad
              \mathrm{E}\,\gamma = \tfrac12 (C_{ii} + C_{jj}) - K_{ij}

    Here `r` is `y` less the prior mean, and `C` includes the noise, which is the nugget. Both are
    averaged over the same pairs of rows in each bin, so they compare for any kernel, whether or not
    it is the same in all directions and places. Far bins rest on few independent stretches of the
    data, and may stray a long way from a model that is right.

    Parameters
    ----------
    model : GP, SparseGP or NeighbourGP
        Each output of a `GroupKernel` gets its own points and line, from at most 2,000 rows.
    ax : matplotlib.axes.Axes, optional
        By default the current ones.
    bins : int, default 15
        How many equal ranges of distance to average over.
    max_distance : float, optional
        By default half the longest. Under `~Kernel.on_sphere`, distances are chords.
    columns : int, str or list of these, optional
        Those that distance is measured in. By default, all that the kernel varies along.
    at : dict, optional
        Only the rows with these values count, as in ``at={"metal": "zinc"}``.

    Returns
    -------
    matplotlib.axes.Axes
    """
    bins = read_count(bins, "bins", 1)
    reach = None if max_distance is None else read_scalar(max_distance, "max_distance")
    if not isinstance(model, KernelModel) or hasattr(model, "likelihood"):
        raise ValueError("plot_variogram takes a model with a kernel and Gaussian noise")
    if (layout := model._layout) is None:
        raise ValueError("plot_variogram needs a model with data")
    known = Columns(model, layout)
    along = sorted(model.K._varying_columns(layout)) if columns is None else known.find(columns)
    if not along or set(along) & set(layout.labelled):
        raise ValueError("a variogram needs columns of numbers: choose them with columns=")
    (x, y, yerr), curves = shown_data(model, layout), {}
    for label, rows in _outputs(known, x, at).items():
        table = np.asarray(x[rows], dtype=float)
        semivariances = _semivariances(model, table, y[rows], 0 if yerr is None else yerr[rows])
        curves[label] = _binned(pdist(_places(model, table, along)), semivariances, bins, reach)
    if not any(each.size for each in curves.values()):
        raise ValueError("there is no pair of rows to draw: raise max_distance, or check at")

    ax = ax or plt.gca()
    for label, (distance, found, expected) in curves.items():
        (points,) = ax.plot(distance, found, "o", label=plain(f"{label} data".strip()))
        ax.plot(distance, expected, color=points.get_color(), label=plain(f"{label} model".strip()))
    ax.set_xlim(left=0)
    ax.set_ylim(bottom=0)
    name_axis(ax.xaxis, "distance" + " in days" * all(j in layout.in_days for j in along))
    name = model._data.y_label
    name_axis(ax.yaxis, f"semivariance of {name}" if name else "semivariance")
    ax.legend()
    return ax


def _outputs(known: Columns, x: Array, at: Any) -> dict[str, Any]:
    """The rows of each output, by its label."""
    layout, columns, rows = known.layout, sorted(known.outputs), np.arange(len(x))
    for j, value in known.by_position(at).items():
        wanted = read_column(layout, j, value, f"at's {layout.column_names[j]}")
        rows = rows[np.isin(x[rows, j], wanted)]
    codes, found = x[:, columns][rows], {}
    for code in np.unique(codes, axis=0):
        own, labels = rows[(codes == code).all(axis=1)], map(layout.labels_of, columns)
        names = (each[int(k)] if each else k for each, k in zip(labels, code, strict=True))
        found[", ".join(map(shown, names))] = np.random.default_rng(0).permutation(own)[:_MOST_ROWS]
    return found


def _places(model: Any, x: Array, along: list[int]) -> Array:
    """Coordinates in which distances are straight lines."""
    for kernel, (i, j) in mapped_pairs(model.K, model._layout):
        if isinstance(kernel, SphereKernel) and {i, j} <= set(along):
            others = [x[:, k] for k in along if k not in (i, j)]
            return np.column_stack([*in_space(x[:, i], x[:, j], kernel.radius), *others])
    return x[:, along]


def _semivariances(model: Any, x: Array, y: Array, yerr: Any) -> tuple[Array, Array]:
    """The data's and the model's, for each pair."""
    layout = model._layout
    points = Converted(x := x[:, 0] if layout.ndim == 1 else x, layout)
    residual = y - model.mean(points, component="prior_mean")
    K = KernelTiles(model.K, layout).fill(x, x)
    variances = K.diagonal() + model._noise_level(points)[0] + yerr**2
    expected = squareform((variances[:, None] + variances) / 2 - K, checks=False)
    return pdist(residual[:, None], "sqeuclidean") / 2, expected


def _binned(distances: Array, values: tuple[Array, ...], bins: int, reach: float | None) -> Array:
    """The means of the distances and of the values, in each bin that has any."""
    limits = 0, reach or distances.max(initial=0) / 2 or 1.0
    counts, *sums = (
        np.histogram(distances, bins, limits, weights=each)[0]
        for each in (None, distances, *values)
    )
    return np.asarray(np.array(sums)[:, counts > 0] / counts[counts > 0])
