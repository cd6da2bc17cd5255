"""The kernel Σₖ L[g(x), k] L[g(x′), k] of points in groups, with its derivatives in L's parameters.

Each parameter moves one group's row of L, so its derivative has two terms, however many groups
there are. The product rule would give two for each group.
"""

import operator
from functools import partial
from itertools import combinations, product
from typing import Any

from gp._autodiff import Jet, Products, term, value_of
from gp._autodiff.partials import add_to

Rows = list[list[Any]]  # of a lower triangle


def features(L: Rows, members: list[Any]) -> list[Any]:
    """Each point's row of L. ``members[g]`` is 1 for the points of group g, and 0 for others."""
    return [sum(L[g][k] * members[g] for g in range(k, len(L))) for k in range(len(L))]


def gram(L: Rows, variances: list[Any], left: list[Any], right: list[Any]) -> Any:
    """On a tile, from the members on each side. L holds numbers, or else nothing but jets.

    ``variances`` are its rows' squared norms, whose derivatives would cancel if taken through L.
    """
    values = [[value_of(entry) for entry in row] for row in L]
    of_left, of_right = features(values, left), features(values, right)
    value = _dot(of_left, of_right)
    if not isinstance(L[0][0], Jet):
        return value
    change = Jet(0.0, {}, None)
    for g, (row, variance) in enumerate(zip(L, variances, strict=True)):
        change = change + variance.scaled(left[g] * right[g], 0.0)
        for own, others, other in (left, right, of_right), (right, left, of_left):
            along: Any = sum(a.scaled(b, 0.0) for a, b in zip(row, other, strict=False))
            change = change + along.linear(partial(operator.mul, 1 - others[g])).scaled(own[g], 0.0)
    if change.second is not None:
        _add_both_sides(change.second, L, left, right)
    return Jet(value, change.first, change.second)


def _add_both_sides(second: dict[Any, Any], L: Rows, left: list[Any], right: list[Any]) -> None:
    """The second derivatives in which the parameters move the rows of two groups."""
    evaluate = Products().evaluate
    slopes = [
        {key: [evaluate(entry.first.get(key, [])) for entry in row] for key in row[-1].first}
        for row in L
    ]
    for a, b in combinations(range(len(L)), 2):
        pairs = left[a] * right[b] + left[b] * right[a]
        for (i, u), (j, v) in product(slopes[a].items(), slopes[b].items()):
            add_to(second, (min(i, j), max(i, j)), [term(1.0, _dot(u, v), pairs)])


def _dot(u: list[Any], v: list[Any]) -> Any:
    return sum(a * b for a, b in zip(u, v, strict=False))
