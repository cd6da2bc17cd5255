"""A model's data and prior mean, as the user gave them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from gp._backend.rows import fetch, sample_rows
from gp._inputs import Layout
from gp._inputs.order import check_order, disagreement
from gp._util.arrays import Array, Rows, read_only
from gp._util.cache import lazy
from gp.inference.observations import Observations
from gp.means import FormulaMean
from gp.means.prior_mean import PriorMean, formulas_in, without_formulas

_MEDIAN_ROWS = 2**20  # beyond which a median is a sample's, as the rows may not fit in memory


@dataclass(frozen=True, eq=False)
class Data:
    """What the user gave, checked. The rows may disagree while x and y are being replaced."""

    x: Array | None = None
    layout: Layout | None = None
    y: Array | None = None
    yerr: Array | None = None
    prior_mean: Any = None
    y_label: str | None = None
    y_unit: str | None = None
    indexes: Mapping[str, Any] = field(default_factory=dict)  # the rows' labels, by argument

    def check_lengths(self, *names: str) -> None:
        if "y" in names and (self.x is None) != (self.y is None):
            missing = "x" if self.x is None else "y"
            raise ValueError(f"{missing} is missing: give x, then y, or both at once")
        n = 0 if self.x is None else len(self.x)
        for name in names:
            if (values := getattr(self, name)) is not None and len(values) != n:
                raise ValueError(
                    f"x has {n} rows but {name} has {len(values)}. To change the number of points, "
                    f"set x and then {name}, or use set_data"
                )
        check_order({name: self.indexes.get(name) for name in ("x", *names)})

    def followed_by(self, x: Array, y: Array, yerr: Array | None) -> "Data":
        Data(x, self.layout, y, yerr).check_lengths("y", "yerr")
        if self.y is None or not len(self.y):
            return replace(self, x=x, y=y, yerr=yerr, indexes={})
        if (self.yerr is None) != (yerr is None):
            have = "none" if self.yerr is None else "them"
            raise ValueError(f"yerr must be given for all points or none, and the model has {have}")

        def joined(old: Any, new: Any) -> Any:
            return None if old is None else read_only(np.concatenate([old, new]))

        x, y, yerr = joined(self.x, x), joined(self.y, y), joined(self.yerr, yerr)
        return replace(self, x=x, y=y, yerr=yerr, indexes={})

    def take(self, rows: Rows) -> Self:
        x, y, yerr = map(read_only, fetch([self.x, self.y, self.yerr], rows))
        return replace(self, x=x, y=y, yerr=yerr, indexes={})

    @lazy
    def median_error(self) -> float:
        if self.yerr is None or not len(self.yerr):
            return 0.0
        return float(np.median(sample_rows([self.yerr], _MEDIAN_ROWS)[0]))

    def or_none_of(self, layout: Layout) -> "Data":
        """For a model without data: no points, but of a known layout."""
        self.check_lengths("y", "yerr")
        return replace(self, x=layout.read([]), layout=layout, y=np.empty(0))

    @lazy
    def mean(self) -> PriorMean:
        assert self.x is not None and self.layout is not None
        return PriorMean(self.prior_mean, self.x, self.layout, self.y_unit)

    @property
    def zero_mean(self) -> bool:
        return self.prior_mean in (None, ())

    @lazy
    def formulas(self) -> tuple[FormulaMean, ...]:
        return formulas_in(self.prior_mean)

    def with_formulas(self, formulas: tuple[FormulaMean, ...]) -> Self:
        """With copies in the place of its own. What it keeps does not depend on them."""
        if not formulas:
            return self
        twin = object.__new__(type(self))
        prior_mean = (*without_formulas(self.prior_mean), *formulas)
        vars(twin).update(vars(self), prior_mean=prior_mean, formulas=formulas)
        return twin

    @lazy
    def observations(self) -> Observations:
        self.check_lengths("y", "yerr")
        assert self.x is not None and self.y is not None
        return Observations.of(self.x, self.y, self.yerr, self.mean)

    def check_mean(self) -> None:
        """Try the prior mean now, if there are data enough, so that a bad one is never assigned."""
        if self.prior_mean is None or self.x is None or not len(self.x):
            return
        n, M = len(self.x), self.mean.n_coefficients
        lengths = {len(each) for each in (self.y, self.yerr) if each is not None}
        if n >= M and self.y is not None and lengths == {n} and not disagreement(self.indexes):
            _ = self.observations

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            vars(self)[name] = read_only(value)
