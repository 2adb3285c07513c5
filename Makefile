# Every target sets up what it needs in .venv; nothing is installed elsewhere.
SHELL := bash
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
DEMO := .venv/demo
PEERS := .venv/peers
CODEC_PEERS := .venv/codec-peers
C_SOURCES := $(wildcard runtime/opwire/_run/csrc/*.[ch] runtime/opwire_speedups/*.[ch])
EXPORTER := .venv/exporter
FUZZ := .venv/fuzz
OLDEST := .venv/oldest
SCHEMAS := $(wildcard schema/*.yaml)
PARALLEL := --numprocesses auto --maxprocesses 8 --dist loadfile
OTHER_TARGETS := --target rust --target cpp
RUST_EXAMPLE := examples/rust/graph.yaml -o examples/rust/src --target rust-module
REFERENCE = docs/$$(basename $$schema .yaml)-format.md

.PHONY: demo test test-pure test-oldest test-external test-arm test-avx512 sanitize fuzz generate drift review lint bench bench-codec bench-onnx

demo: $(DEMO)
	@$(BIN)/python examples/demo.py

test: $(READY)
	$(BIN)/pytest -q $(PARALLEL)

# The codec's tests again, without the C engine.
test-pure: $(READY)
	OPWIRE_PURE=1 $(BIN)/pytest -q tests/generated tests/runtime/halide tests/runtime/program/test_files.py \
		tests/codegen/data tests/codegen/wires/test_{any_schema,fbs_files,flatbuffers}.py \
		tests/codegen/language/test_imports_and_head.py tests/codegen/targets/test_names_and_text.py

# The tests that lean most on other packages, with the oldest releases that we allow.
test-oldest: $(OLDEST)/ready
	PYTHONPATH=$(abspath $(OLDEST)) PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(BIN)/pytest -q \
		tests/runtime/convert tests/runtime/ops tests/runtime/models/text/test_chat.py \
		tests/runtime/models/test_commands.py tests/codegen/cli/test_generate.py

$(OLDEST)/ready: pyproject.toml | $(READY)
	rm -rf $(OLDEST)
	$(BIN)/pip install --quiet --no-compile --no-warn-conflicts --target $(OLDEST) \
		$$(PYTHONPATH=tests $(BIN)/python tests/helpers/lower_bounds.py)
	@touch $@

# Needs the reference data, llama.cpp and the model hub: see docs/development.md.
test-external: $(PEERS) $(EXPORTER)
	$(BIN)/pytest -q $(PARALLEL) -m external

# Needs a cross compiler and an emulator: see docs/development.md.
test-arm:
	tests/runtime/run/native/emulate_arm.sh

test-avx512: $(READY)
	tests/runtime/run/native/emulate_avx512.sh $(BIN)/python

sanitize: $(READY)
	tests/runtime/run/native/sanitize.sh $(BIN)/python

# Needs clang. `make fuzz ARGS="gguf lock --seconds 60"` chooses targets and time.
fuzz: $(FUZZ)
	PYTHONPATH=. $(BIN)/python fuzz/run.py $(ARGS)

bench: $(READY) $(if $(ARGS),,bench-codec)
	$(BIN)/python benchmarks/models.py $(ARGS)

bench-codec: $(CODEC_PEERS)
	$(BIN)/python benchmarks/codec.py
	$(BIN)/python benchmarks/tflite.py
	$(BIN)/python benchmarks/editing.py
	$(BIN)/python benchmarks/wasm.py
	$(BIN)/python benchmarks/bytecodes.py
	$(BIN)/python benchmarks/targets.py

bench-onnx: $(PEERS) $(EXPORTER)
	$(BIN)/python benchmarks/onnx_speed.py .venv/onnx-models $(ARGS)

generate: $(READY)
	@for schema in $(SCHEMAS); do \
		$(BIN)/opwire-schema generate $$schema -o generated && \
		$(BIN)/opwire-schema reference $$schema -o $(REFERENCE) || exit; done
	@$(BIN)/opwire-schema generate schema/graph.yaml -o generated $(OTHER_TARGETS)
	@$(BIN)/opwire-schema generate $(RUST_EXAMPLE)

drift: $(READY)
	@for schema in $(SCHEMAS); do \
		$(BIN)/opwire-schema generate $$schema -o generated --check && \
		$(BIN)/opwire-schema reference $$schema -o $(REFERENCE) --check || exit; done
	@$(BIN)/opwire-schema generate schema/graph.yaml -o generated $(OTHER_TARGETS) --check
	@$(BIN)/opwire-schema generate $(RUST_EXAMPLE) --check

# What has changed since this branch left main; on main itself, since the last commit
# but one. `make review BASE=v1.0 FORMAT=markdown` chooses otherwise.
BASE ?= $(shell for ref in origin/main main; do \
	base=$$(git merge-base HEAD $$ref) && [ $$base != $$(git rev-parse HEAD) ] && \
	echo $$base && exit; done 2>/dev/null; git rev-parse -q --verify HEAD~ || echo HEAD)
FORMAT ?= text

review: $(READY)
	@$(BIN)/opwire-schema lock --check $(SCHEMAS)
	@test -e .git || { echo 'No git history: only the locks were checked.'; exit; }; \
		$(BIN)/opwire-schema diff --against $(BASE) --format $(FORMAT) $(SCHEMAS)

lint: $(READY)
	$(BIN)/black --check --quiet --diff .
	$(BIN)/ruff check .
	$(BIN)/clang-format --dry-run --Werror $(C_SOURCES) tests/runtime/run/native/*.[ch]
	$(BIN)/mypy
	$(BIN)/lint-imports

# The demo needs opwire and the hub's client, but none of the development tools.
$(DEMO): EXTRA := models
$(READY): EXTRA := dev
$(DEMO) $(READY): pyproject.toml $(wildcard hatch_build.py) $(C_SOURCES)
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit(\
		"opwire needs Python 3.11 or later: name one with `make PYTHON=...`")'
	@echo 'Installing opwire[$(EXTRA)] into .venv, and compiling its C extensions...'
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --editable '.[$(EXTRA)]'
	@$(BIN)/python -c 'import opwire._run.csrc.engine' 2>/dev/null || echo \
		'The native backend was not built (no C compiler, or free-threaded Python?): models will run slower.'
	@$(BIN)/python -c 'import opwire_speedups' 2>/dev/null || echo \
		'The codec engine was not built (no C compiler, or free-threaded Python?): codecs will run slower.'
	@touch $(DEMO) $@

$(PEERS) $(CODEC_PEERS) $(FUZZ): $(READY)
	$(BIN)/pip install --quiet --editable '.[dev,$(@F)]'
	@touch $@

# transformers needs an older tokenizers than the tests do, so it has a folder of its own.
$(EXPORTER): | $(READY)
	$(BIN)/pip install --quiet --target $@ 'transformers>=5'
