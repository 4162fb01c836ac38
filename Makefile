PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
DEMO_AGENTS := bc dqn cql iql submissions/dqn-scalar-action
TOY_AGENTS := $(DEMO_AGENTS) bcq bear onestep ispg

.PHONY: install demo test leaderboard

install: $(VENV)/installed

demo: install
	@for agent in $(DEMO_AGENTS); do \
		$(BIN)/offbench evaluate $$agent --task toy --seeds 2 --device cpu --out results/demo/records || exit; \
	done
	@echo
	@$(BIN)/offbench leaderboard --results results/demo/records --out results/demo

test: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses auto --maxprocesses 8

# The committed toy records and the page. Finished runs are skipped.
leaderboard: install
	for agent in $(TOY_AGENTS); do $(BIN)/offbench evaluate $$agent --task toy --seeds 3 --device cpu || exit; done
	$(BIN)/offbench leaderboard

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ $(VENV)/installed
