"""The axes of a picture with several panels."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np


def panels(axes: Any, rows: int, columns: int, **options: Any) -> Any:
    """The user's axes, or those of a new figure, as a flat array."""
    if axes is None:
        axes = plt.subplots(rows, columns, layout="constrained", **options)[1]
    if np.size(axes) != rows * columns:
        raise ValueError(f"axes must hold {rows * columns} axes, not {np.size(axes)}")
    return np.ravel(axes)
