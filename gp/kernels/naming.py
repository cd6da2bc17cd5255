"""The names of the parts of a kernel, and of their parameters."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import TYPE_CHECKING

from gp.parameters.names import Slot

if TYPE_CHECKING:
    from gp.kernels.base import Kernel


def labels(root: "Kernel") -> dict[int, str]:
    """A distinct label, by id, for every leaf and every named composite."""
    kernels = list({id(kernel): kernel for kernel in root._walk()}.values())
    found: dict[int, str] = {}
    taken: set[str] = set()
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(1))
    # Names that the user chose are served first.
    for kernel in sorted(kernels, key=lambda kernel: kernel.name is None):
        if kernel.name or not kernel._parts:
            stem = kernel.name or kernel._default_label()
            candidates = (stem if i == 1 else f"{stem}_{i}" for i in numbers[stem])
            found[id(kernel)] = next(label for label in candidates if label not in taken)
            taken.add(found[id(kernel)])
    return found


def paths(root: "Kernel") -> Iterator[tuple["Kernel", tuple[str, ...]]]:
    """Every use of every part, with the labels that lead to it."""
    label = labels(root)
    waiting: list[tuple[Kernel, tuple[str, ...]]] = [(root, ())]
    while waiting:
        kernel, path = waiting.pop()
        path += (label[id(kernel)],) if id(kernel) in label else ()
        yield kernel, path
        waiting += [(part, path) for part in reversed(kernel._parts)]


def is_alone(root: "Kernel") -> bool:
    """Whether there is only one leaf, whose names then need no prefix."""
    return all(len(kernel._parts) < 2 for kernel in root._walk())


def slots(root: "Kernel") -> list[Slot]:
    uses = defaultdict(list)
    for kernel, path in paths(root):
        uses[id(kernel)].append(path)
    alone = is_alone(root)
    found = []
    for leaf in root._leaves():
        for name, role in leaf._own_parameters().items():
            routes = tuple((*path, name) for path in uses[id(leaf)])
            found.append(Slot(name if alone else ".".join(routes[0]), routes, role))
    return found
