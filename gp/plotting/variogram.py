"""The data's semivariogram beside the model's."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from scipy.spatial.distance import pdist, squareform

from gp._evaluate.tiles import KernelTiles
from gp._inputs import Converted, Layout, read_count, read_scalar
from gp._inputs.groups import shown
from gp._util.arrays import Array
from gp._util.errstate import never_trapping
from gp.kernels.geometry import SphereKernel, in_space, mapped_pairs
from gp.kernels.groups import group_columns
from gp.models.kernel_model import KernelModel
from gp.plotting.residuals import ShownData
from gp.plotting.text import name_axis, plain, y_name
from gp.plotting.view import Column, as_given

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
    if (data := ShownData.of(model)) is None or (layout := model._layout) is None:
        raise ValueError("plot_variogram needs a model with data")
    along = _distance_columns(model, layout, columns)
    curves = {}
    for label, rows in _outputs(model, layout, data.x, at).items():
        distances = pdist(_places(model, layout, data.x[rows], along))
        curves[label] = _binned(distances, _semivariances(model, data, rows), bins, reach)
    if not any(each.size for each in curves.values()):
        raise ValueError("there is no pair of rows to draw: raise max_distance, or check at")

    ax = plt.gca() if ax is None else ax
    for label, (distance, found, expected) in curves.items():
        (points,) = ax.plot(distance, found, "o", label=plain(f"{label} data".strip()))
        ax.plot(distance, expected, color=points.get_color(), label=plain(f"{label} model".strip()))
    ax.set_xlim(left=0)
    ax.set_ylim(bottom=0)
    name_axis(ax.xaxis, "distance" + " in days" * all(j in layout.in_days for j in along))
    name_axis(ax.yaxis, f"semivariance of {name}" if (name := y_name(model)) else "semivariance")
    ax.legend()
    return ax


def _distance_columns(model: Any, layout: Layout, columns: Any) -> list[int]:
    found = sorted(model.K._varying_columns(layout))
    if columns is not None:
        wanted = columns if isinstance(columns, list | tuple) else [columns]
        found = [Column.find(layout, each).position for each in wanted]
    if not found or set(found) & set(layout.labelled):
        raise ValueError("a variogram needs columns of numbers: choose them with columns=")
    return found


def _outputs(model: Any, layout: Layout, x: Array, at: Any) -> dict[str, Any]:
    """The rows of each output, by its label."""
    if at is not None and not hasattr(at, "items"):
        raise ValueError(f"at must be a dict from columns to values, not {at!r}")
    rows = np.arange(len(x))
    for key, value in (at or {}).items():
        column = Column.find(layout, key)
        rows = rows[np.isin(column.of(x)[rows], column.read(value, f"at's {column.name}"))]
    columns = sorted(group_columns(model.K, layout, outputs=True))
    codes, found = x.reshape(len(x), layout.n_columns)[rows][:, columns], {}
    for code in np.unique(codes, axis=0):
        own, labels = rows[(codes == code).all(axis=1)], map(layout.labels_of, columns)
        names = (each[int(k)] if each else k for each, k in zip(labels, code, strict=True))
        found[", ".join(map(shown, names))] = np.random.default_rng(0).permutation(own)[:_MOST_ROWS]
    return found


def _places(model: Any, layout: Layout, x: Array, along: list[int]) -> Array:
    table = x.reshape(len(x), layout.n_columns)
    for kernel, (i, j) in mapped_pairs(model.K, layout):
        if isinstance(kernel, SphereKernel) and {i, j} <= set(along):
            others = [table[:, k] for k in along if k not in (i, j)]
            return np.column_stack([*in_space(table[:, i], table[:, j], kernel.radius), *others])
    return table[:, along]


def _semivariances(model: Any, data: ShownData, rows: Any) -> tuple[Array, Array]:
    """The data's and the model's, for each pair."""
    x, layout = np.asarray(data.x[rows], dtype=float), model._layout
    residual = data.y[rows] - model.mean(as_given(x, layout), component="prior_mean")
    K = KernelTiles(model.K, layout).fill(x, x)
    variances = K.diagonal() + model._noise_level(Converted(x, layout))[0]
    variances += 0 if data.yerr is None else data.yerr[rows] ** 2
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
