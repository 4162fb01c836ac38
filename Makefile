PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
DEMO_AGENTS := bc dqn cql iql submissions/dqn-scalar-action
CORE_BASELINES := bc dqn bcq bear cql iql onestep ispg td3bc awac rebrac
BASELINES := $(CORE_BASELINES) fql edac dt
REFERENCE := $(BIN)/offbench evaluate --seeds 3 --device cpu

.PHONY: install demo test test-slow test-slurm gpu-check baselines reference

install: $(VENV)/installed

demo: install
	@$(BIN)/offbench evaluate $(DEMO_AGENTS) --task toy --seeds 3 --device cpu --out results/demo/records
	@echo
	@$(BIN)/offbench leaderboard --results results/demo/records --out results/demo

test: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses auto --maxprocesses 8

test-slow: $(VENV)/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 -m slow

test-slurm: $(VENV)/installed-dev
	tests/with-slurm $(BIN)/pytest tests/workflows/test_slurm.py

# It needs no network once the install has been made.
gpu-check: $(VENV)/installed-dev
	$(BIN)/python -c "import sys, torch; sys.exit(0 if torch.cuda.is_available() else 'PyTorch finds no GPU.')"
	$(BIN)/pytest --numprocesses 3 -m gpu tests/engine
	$(BIN)/offbench bench iql td3bc --device cuda --seconds 2 --out leaderboard/bench
	$(BIN)/offbench bench cql --device cuda --seconds 2 --seeds 1 --out leaderboard/bench
	$(BIN)/offbench leaderboard

# Every baseline that applies, on SUITE. Finished runs are skipped.
baselines: install
	$(BIN)/offbench evaluate $(BASELINES) --task "$${SUITE:-core}" --track "$${TRACK:-quick}" \
		--seeds "$$([ "$$TRACK" = full ] && echo 5 || echo 3)"

# The leaderboard's reference runs, and its pages. Finished runs are skipped.
reference: install
	$(REFERENCE) $(BASELINES) submissions/dqn-scalar-action --task toy
	$(REFERENCE) $(BASELINES) --task cartpole --task sepsis
	$(REFERENCE) $(CORE_BASELINES) --task core
	$(REFERENCE) fql edac dt --task offbench/hopper-medium-v0
	$(REFERENCE) bc cql iql td3bc --task D4RL/door/human-v2
	$(REFERENCE) bc iql td3bc --task offbench/hopper-mixed-v0 --task offbench/halfcheetah-mixed-v0
	$(BIN)/offbench leaderboard

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ $(VENV)/installed
