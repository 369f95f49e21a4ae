PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := -m pip install --quiet --disable-pip-version-check
# The version that the built-in models were trained with. Users may install any from 2.9 on.
TORCH := torch==2.13.0

.PHONY: demo test lint bench system-packages

demo: $(VENV)/.base
	$(BIN)/unlens demo $(ARGS)

test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.base .venv-peer/.installed
	$(BIN)/python benchmarks/peer/compare.py $(ARGS)

system-packages:
	@sh tests/system-packages.sh

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python $(PIP) --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python system-packages
	$(BIN)/python $(PIP) $(TORCH) --editable '.[dev]'
	@touch $@

# LenslessPiCam is AGPL, and pins an old NumPy: it is only ever run, in an environment of its own.
.venv-peer/.installed:
	$(PYTHON) -m venv .venv-peer
	.venv-peer/bin/python $(PIP) $(TORCH) lensless==1.0.8
	@touch $@
