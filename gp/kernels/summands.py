"""The terms of a sum of kernels, whose posteriors can be told apart."""

from collections.abc import Iterator

from gp._names import abbreviates
from gp.kernels import naming
from gp.kernels.base import Kernel
from gp.kernels.composite import ScaledKernel, SumKernel


def labelled_summands(root: Kernel) -> dict[str, Kernel]:
    """The kernel as a flat sum, by label. A sum that has a name counts as one term."""
    labels = naming.labels(root)

    def label(kernel: Kernel) -> str:
        if id(kernel) in labels:
            return labels[id(kernel)]
        if isinstance(kernel, SumKernel):
            return f"({' + '.join(map(label, kernel.parts))})"
        return " * ".join(map(label, kernel._parts))

    def terms(kernel: Kernel) -> Iterator[Kernel]:
        if _is_additive(kernel) and (kernel.name is None or kernel is root):
            for part in kernel._parts:
                yield from terms(part)
        else:
            yield kernel

    found: dict[str, Kernel] = {}
    for kernel in {id(term): term for term in terms(root)}.values():
        text = label(kernel)
        while text in found:
            text += "'"
        found[text] = kernel
    return found


def find_summand(root: Kernel, wanted: Kernel | str) -> Kernel:
    """A summand of ``root``, at any depth, by identity, label or unambiguous abbreviation."""
    flat, reachable = labelled_summands(root), {id(each): each for each in _summands(root)}
    if isinstance(wanted, str):
        words = wanted.split(".")
        matches = {
            id(kernel): kernel
            for kernel, path in naming.paths(root)
            if id(kernel) in reachable
            and (kernel.name or not kernel._parts)
            and path[-1] == words[-1]
            and abbreviates(words, path)
        }
        if len(matches) == 1:
            return matches.popitem()[1]
        if wanted in flat:
            return flat[wanted]
    elif id(wanted) in reachable:
        return wanted
    raise ValueError(
        f"component {wanted!r} is not a summand of the model's kernel (a factor of a product is "
        f"none). The components are {', '.join(map(repr, [*flat, 'prior_mean']))}"
    )


def keeping(root: Kernel, kept: set[int]) -> Kernel | None:
    """The sum of the summands with these ids, with the factors and columns that apply to them."""
    if id(root) in kept:
        return root
    parts = [keeping(part, kept) for part in root._parts] if _is_additive(root) else []
    if not any(parts):
        return None
    pruned = object.__new__(type(root))
    vars(pruned).update(vars(root), _parts=tuple(filter(None, parts)), _kept=parts)
    return pruned


def _is_additive(kernel: Kernel) -> bool:
    return isinstance(kernel, SumKernel | ScaledKernel)


def _summands(kernel: Kernel) -> Iterator[Kernel]:
    yield kernel
    if _is_additive(kernel):
        for part in kernel._parts:
            yield from _summands(part)
