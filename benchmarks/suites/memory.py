"""Peak memory of the gradient, the Hessian and the predictions."""

from functools import partial

from ..contenders import NUMPY_PEERS, Ours, entrants
from ..measure import peak_memory
from ..problems import KERNELS, simulate, stationary, stationary_problems
from ..report import Table


def run(options):
    n = 300 if options.quick else 1500
    matrix = 8 * n**2
    names = [peer.name for peer in NUMPY_PEERS]
    table = Table(
        "Peak memory in n×n matrices; the peers' is for the gradient",
        ["p", "Hessian", "gradient", *names],
    )
    problems = stationary_problems(n, KERNELS if options.full else ["rbf", "matern2.5"])
    for problem in [*problems, stationary("rbf", *simulate(n, 20))]:
        peaks = {
            entrant.name: peak_memory(entrant.gradient_job()) / matrix
            for entrant in entrants(problem, NUMPY_PEERS)
        }
        hessian = peak_memory(Ours(problem).hessian_job()) / matrix
        cells = [len(problem.params), hessian, peaks["gp"], *map(peaks.get, names)]
        table.row(problem.label, cells)

    table = Table(
        "Peak memory of predictions from 300 points, result included (MB)", ["mean", "var"]
    )
    model = Ours(stationary("rbf", *simulate(300, 1))).model
    model.var([0.0])  # factorises, so that only the prediction is measured
    for m in (10**3, 10**4) if options.quick else (10**4, 10**6):
        xo = simulate(m, 1)[0][:, 0]
        peaks = [peak_memory(partial(method, xo)) / 1e6 for method in (model.mean, model.var)]
        table.row(f"m={m}", peaks)
