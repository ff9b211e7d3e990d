PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-oldest docs bench

demo: .venv/installed
	TF_CPP_MIN_LOG_LEVEL=3 TF_ENABLE_ONEDNN_OPTS=0 $(BIN)/python examples/demo.py

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# Pins each dependency to its lower bound in pyproject.toml. Only the tests need PyTorch, so it
# keeps its usual version.
test-oldest:
	$(PYTHON) -m venv --clear build/oldest
	grep -oE '[a-z0-9-]+>=[0-9.]+' pyproject.toml | sed 's/>=/==/' > build/oldest/pins.txt
	grep '^torch==' constraints.txt >> build/oldest/pins.txt
	build/oldest/bin/pip install --quiet --constraint build/oldest/pins.txt --editable '.[test]'
	build/oldest/bin/pytest --numprocesses 2 --dist loadfile

docs: .venv/installed
	$(BIN)/python docs/generate.py

# litdata asks for torchvision, which the benchmarks do not use, and which fails to import beside a
# CPU build of PyTorch.
bench: .venv/installed
	$(PIP) --editable '.[bench]'
	$(PIP) --no-deps litdata
	$(BIN)/python -m benchmarks $(WORKLOADS)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable '.[test]'
	touch $@
