# Every target sets up .venv on first use. DATA is an annotation table; ARGS go to the command.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# An environment records its own path, so the mark of a finished set-up names this folder.
READY := $(VENV)/.ready-$(firstword $(shell pwd | cksum))
TABLE := $(if $(DATA),"$(DATA)")
# Python compiles what it imports on first use, unless it may not keep the result.
COMPILE := $(if $(PYTHONDONTWRITEBYTECODE),--compile-bytecode)
COMMA := ,
SWEPT := $(findstring $(COMMA),$(ARGS))$(findstring experiment=,$(ARGS))$(findstring --config,$(ARGS))

.PHONY: train sweep ui serve bento test test-slow test-demo lint bench bench-features bench-experiments bench-formats bench-service bench-catalogue install deep pins
.PHONY: bench-release bench-products bench-overheads bench-camera-traps bench-detector bench-scenery bench-sides bench-species bench-no-labels bench-large

train: $(READY)
	@$(BIN)/resight train $(TABLE) $(ARGS)

sweep: $(READY)
	@$(BIN)/resight train -m $(TABLE) $(ARGS) $(if $(SWEPT),,experiment=sweep)

ui serve: $(READY)
	@$(BIN)/resight $@ $(ARGS)

bento: $(READY)
	@$(BIN)/resight bundle $(ARGS)

# The tests start hundreds of processes, which must not each compile what they import.
test test-slow test-demo: export PYTHONDONTWRITEBYTECODE :=

test: $(READY)
	$(BIN)/pytest -q -n 2 --dist worksteal -m "not slow" $(ARGS)

test-slow: $(READY)
	$(BIN)/pytest -q -n 2 --dist loadgroup --no-loadscope-reorder -m "slow and not demo" $(ARGS)

test-demo: $(READY)
	$(BIN)/pytest -q -m demo $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/python benchmarks/real_photos.py $(ARGS)

bench-features: $(READY)
	$(BIN)/python benchmarks/features.py $(ARGS)

bench-experiments: $(READY)
	$(BIN)/python benchmarks/experiments.py $(ARGS)

bench-formats: $(READY)
	$(BIN)/python benchmarks/formats.py $(ARGS)

bench-overheads: $(READY)
	$(BIN)/python benchmarks/overheads.py $(ARGS)

bench-service: $(READY)
	$(BIN)/python benchmarks/service.py $(ARGS)

bench-release: $(READY)
	$(BIN)/python benchmarks/against_release.py $(ARGS)

bench-products: $(READY)
	$(BIN)/python benchmarks/products.py

bench-detector bench-scenery bench-sides bench-species: bench-%: $(READY)
	$(BIN)/python benchmarks/$*.py $(ARGS)

bench-no-labels: $(READY)
	$(BIN)/python benchmarks/no_labels.py $(ARGS)

bench-camera-traps: $(READY)
	$(BIN)/python benchmarks/camera_traps.py $(ARGS)

bench-large: $(READY)
	$(BIN)/python benchmarks/large_catalogue.py $(ARGS)

bench-catalogue: $(READY)
	$(BIN)/python benchmarks/catalogue.py $(ARGS)

install: $(READY)

# resight is installed by now, so this only adds packages, and can run beside `lint`.
deep: $(READY)
	$(BIN)/python -m pip install -q --disable-pip-version-check --no-compile -c requirements.txt "resight[deep]"

pins: $(READY)
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate --extra dev pyproject.toml -o requirements.txt

$(READY): pyproject.toml requirements.txt
	@echo "Setting up $(VENV), which takes about a minute"
	@test -e $@ || $(PYTHON) -m venv --clear $(VENV)
	@test -x $(BIN)/uv || $(BIN)/python -m pip install -q --disable-pip-version-check -c requirements.txt uv
	@$(BIN)/uv pip install -q --python $(BIN)/python $(COMPILE) -r requirements.txt -e .
	@touch $@
