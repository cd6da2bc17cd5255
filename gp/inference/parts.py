"""The parts of a model that own its parameters."""

from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gp._autodiff import Products
from gp._inputs import Layout
from gp._util.arrays import Array, read_only
from gp.kernels.base import Kernel
from gp.kernels.summands import find_summand
from gp.means import FormulaMean
from gp.noise.base import ConstantNoise, Noise
from gp.noise.diagonal import Diagonal
from gp.parameters.base import Parametric, assign_all
from gp.parameters.names import Slot, without_index
from gp.parameters.pointwise import PointValues

REST_OF_MEAN = object()  # as a component: the prior mean without its formulas


class Parts(NamedTuple):
    """``params`` is the kernel's parameters, then the means', then the noise's."""

    kernel: Kernel
    means: tuple[FormulaMean, ...]
    noise: Noise

    @property
    def params(self) -> Array:
        return np.concatenate([owner.params for owner in self._owners], dtype=float)

    def assign(self, values: Array) -> None:
        assign_all(self._owners, values)

    def snapshot(self) -> "Parts":
        """A copy that later changes do not reach."""
        means = tuple(mean._snapshot() for mean in self.means)
        return Parts(self.kernel._snapshot({}), means, self.noise._snapshot())

    def at(self, params: Array) -> "Parts":
        twin = self.snapshot()
        twin.assign(params)
        return twin

    def diagonal(self, layout: Layout, x: Array, yerr: Array | None) -> Diagonal:
        return Diagonal(self.noise, layout, x, yerr)

    def residual(self, layout: Layout, x: Array, y: Array) -> Array:
        """y less the means."""
        return read_only(y - PointValues(self.means, layout, x).value) if self.means else y

    @property
    def has_kernel_only(self) -> bool:
        """Whether the model is a kernel and one noise level, and no more."""
        return not self.means and isinstance(self.noise, ConstantNoise)

    @property
    def can_refuse_points(self) -> bool:
        checks = (type(part)._check_values for part in self.kernel._walk())
        return not self.has_kernel_only or any(each is not Kernel._check_values for each in checks)

    def mean_labels(self) -> list[str]:
        """A second mean of the same label gets a number."""
        labels = [mean.name or mean._default_label() for mean in self.means]
        counts = [labels[: i + 1].count(label) for i, label in enumerate(labels)]
        return [f"{a}_{k}" if k > 1 else a for a, k in zip(labels, counts, strict=True)]

    def slots(self) -> list[Slot]:
        """Where names clash, the kernel's take its label."""
        labelled = zip(self.means, self.mean_labels(), strict=True)
        others = [slot for mean, label in labelled for slot in mean._slots(label)]
        others += self.noise._slots()
        own, names = self.kernel._slots(), {without_index(slot.name) for slot in others}
        if any(without_index(slot.name) in names for slot in own):
            own = [replace(slot, name=".".join(slot.paths[0])) for slot in own]
        return own + others

    def derived(self) -> dict[str, tuple[float, Array]]:
        """See `Fittable._derived`. They are named as their kernel's parameters are."""
        found, slots, key = {}, self.slots(), 0
        for leaf in self.kernel._leaves():
            for name, jet in leaf._derived(key).items():
                gradient = [Products().evaluate(jet.first.get(i, [])) for i in range(len(slots))]
                prefix = slots[key].name.removesuffix(slots[key].paths[0][-1])
                found[prefix + name] = float(jet.value), np.array(gradient)
            key += len(leaf.params)
        return found

    def check_names(self) -> None:
        if not self.has_kernel_only:
            name, count = Counter(slot.name for slot in self.slots()).most_common(1)[0]
            if count > 1:
                raise ValueError(f"two parameters are called {name!r}: give one part another name")

    def try_on(self, layout: Layout, x: Array) -> None:
        """Raise a ValueError unless the parts apply to these points."""
        self.kernel._check_points(x, layout)
        for part in (*self.means, self.noise):
            part._try_on(x, layout)

    def components(self, wanted: Any) -> tuple[list[Kernel], list[int], bool]:
        """What ``component=`` asks for: summands, the positions of means, and the mean's rest."""
        summands, means, rest = [], set(), False
        for each in wanted if isinstance(wanted, list | tuple) else [wanted]:
            keys = self.mean_labels() if isinstance(each, str) else self.means
            if isinstance(each, str) and each == "prior_mean":
                means, rest = set(range(len(self.means))), True
            elif each is REST_OF_MEAN:
                rest = True
            elif each in keys:
                means.add(keys.index(each))
            else:
                summands.append(find_summand(self.kernel, each, self.mean_labels()))
        return summands, sorted(means), rest

    @property
    def _owners(self) -> list[Parametric]:
        return [self.kernel, *self.means, self.noise]
