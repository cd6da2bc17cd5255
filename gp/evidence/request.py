"""From the arguments of ``fit`` to the method that serves them."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gp._inputs import read_count, read_scalar
from gp.evidence.fitting import PrecisionFit
from gp.evidence.pruning import PruningFit
from gp.fitting import FitResult, maximise
from gp.fitting.constraints import Constraints

if TYPE_CHECKING:
    from gp.evidence.model import EvidenceApproximation


def maximise_evidence(
    model: "EvidenceApproximation",
    fixed: Any = (),
    bounds: Any = None,
    priors: Any = None,
    restarts: int | None = None,
    rng: Any = 0,
    progress: bool | None = None,
    executor: Any = None,
    method: str = "global",
    max_iter: int = 1000,
    tol: float = 1e-10,
) -> FitResult:
    """`EvidenceApproximation.fit`, but it gives no warning and leaves the model as it is."""
    if method not in ("global", "fixed-point"):
        raise ValueError(f'method must be "global" or "fixed-point", not {method!r}')
    max_iter, tol = read_count(max_iter, "max_iter", 1), read_scalar(tol, "tol", zero_ok=True)
    restarts = None if restarts is None else read_count(restarts, "restarts")
    slots = model._slots()
    constraints = Constraints(slots, fixed, bounds, priors)
    if method == "fixed-point" and constraints.priors:
        raise ValueError('method="fixed-point" takes no priors: use the default method')
    request = (PruningFit if np.ndim(model.alpha) else PrecisionFit)(model, constraints)
    if method == "fixed-point":
        return request.re_estimate(max_iter, tol)
    if not constraints.priors:
        return request.search(restarts, rng, max_iter)
    seeded = model.copy(deep=False)
    seeded.params = start = request.start_for_priors(restarts == 0)
    free = set(constraints.free[start[constraints.free] < np.inf].tolist())
    held = [slot.name for i, slot in enumerate(slots) if i not in free]
    if isinstance(request, PruningFit):  # a wide search in so many parameters would not pay
        return request.reported(maximise(seeded, held, bounds, priors, 0, rng, progress))
    return maximise(seeded, held, bounds, priors, restarts, rng, progress, executor)


def given_precisions(alpha: Any, beta: float | None) -> dict[str, Any]:
    """By name, those that are not None and so are held fixed."""
    return {name: v for name, v in {"alpha": alpha, "beta": beta}.items() if v is not None}
