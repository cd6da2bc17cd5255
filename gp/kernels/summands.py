"""The terms of a sum of kernels, whose posteriors can be told apart."""

from collections.abc import Callable, Iterator, Sequence

from gp.kernels import naming
from gp.kernels.base import Kernel
from gp.kernels.composite import ScaledKernel, SumKernel
from gp.kernels.geometry import MappedKernel
from gp.kernels.recursion import Recursive, finish
from gp.parameters.names import abbreviates


def labelled_summands(root: Kernel) -> dict[str, Kernel]:
    """The kernel as a flat sum, by label. A sum that has a name counts as one term."""
    labels = naming.labels(root)

    def label(kernel: Kernel) -> Recursive[str]:
        if id(kernel) in labels:
            return labels[id(kernel)]
        if isinstance(kernel, MappedKernel):  # its angle is no factor to the user
            return str((yield label(kernel._parts[0])))
        words = []
        for part in kernel._parts:
            words.append((yield label(part)))
        return f"({' + '.join(words)})" if isinstance(kernel, SumKernel) else " * ".join(words)

    def is_split(kernel: Kernel) -> bool:
        return _is_additive(kernel) and (kernel.name is None or kernel is root)

    found: dict[str, Kernel] = {}
    terms = {id(each): each for each in _summands(root, is_split) if not is_split(each)}
    for kernel in terms.values():
        text = finish(label(kernel))
        while text in found:
            text += "'"
        found[text] = kernel
    return found


def find_summand(root: Kernel, wanted: Kernel | str, others: Sequence[str] = ()) -> Kernel:
    """A summand of ``root``, at any depth, by identity, label or unambiguous abbreviation.

    An error lists the summands, and the ``others`` that the model has as components.
    """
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
        f"none). The components are {', '.join(map(repr, [*flat, *others, 'prior_mean']))}"
    )


def keeping(root: Kernel, kept: set[int]) -> Kernel | None:
    """The sum of the summands with these ids, with the factors and columns that apply to them."""

    def prune(kernel: Kernel) -> Recursive[Kernel | None]:
        if id(kernel) in kept:
            return kernel
        parts = []
        for part in kernel._parts if _is_additive(kernel) else ():
            parts.append((yield prune(part)))
        if not any(parts):
            return None
        pruned = object.__new__(type(kernel))
        vars(pruned).update(vars(kernel), _parts=tuple(filter(None, parts)), _kept=parts)
        return pruned

    return finish(prune(root))


def kept_or_not(root: Kernel, pruned: Kernel) -> Iterator[tuple[Kernel, bool]]:
    """Summands that make up ``root``, in order, and whether `keeping` left each in ``pruned``."""
    waiting: list[tuple[Kernel, Kernel | None]] = [(root, pruned)]
    while waiting:
        whole, kept = waiting.pop()
        if kept is None or kept is whole:
            yield whole, kept is whole
        else:
            waiting += reversed(list(zip(whole._parts, kept._kept, strict=True)))


def _is_additive(kernel: Kernel) -> bool:
    return isinstance(kernel, SumKernel | ScaledKernel)


def _summands(root: Kernel, is_split: Callable[[Kernel], bool] = _is_additive) -> Iterator[Kernel]:
    waiting = [root]
    while waiting:
        yield (kernel := waiting.pop())
        if is_split(kernel):
            waiting += reversed(kernel._parts)
