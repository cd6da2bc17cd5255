PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs bench
.PRECIOUS: %/bin/python

demo: .venv/installed
	$(BIN)/python docs/examples/mauna_loa.py

test: .venv/installed-test
	$(BIN)/python -m pytest $(ARGS)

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

%/bin/python:
	$(PYTHON) -m venv $*

.venv/installed: setup.cfg | .venv/bin/python
	$(BIN)/python -m pip install -q -e .
	@touch $@

.venv/installed-%: setup.cfg | .venv/bin/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	@touch $@

# The peers bring JAX and PyTorch, which nothing else should have to wait for.
.venv-bench/installed: setup.cfg | .venv-bench/bin/python
	.venv-bench/bin/python -m pip install -q -e ".[bench]"
	@touch $@
