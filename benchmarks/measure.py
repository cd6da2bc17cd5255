"""Time, memory and agreement."""

import gc
import os
import subprocess
import sys
import time
import tracemalloc

import numpy as np

# Idle BLAS and XLA threads spin for about 0.1 s, on the cores that the next contender needs.
PAUSE = 0.15
BUDGET, LONG = 0.1, 2.0


def best_time(job):
    """The fastest of the calls to `job` that fit in the budget, in seconds.

    Call the job once beforehand, so that compilation is not timed.
    """
    time.sleep(PAUSE)
    times = []
    # A short job gets three tries even past the budget; one that takes seconds varies little.
    while sum(times) < (BUDGET if len(times) >= 3 else LONG):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def race(jobs):
    """Seconds for each of `jobs`, a dict by name, once each has given the first one's answer."""
    times, expected = {}, None
    for name, job in jobs.items():
        answer = job()
        if expected is None:
            expected = answer
        check_same(name, answer, expected)
        times[name] = best_time(job)
    return times


def check_same(name, answer, expected):
    """Stop unless two tuples of arrays agree: a time for a different answer means nothing."""
    for got, want in zip(answer, expected, strict=True):
        error = np.max(np.abs(np.ravel(got) - np.ravel(want))) / np.max(np.abs(want))
        if not error < 1e-6:
            raise AssertionError(f"{name} disagrees: relative error {error:.1e}")


def traced(job):
    """The seconds that one call takes, and the most bytes that it holds at once.

    NumPy's arrays count; JAX's and PyTorch's do not.
    """
    gc.collect()
    tracemalloc.start()
    try:
        start = time.perf_counter()
        job()
        return time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def peak_memory(job):
    return traced(job)[1]


def in_new_process(code, **environment):
    """Run Python source in a new interpreter, for jobs that need a cold start or may crash."""
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
