"""Labels that an estimator meets only after its fit, as a fold of cross-validation can hold."""

from dataclasses import replace
from typing import Any

import numpy as np

from gp._inputs import Converted, Layout

UNSEEN = "(unseen)"


def with_spare_labels(layout: Layout) -> Layout:
    """Each column of labels gets one more, which no training row has."""
    return replace(layout, labels=tuple(own and (*own, _spare(own)) for own in layout.labels))


def read_with_unseen(layout: Layout, X: Any) -> Converted:
    """New points for such a layout, in which the spare label stands for any new one."""
    points = np.array(layout.including(X, "X").read(X, "X"))
    for j in layout.labelled:
        points[:, j] = np.minimum(points[:, j], len(layout.labels[j] or ()) - 1)
    return Converted(points, layout)


def _spare(labels: tuple[Any, ...]) -> str:
    label = UNSEEN
    while label in labels:
        label += "'"
    return label
