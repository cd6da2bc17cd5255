"""What the benchmarks print."""

import platform
from functools import partial
from importlib import metadata
from pathlib import Path

import numpy as np
import psutil
import scipy.linalg  # noqa: F401  (loads the BLAS that threadpoolctl reports)
from threadpoolctl import threadpool_info

from .measure import best_time

_FUNCTIONS = np.square, np.exp, np.log, np.tan
PACKAGES = ["numpy", "scipy", "scikit-learn", "GPy", "george", "tinygp", "jax", "gpytorch", "torch"]
PACKAGES += ["numba", "celerite2", "gpboost"]


class Table:
    """A table that prints each row as it comes, since rows can be minutes apart."""

    def __init__(self, title, columns):
        self.widths = [max(len(column), 8) for column in columns]
        print(f"\n{title}")
        self.row("", columns)

    def row(self, label, cells):
        texts = (f"{_text(c):>{width}}" for c, width in zip(cells, self.widths, strict=True))
        print(f"{label:<28}", *texts, sep="  ", flush=True)


class RaceTable(Table):
    """Milliseconds for gp and `peers`, the fastest peer's over gp's, and gp's over a floor."""

    def __init__(self, title, peers, floor=False):
        self.peers = [peer.name for peer in peers]
        columns = ["gp", *self.peers, "speed-up", *(["floor", "gp/floor"] if floor else [])]
        super().__init__(f"{title} (ms)", columns)

    def add(self, label, seconds, floor=None):
        ms = {name: 1e3 * value for name, value in seconds.items()}
        fastest = min((ms[name] for name in self.peers if name in ms), default=None)
        cells = [ms["gp"], *map(ms.get, self.peers), fastest and fastest / ms["gp"]]
        self.row(label, cells + ([1e3 * floor, seconds["gp"] / floor] if floor else []))


def _text(cell):
    if isinstance(cell, float):
        return f"{cell:.0f}" if abs(cell) >= 100 else f"{cell:#.3g}"
    return "-" if cell is None else str(cell)


def print_machine():
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    memory = psutil.virtual_memory().total / 2**30
    print(f"{next(models, platform.machine())}, {psutil.cpu_count()} cores, {memory:.0f} GiB")
    for pool in threadpool_info():
        if pool["user_api"] == "blas":
            library = f"{pool['internal_api']} {pool['version']}"
            print(f"{library}, {pool.get('architecture')} kernels, {pool['num_threads']} threads")
    x = np.linspace(0.1, 20, 2**14)
    costs = (f"{f.__name__} {best_time(partial(f, x)) / len(x) * 1e9:.1f}" for f in _FUNCTIONS)
    print("NumPy, in ns an entry:", ", ".join(costs))
    versions = (f"{name} {metadata.version(name)}" for name in PACKAGES)
    print(f"Python {platform.python_version()}", *versions, sep=", ")
