PYTHON ?= python3
BIN := .venv/bin
IS_RECENT := -c 'import sys; sys.exit(sys.version_info < (3, 11))'
# A process for each core, so BLAS's own threads would only compete. test-torch has the GPU's tests.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal \
    --ignore tests/_backend/gpu

.PHONY: demo test test-slow test-torch lint docs bench gpu always
.PRECIOUS: %/pyvenv.cfg

demo: .venv/installed
	$(BIN)/python docs/examples/mauna_loa.py

test: .venv/installed-test
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: .venv/installed-test
	$(PYTEST) -m slow $(ARGS)

# The GPU path, on PyTorch's CPU device. The import keeps a broken install from passing as skips.
test-torch: .venv/installed-test .venv/installed-test-torch
	$(BIN)/python -c "import torch"
	$(BIN)/python -m pytest tests/_backend/gpu $(ARGS)

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# -E: an incremental build would not repeat the warnings of pages that it skips.
docs: .venv/installed-docs
	$(BIN)/sphinx-build -E -W --keep-going -q docs docs/_build/html
	@echo "Open docs/_build/html/index.html"

# These two variables hold OpenBLAS to older, slower kernels.
bench: .venv-bench/installed
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE .venv-bench/bin/python -m benchmarks $(ARGS)

# The first line fails without a GPU, where the tests would only skip.
gpu: .venv-bench/installed .venv-bench/installed-test
	@.venv-bench/bin/python -c "import gp; gp.GP(gp.RBFKernel(), device='cuda')"
	.venv-bench/bin/python -m pytest tests/_backend/gpu
	$(MAKE) bench ARGS="gpu $(ARGS)"

# An environment is made anew if its Python is too old or gone, and is not left half made.
%/pyvenv.cfg: always
	@$*/bin/python $(IS_RECENT) 2>/dev/null && exit; \
	$(PYTHON) $(IS_RECENT) || { \
	    echo "gp needs Python 3.11 or newer, which $(PYTHON) is not. Try: make $(MAKECMDGOALS) PYTHON=python3.13" >&2; \
	    exit 1; }; \
	echo "Making $* with $(PYTHON)"; \
	$(PYTHON) -m venv --clear $* || { rm -rf $*; exit 1; }

.venv/installed: setup.cfg .venv/pyvenv.cfg
	$(BIN)/python -m pip install -q -e .
	@touch $@

.venv/installed-%: setup.cfg .venv/pyvenv.cfg
	$(BIN)/python -m pip install -q -e ".[$*]"
	@touch $@

# The peers bring JAX and PyTorch, which nothing else should have to wait for.
.venv-bench/installed: setup.cfg .venv-bench/pyvenv.cfg
	.venv-bench/bin/python -m pip install -q -e ".[bench]"
	@touch $@

.venv-bench/installed-test: setup.cfg | .venv-bench/installed
	.venv-bench/bin/python -m pip install -q -e ".[test]"
	@touch $@
