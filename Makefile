PYTHON ?= python3
DATASET ?= sample

BIN := .venv/bin
CLUE_TF := $(BIN)/clue-tf
INSTALLED := .venv/installed
PIP_INSTALL = $(BIN)/python -m pip install --constraint constraints.txt --editable

# One shell word, whatever spaces or quotes the value holds.
quote = '$(subst ','\'',$(1))'
# A flag and its value, if the variable was set on make's command line. MODEL or OUT in the
# environment is likely meant for something else.
option = $(if $(filter command line,$(origin $(2))),$(1) $(call quote,$(value $(2))))

TRAIN_OPTIONS = $(call option,--field,FIELD) $(call option,--model,MODEL) $(call option,--out,OUT)

.PHONY: train install test bench lint format

train: $(INSTALLED)
	$(CLUE_TF) train $(call quote,$(value DATASET)) $(TRAIN_OPTIONS) $(ARGS)

install: $(INSTALLED)
ifeq ($(GPU),1)
	$(PIP_INSTALL) '.[dev,gpu]'
endif

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

bench: $(INSTALLED)
	$(BIN)/python -m experiments.bench $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

$(INSTALLED): setup.py constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PIP_INSTALL) '.[dev]'
	touch $@
