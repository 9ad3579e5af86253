# Every target does its own set-up: a virtual environment, and an OpenGL driver if there is none.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs benchmark soak platforms driver

demo: driver
	$(BIN)/glbackend demo $(ARGS)

test: .venv/dev-installed driver
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/installed
	$(BIN)/python docs/generate.py

benchmark: .venv/dev-installed driver
	$(BIN)/python -m benchmarks $(ARGS)

soak: .venv/dev-installed driver
	$(BIN)/python -m benchmarks.soak $(ARGS)

platforms: .venv/dev-installed driver
	$(BIN)/python -m tests.platforms $(ARGS)

driver: .venv/installed
	@$(BIN)/glbackend info >/dev/null 2>&1 || sh .ci/install-packages libegl1 libgl1 libgl1-mesa-dri || true

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q glbackend
	touch $@

.venv/dev-installed: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
