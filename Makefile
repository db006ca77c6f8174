PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
WITH_EXTRAS := .venv/.installed-extras

.PHONY: install run test lint viz constraints

install: $(INSTALLED)

run: $(INSTALLED)
	$(BIN)/kedro run

test: $(WITH_EXTRAS)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

viz: $(INSTALLED)
	$(BIN)/kedro viz

# Pins what is installed now. A build tag such as torch's "+cpu" differs between machines.
constraints:
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' > constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else \
		"mtaw needs Python 3.11 or newer: name one with make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# They are large, and only the tests need them.
$(WITH_EXTRAS): $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[mlflow,spark]'
	touch $@
