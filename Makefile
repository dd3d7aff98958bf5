PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt
# Quicker than pip at it: on every core, and without the libraries' own tests. Like pip, it skips what it cannot read.
COMPILE := $(BIN)/python -m compileall -qq -j 0 -x '/tests/' .venv/lib src || true

.PHONY: setup test test-slow lint docs demo demo-judge

setup: .venv/installed

# Steelyard alone, which is all that the demos need.
.venv/runnable: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	$(COMPILE)
	touch $@

.venv/installed: .venv/runnable
	$(INSTALL) --editable ".[dev]"
	$(COMPILE)
	touch $@

test: setup
	$(BIN)/pytest --numprocesses auto --dist worksteal --quiet

test-slow: setup
	$(BIN)/pytest --numprocesses auto --dist worksteal --quiet -m slow

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/mkdocs build

demo: .venv/runnable
	@echo "== The bot as it is: green"
	$(BIN)/steelyard run examples/docs-bot
	@echo; echo "== With one page missing from its index: red"
	RETRIEVAL=broken $(BIN)/steelyard run examples/docs-bot; test $$? -eq 1
	@echo; echo "== That run exited 1, which would have blocked the merge."

demo-judge: .venv/runnable
	$(INSTALL) --editable ".[local]"
	$(COMPILE)
	$(BIN)/steelyard run examples/docs-bot/local-judge.yaml
