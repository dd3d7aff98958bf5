PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: setup test lint demo demo-judge

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable ".[dev]"
	touch $@

test: setup
	$(BIN)/pytest --numprocesses auto --quiet

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: setup
	@echo "== The bot as it is: green"
	$(BIN)/steelyard run examples/docs-bot
	@echo; echo "== With one page missing from its index: red"
	RETRIEVAL=broken $(BIN)/steelyard run examples/docs-bot; test $$? -eq 1
	@echo; echo "== That run exited 1, which would have blocked the merge."

demo-judge: setup
	$(INSTALL) --editable ".[local]"
	$(BIN)/steelyard run examples/docs-bot/local-judge.yaml
