"""When a job is compiled."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import gp
from gp._evaluate.traced import loop, run
from tests._evaluate.ways import going
from tests.kernels.test_formula import kernel_of
from tests.support import assert_close, noisy_sine

START = """
import hashlib, sys
import numpy as np
import gp
x = np.linspace(0, 9, 400)
model = gp.GP(gp.RBFKernel() + gp.MaternKernel(), x, np.sin(x), 0.1, solver="dense")
loaded = lambda: print(sorted({"numba", "llvmlite"} & sys.modules.keys()))
"""

LOOP = """
model.log_lh, model.dloglh_dtheta, model.var(x), gp.GP(model.K, x[::9], x[::9]).fit(restarts=0)
loaded()
digits = hashlib.sha1()
for step in range(150):
    model.s = 0.1 + step / 100
    digits.update(np.float64(model.log_lh))
print(digits.hexdigest())
loaded()
"""


def output(script, folder, **environment):
    environment = os.environ | {"GP_COMPILE": "", "NUMBA_CACHE_DIR": str(folder)} | environment
    command = [sys.executable, "-c", START + script]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.slow
def test_only_a_long_script_compiles_and_its_digits_do_not_depend_on_the_cache(tmp_path):
    cold = output(LOOP, tmp_path)
    assert cold[::2] == ["[]", "['llvmlite']"]
    (stored,) = tmp_path.rglob("*.o")
    written = stored.stat().st_mtime_ns
    assert output(LOOP, tmp_path) == cold
    assert stored.stat().st_mtime_ns == written


@pytest.mark.slow
def test_without_numba_everything_is_replayed(tmp_path):
    script = "sys.modules['llvmlite'] = None; print(model.log_lh)"
    x = np.linspace(0, 9, 400)
    model = gp.GP(gp.RBFKernel() + gp.MaternKernel(), x, np.sin(x), 0.1)
    assert_close(float(*output(script, tmp_path, GP_COMPILE="always")), model.log_lh)


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_process_that_is_forked_after_threads_have_run_can_predict(tmp_path):
    script = """
import multiprocessing
xo = np.linspace(0, 9, 9000)
here = model.mean(xo)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(np.allclose(pool.apply(model.mean, [xo]), here, 0, 1e-11))
"""
    assert output(script, tmp_path, GP_COMPILE="always", OPENBLAS_NUM_THREADS="2") == ["True"]


def test_the_number_of_threads_changes_no_digit(monkeypatch):
    monkeypatch.setattr(loop, "_WORK_FOR_A_THREAD", 10)
    model, found = gp.GP(gp.RBFKernel(), *noisy_sine(), s=0.1), []
    with going("loop"):
        model.mean([0])
        for limit in (1, 3):
            with threadpool_limits(limit, "blas"):
                found.append(model.mean(np.linspace(0, 9, 101)))
    assert (found[0] == found[1]).all()


def test_a_worker_goes_by_the_size_of_its_job_alone(monkeypatch):
    monkeypatch.setattr(run, "_REPAYS", 0)
    kernel, x = gp.RBFKernel(), np.linspace(0, 9, 400)

    def ways(x):
        used.clear()
        kernel(x, x)
        return set(used)

    with going("loop") as used, ThreadPoolExecutor(1) as pool, monkeypatch.context() as patch:
        patch.setenv("GP_COMPILE", "auto")
        assert ways(x[:20]) == {"loop"}
        assert list(pool.map(ways, [x[:20], x, x[:20]])) == [{"replay"}, {"loop"}, {"replay"}]


@pytest.mark.parametrize("way", ["replay", "loop"])
def test_threads_do_not_disturb_each_other(way):
    x, kernels = np.linspace(0, 9, 300), [gp.MaternKernel(1, w) for w in range(1, 17)]
    with going(way), ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda kernel: kernel(x, x), kernels))
        assert np.array_equal(found, [kernel(x, x) for kernel in kernels])


def test_new_values_of_parameters_and_constants_need_no_new_code(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    x = np.linspace(0, 9, 20)
    with going("loop"):
        for c in (1.5, 2.5, 3.5):
            kernel = (c + 7) * kernel_of(lambda _, a, b, w, c=c: np.exp(-c * np.tanh(a * b) / w), c)
            assert_close(kernel(x, x), (c + 7) * np.exp(-np.tanh(np.outer(x, x))))
    assert len(list(tmp_path.rglob("*.o"))) == 1


def test_an_unknown_setting_is_an_error(monkeypatch):
    monkeypatch.setenv("GP_COMPILE", "1")
    with pytest.raises(ValueError, match="GP_COMPILE must be auto, always or never, not '1'"):
        gp.RBFKernel()([0], [0])
