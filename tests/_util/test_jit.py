"""Compiled code on disk is only ever that of the source that was asked for."""

import ctypes
import os
import subprocess
import sys

import pytest
from numba.core.config import reload_config

from gp._util.jit import assembled, compiled

# Prints what each variant makes of 3, and whether it came from the disk.
SCRIPT = """
import sys
from gp._util.jit import compiled
{before}
for factor, kind in {variants}:
    source = f"def f(x): return {{factor}} * x"
    f = compiled(source, "f", f"({{kind}},)", fastmath={{"nsz", "arcp"}})
    print(f(3), bool(f.stats.cache_hits))
    {between}
"""


def start(folder, *variants, before="", between=""):
    return subprocess.Popen(
        [sys.executable, "-c", SCRIPT.format(variants=variants, before=before, between=between)],
        env=os.environ | {"NUMBA_CACHE_DIR": str(folder)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def output(process):
    lines = process.communicate()[0].splitlines()
    assert process.returncode == 0
    return lines


@pytest.mark.slow
def test_processes_that_compile_at_once_leave_each_variant_its_own_code(tmp_path):
    variants = [(2, "int64"), (2, "float64"), (5, "int64")]
    wait = "print(flush=True); sys.stdin.readline()"
    orders = variants, variants[::-1]
    processes = [start(tmp_path, *order, before=wait) for order in orders]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    first, second = ([line.split()[0] for line in output(each)] for each in processes)
    assert first == second[::-1] == ["6", "6.0", "15"]
    assert output(start(tmp_path, *variants)) == ["6 True", "6.0 True", "15 True"]


@pytest.mark.slow
def test_a_write_that_fails_halfway_is_only_slower(tmp_path):
    pytest.importorskip("resource")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))"
    found = output(start(tmp_path, (2, "int64"), (5, "int64"), between=limit))
    assert found == ["6 False", "15 False"]
    # The index was small enough to be written, and the code was not.
    assert [len(list(tmp_path.rglob(ending))) for ending in ("*.nbi", "*.nbc")] == [2, 1]
    assert output(start(tmp_path, (5, "int64"), (2, "int64"))) == ["15 False", "6 True"]


def test_a_file_that_was_cut_short_is_only_slower(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    reload_config()  # or Numba would learn of the folder only while it compiles
    recipe = "def f(x): return 2 * x", "f", "(int64,)"
    compiled(*recipe)
    assert compiled(*recipe).stats.cache_hits
    for ending in ("*.nbc", "*.nbi", "*.py"):
        (path,) = tmp_path.rglob(ending)
        path.write_bytes(path.read_bytes()[:17])
        f = compiled(*recipe)
        assert f(3) == 6
        assert not f.stats.cache_hits


def test_options_and_helpers_are_part_of_what_is_compiled():
    source = "import numba\ng = numba.njit(lambda x: {} / x)\ndef f(x): return g(x)"
    assert [compiled(source.format(top), "f", "(float64,)")(2) for top in (1, 3)] == [0.5, 1.5]
    recipe = "def f(x): return 1 / x", "f", "(float64,)"
    assert compiled(*recipe, error_model="numpy")(0) == float("inf")
    with pytest.raises(ZeroDivisionError):
        compiled(*recipe, error_model="python")(0)


def test_by_default_the_code_goes_to_the_users_cache(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    compiled("def f(x): return x", "f", "(int64,)")
    assert len(list((tmp_path / "hessian-gp").glob("gp_f_*.py"))) == 1


def test_machine_code_that_is_damaged_or_cannot_be_stored_is_made_again(tmp_path, monkeypatch):
    def answer(number):
        address = assembled.__wrapped__(f"define i32 @f() {{ ret i32 {number} }}", "f")
        return ctypes.CFUNCTYPE(ctypes.c_int32)(address)()

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert answer(1) == 1
    (path,) = tmp_path.rglob("*.o")
    first = path.read_bytes()
    assert answer(2) == 2
    (other,) = set(tmp_path.rglob("*.o")) - {path}
    for contents in (b"", first[:-9], first[:-1] + b"?", other.read_bytes()):
        path.write_bytes(contents)
        assert answer(1) == 1
        assert path.read_bytes() == first
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(path))  # a file, where a folder should be
    assert answer(3) == 3
