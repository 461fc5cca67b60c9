PYTHON ?=
DATASET ?= sample

BIN := .venv/bin
CLUE_TF := $(BIN)/clue-tf
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal -rs
INSTALLED := .venv/installed
DEVELOPING := .venv/dev-installed
JUPYTER := .venv/jupyter-installed
TRANSFORMERS_JS := .venv/js/node_modules
CUDA := .venv/cuda-installed
IF_GPU := $(if $(filter 1,$(GPU)),$(CUDA))
PIP_INSTALL = $(BIN)/python -m pip install --constraint constraints.txt --editable

# One shell word, whatever spaces or quotes the value holds.
quote = '$(subst ','\'',$(1))'
# A flag and its value, if the variable was set on make's command line. MODEL or OUT in the
# environment is likely meant for something else.
option = $(if $(filter command line,$(origin $(2))),$(1) $(call quote,$(value $(2))))

TRAIN_OPTIONS = $(call option,--field,FIELD) $(call option,--model,MODEL) $(call option,--out,OUT)

.PHONY: train tune reproduce install install-js notebook test test-all test-gpu test-light test-dockerfile test-notebooks bench lint lint-js format

train: $(INSTALLED)
	$(CLUE_TF) train $(call quote,$(value DATASET)) $(TRAIN_OPTIONS) $(ARGS)

tune: $(INSTALLED)
	$(CLUE_TF) tune $(call quote,$(value DATASET)) $(TRAIN_OPTIONS) $(ARGS)

reproduce: $(INSTALLED)
	$(BIN)/python -m experiments.reproduce $(ARGS)

install: $(DEVELOPING) $(IF_GPU)

# The tests of the transformers export use the library that its demo page names.
install-js: $(TRANSFORMERS_JS)

notebook: $(JUPYTER)
	$(BIN)/jupyter notebook notebooks $(ARGS)

test: $(DEVELOPING)
	$(PYTEST) -m 'not slow' $(ARGS)

test-all: $(DEVELOPING)
	$(PYTEST) $(ARGS)

# In one process, so that the tests do not compete for the card's memory.
test-gpu: $(DEVELOPING) $(CUDA)
	CLUE_TEST_GPU=1 $(BIN)/pytest $(ARGS) tests/layers/test_layers.py tests/models/test_clue.py \
	  tests/layers/test_cluster_embeddings.py tests/engine/test_training_step.py tests/encoders/test_pretrained.py \
	  tests/engine/test_device_placement.py

# The install for prediction alone, as docs/reference/python.md gives it, in its own environment.
test-light: $(INSTALLED)
	light=$$(mktemp -d) && trap 'rm -rf "$$light"' EXIT && \
	$(CLUE_TF) train sample --max-size 50KiB --vectors none --out "$$light/run" && \
	$(BIN)/python -m venv "$$light" && \
	"$$light/bin/pip" install --constraint constraints.txt numpy regex && \
	"$$light/bin/pip" install --no-deps . && \
	"$$light/bin/python" -I tests/light_install.py "$$light/run" tests/released/2/pruned.clue && \
	"$$light/bin/python" -I tests/light_install.py "$$light/run" tests/released/3/hashed-words.clue && \
	"$$light/bin/pip" install --constraint constraints.txt tokenizers && \
	"$$light/bin/python" -I tests/light_install.py "$$light/run" tests/released/2/pretrained.clue && \
	{ "$$light/bin/clue-tf" predict "$$light/run" 2>&1 | grep 'pip install typer'; } && \
	"$$light/bin/pip" install --constraint constraints.txt typer && \
	echo 'Simmer the onions' | "$$light/bin/clue-tf" predict "$$light/run" && \
	"$$light/bin/clue-tf" explain "$$light/run" 'Simmer the onions' && \
	"$$light/bin/clue-tf" info "$$light/run" >/dev/null && \
	"$$light/bin/clue-tf" export "$$light/run" --format js --out "$$light/js" && \
	"$$light/bin/clue-tf" export "$$light/run" --format c --out "$$light/c" && \
	"$$light/bin/pip" install --constraint constraints.txt fastapi uvicorn && \
	"$$light/bin/python" -I -c 'import sys, clue_tf.serve.server as s; s.create_app(*s.open_model(sys.argv[1]))' "$$light/run"

# The Dockerfile's steps, in an environment of its own. It builds no image.
test-dockerfile: $(INSTALLED)
	$(BIN)/python tests/dockerfile_steps.py

# On copies, so that their run folders vanish.
test-notebooks: $(JUPYTER)
	copies=$$(mktemp -d) && trap 'rm -rf "$$copies"' EXIT && cp notebooks/*.ipynb "$$copies" && \
	$(BIN)/jupyter execute "$$copies"/*.ipynb

bench: $(INSTALLED) $(IF_GPU)
	$(BIN)/python -m experiments.bench $(ARGS)

lint: $(DEVELOPING)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-js:
	tsc

format: $(DEVELOPING)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

$(INSTALLED): setup.py constraints.txt
	@sh scripts/create-venv.sh $(call quote,$(PYTHON))
	$(PIP_INSTALL) .
	touch $@

$(DEVELOPING): $(INSTALLED)
	$(PIP_INSTALL) '.[dev,onnx]'
	touch $@

$(TRANSFORMERS_JS): clue_tf/export/runtimes/transformers/package.json
	mkdir -p $(@D) && cp $< $(@D) && cd $(@D) && npm install --ignore-scripts --no-audit --no-fund
	touch $@

$(CUDA): $(INSTALLED)
	$(PIP_INSTALL) '.[gpu]'
	touch $@

$(JUPYTER): $(INSTALLED)
	$(PIP_INSTALL) '.[notebooks]'
	touch $@
