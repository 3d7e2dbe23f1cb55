# Set here so that only the command line can set them: some shells have a NAME of their own.
MODEL := gfmam
DATA :=
FROM :=
PRESET :=
BACKBONE :=
NAME :=
DEVICE :=
LABELS :=
COLUMN :=
SEEDS := 3
BENCH :=
BUNDLE :=
PYTHON ?= python$(shell cat .python-version)

BIN := .venv/bin
# One environment holds one ONNX Runtime package. DEVICE switches it; otherwise it keeps the one that it has.
EXTRA := $(if $(DEVICE),$(if $(filter cuda,$(DEVICE)),gpu,cpu),$(if $(wildcard .venv/.ready-gpu),gpu,cpu))
READY := .venv/.ready-$(EXTRA)
SECOND_TESTS := tests/media tests/cluster tests/released $(addprefix tests/test_,packaging.py studies.py other_backbones.py)

.PHONY: schema export front-end starter reproduce test test-first test-second test-slow lint test-cpp test-java test-web test-apps parity cpp java web page demo bench

# Values reach the shell through the environment, so a path may hold any character.
export: $(READY)
	@$(BIN)/python -m msa_export.make_export --model "$${MODEL:-gfmam}" --data "$$DATA" --from "$$FROM" --preset "$$PRESET" \
		--backbone "$$BACKBONE" --name "$$NAME" --device "$$DEVICE" --labels "$$LABELS" --column "$$COLUMN"

front-end: $(READY)
	@$(BIN)/msa-export --front-end

starter: front-end
	$(BIN)/python -m starter $${DATA:+--data "$$DATA"} --device "$${DEVICE:-auto}"

reproduce: $(READY)
	@test -n "$$DATA" || { echo "Name the data: make reproduce DATA=mosi.pkl" >&2; exit 2; }
	@$(BIN)/msa-train study reproduce --data "$$DATA" --seeds $(SEEDS) --device "$${DEVICE:-auto}" --labels "$$LABELS" \
		--out "studies/$${NAME:-$$(basename "$$(dirname "$$DATA")")-$$(basename "$$DATA")}" $${BACKBONE:+--backbone "$$BACKBONE"}

schema: $(READY)
	$(BIN)/python -c 'import json, msa_runtime.bundle as b; print(json.dumps(b.manifest_schema(), indent=2))' \
		> docs/manifest.schema.json

# In halves that take about as long, so that `make --jobs` can give each a core.
test: lint test-first test-second

test-first: $(READY)
	$(BIN)/pytest $(addprefix --ignore ,tests/apps $(SECOND_TESTS))

test-second: $(READY)
	$(BIN)/pytest $(SECOND_TESTS)

test-slow: $(READY)
	$(BIN)/pytest --ignore tests/apps -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-cpp: cpp
	$(BIN)/pytest tests/apps/test_cpp.py tests/apps/test_native.py -k 'not java'

test-java: java
	$(BIN)/pytest tests/apps/test_native.py -k java

test-web: web
	$(BIN)/pytest tests/apps/test_web.py

test-apps: java web
	$(BIN)/pytest tests/apps

parity: java
	@test -n "$$BUNDLE" || { echo "Name a device's folder: make parity BUNDLE=bundles/gfmam-starter-mobile" >&2; exit 2; }
	@$(BIN)/python tests/apps/parity.py "$$BUNDLE"

cpp: $(READY)
	$(MAKE) --directory runtime/cpp

java: cpp
	$(MAKE) --directory runtime/java

web: $(READY) page
	@.ci/need "$${CHROMIUM:-chromium}:chromium"

page:
	@.ci/need npm:npm
	cd runtime/web && npm ci --silent && npm run --silent build

# The recogniser is a large download, so the demo has it only once `make front-end` has prepared it.
demo: $(READY) page
	@$(BIN)/msa-export "$${FROM:-starter}" --target web --out bundles/demo $$($(BIN)/python -c \
		'from msa_runtime.media.front_end import FrontEnd; print("--recogniser" if FrontEnd.open().in_use("speech") else "")')
	@node runtime/web/serve.mjs bundles/demo

bench: $(READY) benchmarks/.venv/.ready
	$(BIN)/python -m benchmarks $${DATA:+--data "$$DATA"} $(BENCH)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	rm -f .venv/.ready-*
	$(BIN)/pip uninstall --quiet --yes onnxruntime onnxruntime-gpu 2>/dev/null
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable ".[train,media,microphone,ray,serve,tables,$(EXTRA),dev]"
	touch $@

# Optimum needs an older transformers than ours, so the peers have an environment of their own.
benchmarks/.venv/.ready: benchmarks/requirements.txt
	$(PYTHON) -m venv benchmarks/.venv
	benchmarks/.venv/bin/pip install --quiet --requirement $<
	benchmarks/.venv/bin/pip install --quiet --no-deps MMSA==2.2.1
	touch $@
