"""A covariance between groups: outputs, fidelities or the levels of a category."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gp._autodiff import Jet
from gp._autodiff.symbols import as_floats
from gp._evaluate.pairs import Pairs
from gp._inputs import Layout, label_of
from gp._inputs.cells import describe
from gp._inputs.columns import Inputs
from gp._inputs.groups import by_group, read_groups, shown
from gp._util.arrays import Array, read_only
from gp.kernels.base import Kernel
from gp.kernels.correlations import cholesky, decomposed, root
from gp.kernels.loadings import features, gram
from gp.kernels.native import AMPLITUDE, NativeKernel
from gp.kernels.transition import Transition, require_few
from gp.parameters.names import read_params
from gp.parameters.roles import Role

_FORMS = {
    "full": "",
    "equal": "one variance and one covariance",
    "none": "one variance and no covariances",
}


class GroupKernel(NativeKernel):
    r"""A covariance between the groups that one column names.

    .. math:: k(x, x') = B_{g(x),\, g(x')}, \qquad B_{ab} = h_a h_b R_{ab}

    Times a kernel of space or time, it makes correlated outputs that need not be observed at the
    same places. The state-space solver takes that product, with a copy of the state for each group.

    Parameters
    ----------
    groups : array_like
        The labels, text or numbers. They may repeat, as in a whole column, and are sorted. A named
        Series also gives the default `columns`.
    correlation : {"full", "equal", "none"}, default "full"
        ``"full"`` has an amplitude for each group and any correlations, for outputs or fidelities.
        ``"equal"`` has one amplitude and one correlation, for a categorical input. ``"none"`` has
        one amplitude and independent groups, for random effects.
    h : float, array_like or dict, default 1
        The standard deviation. With ``"full"`` there may be one for each group, in sorted order or
        by label.
    rho : float or array_like, default 0
        The correlation. With ``"full"`` there is one for each pair, given the groups that come
        before both: ``rho[a,b]``, ``rho[a,c]``, ``rho[b,c|a]``. Any such partial correlations from
        −1 to 1 make a valid `matrix`. A fit's table has the plain ones too. At exactly ±1,
        where `matrix` is singular, derivatives in `rho` can be infinite, and are then only large.
    name : str, optional
        See `Kernel`.
    columns : int or str, optional
        The column of `x` that holds the groups; by default its only column of labels.

    Examples
    --------
    >>> k = GroupKernel(["zinc", "lead", "zinc"])
    >>> k.matrix = [[1, -1], [-1, 4]]
    >>> k.param_names, k.params
    (['h[lead]', 'h[zinc]', 'rho[lead,zinc]'], array([ 1. ,  2. , -0.5]))
    >>> k(["zinc"], ["lead", "zinc"])
    array([[-1.,  4.]])
    """

    _varies = False

    def __init__(
        self,
        groups: ArrayLike,
        *,
        correlation: str = "full",
        h: Any = 1.0,
        rho: ArrayLike = 0.0,
        name: str | None = None,
        columns: Any = None,
    ) -> None:
        super().__init__(name=name, columns=label_of(groups) if columns is None else columns)
        if not isinstance(correlation, str) or correlation not in _FORMS:
            raise ValueError(f"correlation must be one of {list(_FORMS)}, not {correlation!r}")
        self._groups, self._correlation = read_groups(groups), correlation
        count = len(self._groups)
        self._n_amplitudes = count if correlation == "full" else 1
        pairs = {"full": count * (count - 1) // 2, "equal": int(count > 1), "none": 0}[correlation]
        self._theta: tuple[Any, ...] = (1.0,) * self._n_amplitudes + (0.0,) * pairs
        self.h, self.rho = h, rho

    @property
    def groups(self) -> list[Any]:
        """The distinct labels, sorted."""
        return list(self._groups)

    @property
    def correlation(self) -> str:
        """Which correlations the groups may have."""
        return self._correlation

    @property
    def h(self) -> Any:
        """The standard deviation, or that of each group."""
        return self._shown(self._theta[: self._n_amplitudes])

    @h.setter
    def h(self, h: Any) -> None:
        self.set_param("h", by_group(h, self._groups, "h"))

    @property
    def rho(self) -> Any:
        """The correlation, or the partial correlation of each pair."""
        return self._shown(self._theta[self._n_amplitudes :])

    @rho.setter
    def rho(self, rho: ArrayLike) -> None:
        if len(self._theta) > self._n_amplitudes:
            self.set_param("rho", rho)
        elif np.any(rho):
            raise ValueError(f"rho is {rho!r}, but these groups have no correlation to set")

    @property
    def matrix(self) -> Array:
        """:math:`B`, in the order of `groups`. Assign it whole; a DataFrame goes by its labels."""
        if self._correlation == "full":
            L = np.zeros((len(self._groups),) * 2)
            L[np.tril_indices(len(L))] = np.concatenate(self._loadings(list(self._theta)))
            B = L @ L.T
        else:
            B = self.h**2 * np.where(np.eye(len(self._groups), dtype=bool), 1, self.rho)
        return np.asarray(read_only(B))

    @matrix.setter
    def matrix(self, matrix: ArrayLike) -> None:
        h, R, partials = decomposed(matrix, self._groups)
        if self._correlation == "full":
            return self._assign(np.append(h, partials))
        rho = R[0, 1] if len(self._theta) > 1 else 0.0
        others = R[np.triu_indices(len(R), 1)]
        if not np.allclose(h, h[0], 1e-10, 0) or not np.allclose(others, rho, 0, 1e-10):
            raise ValueError(
                f"with correlation={self._correlation!r}, matrix must have "
                f'{_FORMS[self._correlation]}; "full" takes any'
            )
        return self._assign(np.array([h[0], np.clip(rho, self._least, 1)][: len(self._theta)]))

    @property
    def params(self) -> Array:
        """A fresh array of the amplitudes and then the correlations. Assign it back whole."""
        return np.array(self._theta)

    @params.setter
    def params(self, params: ArrayLike) -> None:
        self._assign(read_params(params, self))

    def _assign(self, values: Array) -> None:
        named = zip(self._own_parameters().items(), values.tolist(), strict=True)
        self._theta = tuple(role.read(value, name, zero_ok=True) for (name, role), value in named)

    def _shown(self, values: tuple[float, ...]) -> Any:
        return read_only(np.array(values)) if self._correlation == "full" else (*values, 0.0)[0]

    @property
    def _least(self) -> float:
        """The lowest correlation; one that all pairs share cannot be far below zero."""
        return -1 / max(len(self._groups) - 1, 1) if self._correlation == "equal" else -1.0

    def _own_parameters(self) -> dict[str, Role]:
        correlation = Role("shape", low=self._least, high=1.0)
        if self._correlation != "full":
            return {"h": AMPLITUDE} | ({"rho": correlation} if len(self._theta) > 1 else {})
        labels = [shown(label) for label in self._groups]
        found = {f"h[{label}]": AMPLITUDE for label in labels}
        for (i, a), (_, b) in combinations(enumerate(labels), 2):
            given = ",".join(labels[:i] if i < 3 else [labels[0], "...", labels[i - 1]])
            found[f"rho[{a},{b}{'|' * bool(i)}{given}]"] = correlation
        return found

    def _derived(self, key: int) -> dict[str, Any]:
        """The plain correlations that are not parameters themselves."""
        if self._correlation != "full":
            return {}
        count, labels = len(self._groups), [shown(label) for label in self._groups]
        L = cholesky(self._variables(key, 1)[count:], count)
        return {
            f"rho[{labels[a]},{labels[b]}]": sum(L[a][k] * L[b][k] for k in range(a + 1))
            for a, b in combinations(range(1, count), 2)
        }

    def _numbers(self) -> tuple[str]:
        return ("_theta",)

    @property
    def _traceable(self) -> bool:
        return True

    def _own_state(self) -> object:
        return self._theta, self._columns, self._groups, self._correlation

    def _change_settings(self, changes: dict[str, Any]) -> None:
        groups = changes.pop("groups", self._groups)
        new = GroupKernel(groups, correlation=changes.pop("correlation", self._correlation))
        if (new._groups, new._correlation) != (self._groups, self._correlation):
            vars(self).update(vars(new), _name=self._name, _columns=self._columns)
        for name in changes.keys() & {"h", "rho"}:
            setattr(self, name, changes.pop(name))
        super()._change_settings(changes)

    def _seen(self, inputs: Inputs) -> Inputs:
        return replace(inputs, numbered=False).select(self._column(inputs))

    def _column(self, inputs: Inputs) -> int:
        every = range(len(inputs.positions))
        found = [k for k in every if inputs.labels_of(k) is not None] or list(every)
        if len(found := found if self._columns is None else inputs.locate(self._columns)) != 1:
            raise ValueError(
                "GroupKernel reads one column of x: choose it with columns=, among "
                f"{list(inputs.names or every)}"
            )
        return found[0]

    def _check_values(self, table: Array, inputs: Inputs) -> None:
        seen = self._seen(inputs)
        labels, known = seen.labels_of(0), set(self._groups)
        for value in np.unique(table[:, seen.positions[0]]).tolist():
            if (label := labels[int(value)] if labels else value) not in known:
                raise ValueError(
                    f"GroupKernel has no group {shown(label)!r}; it has {describe(self.groups)}"
                )

    def _codes(self, inputs: Inputs) -> list[float]:
        """How x holds each group; NaN for one that it cannot hold."""
        if (labels := self._seen(inputs).labels_of(0)) is None:
            return [np.nan if isinstance(each, str) else float(each) for each in self._groups]
        codes = {label: float(code) for code, label in enumerate(labels)}
        return [codes.get(each, np.nan) for each in self._groups]

    def _variables(self, key: int, order: int) -> list[Any]:
        values = enumerate(map(as_floats, self._theta), key)
        return [Jet.variable(value, k, order) if order else value for k, value in values]

    def _loadings(self, theta: list[Any]) -> list[list[Any]]:
        """The rows of the lower triangle L with LLᵀ = B, for ``"full"``."""
        count = len(self._groups)
        rows = zip(theta, cholesky(theta[count:], count), strict=False)
        return [[h * each for each in row] for h, row in rows]

    def _members(self, side: Any, inputs: Inputs) -> list[Any]:
        """For each group, 1 at its points and 0 at the others."""
        column = side[self._column(inputs)]
        return [np.where(column == code, 1.0, 0.0) for code in self._codes(inputs)]

    def _features(self, theta: list[Any], members: list[Any]) -> list[Any]:
        """Each point's row of an L with LLᵀ = B."""
        if self._correlation == "full":
            return features(self._loadings(theta), members)
        (h, rho), count = (*theta, 0.0)[:2], len(members)
        own = root(1 - rho)
        shared = (root(1 + (count - 1) * rho) - own) * (1 / count)
        return [h * (own * member + shared) for member in members]

    def _tile(self, pairs: Pairs) -> Any:
        theta = self._variables(pairs.offsets[id(self)], 0 if pairs.moving else pairs.order)
        if self._correlation == "full":
            left, right = (self._members(side, pairs.inputs) for side in (pairs.left, pairs.right))
            return gram(self._loadings(theta), [h**2 for h in theta[: len(left)]], left, right)
        k = self._column(pairs.inputs)
        same = np.where(pairs.left[k] == pairs.right[k], 1.0, 0.0)
        return theta[0] ** 2 * (same + theta[1] * (1 - same) if len(theta) > 1 else same)

    def _transition(
        self, lags: Array, order: int, offsets: Mapping[int, int], points: Pairs | None = None
    ) -> Transition:
        # The states are constants, one for each group, and a point reads its own mixture of them.
        require_few(count := len(self._groups))
        h = [1.0] * count
        if points is not None:
            theta = self._variables(offsets[id(self)], order)
            h = self._features(theta, self._members(points.left, points.inputs))
        return Transition(h, [1.0], np.eye(count, dtype=np.intp), [False] * count)


def group_columns(root: Kernel, layout: Layout, outputs: bool = False) -> set[int]:
    """The columns of a kernel's groups; with ``outputs``, of those that have an amplitude each."""
    return {
        leaf._seen(given).positions[0]
        for leaf, given in root._uses(Inputs.of(layout))
        if isinstance(leaf, GroupKernel) and (leaf.correlation == "full" or not outputs)
    }


def row_counts(root: Kernel, layout: Layout, table: Array) -> Array:
    """For each parameter, the rows that it acts on: all, unless it belongs to a group or two."""
    counts = {id(leaf): np.full(len(leaf.params), len(table)) for leaf in root._leaves()}
    for leaf, given in root._uses(Inputs.of(layout)):
        if isinstance(leaf, GroupKernel) and leaf.correlation == "full":
            column = table[:, leaf._seen(given).positions[0]]
            sizes = [(column == code).sum() for code in leaf._codes(given)]
            counts[id(leaf)][:] = sizes + [min(pair) for pair in combinations(sizes, 2)]
    return np.concatenate(list(counts.values()), dtype=float)
