# docs/building.md describes the targets.
BIN := .venv/bin
PY := $(BIN)/python
# What to set up: all that running needs (run), or all that the tests need as well (test).
NEEDS := run
# Tests push these to stand-in phones and servers. Those that need another runner build it.
TESTED_RUNNERS := android-arm64-v8a android-armeabi-v7a android-x86_64 linux-x86_64 linux-aarch64
# For `make check`: half a minute of one core in all, with no device.
QUICK_TESTS := advice arch_runs arch_settings arch_summary archprobe_units changepoints_counts \
	changepoints_segment cli_binding estimator heatmap_findings output_folders peak_clock \
	peak_reading profile_verdict report_page_chip rounds simulator
export PATH := $(CURDIR)/$(BIN):$(PATH)
MAKEFLAGS += --no-print-directory

.PHONY: run setup test check lint vendors drivers bench wheel clean shaders runner runners kompute
.PHONY: venv packages requirements kompute-if-possible browser pytest quick-tests

# A failed aspect (status 1) still leaves results, so the heatmap is drawn too.
run: setup
	@status=0; \
	$(BIN)/vkbench arch --all || status=$$?; \
	[ $$status -le 1 ] || exit $$status; \
	$(BIN)/vkbench heatmap || status=$$?; \
	echo "The results are in runs/ and heatmaps/."; \
	exit $$status

# In parallel, so that downloads overlap with compiling.
setup:
	@$(MAKE) -j3 kompute-if-possible shaders runners

# The first build of the Windows runner takes minutes of one core, so the tests run beside it.
test:
	@$(MAKE) -j4 NEEDS=test runners pytest

pytest: kompute lint browser
	@$(PY) -m scripts.runners $(TESTED_RUNNERS) && $(PY) -m scripts.runners
	MAKEFLAGS= $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

check lint: NEEDS := test
check: shaders
	@$(MAKE) -j2 NEEDS=test lint quick-tests

quick-tests: requirements
	MAKEFLAGS= $(BIN)/pytest --quiet $(QUICK_TESTS:%=tests/test_%.py)

lint: requirements
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(PY) -m scripts.shaders validate

# TARGETS may be quick, or some of those in docs/vendors.md.
vendors: packages shaders
	@$(PY) -m scripts.vendors $(TARGETS)

# DRIVERS may be some of those in docs/drivers.md.
drivers: packages shaders runner
	@$(PY) -m scripts.drivers $(DRIVERS)

bench: setup
	$(PY) -m benchmarks.run

wheel: requirements
	$(PY) -m hatchling build --target wheel

shaders: requirements
	@$(PY) -m scripts.shaders

runner: requirements
	@$(PY) -m scripts.runners

runners: requirements
	@$(PY) -m scripts.runners all

kompute: packages requirements
	@$(PY) -m scripts.kompute

kompute-if-possible: packages requirements
	@$(PY) -m scripts.kompute optional

clean:
	rm -rf build dist vkbench/_built

venv:
	@sh scripts/venv.sh

packages: venv
	@sh scripts/packages.sh $(NEEDS)

requirements: venv
	@$(PY) -m scripts.requirements $(NEEDS)

browser: packages requirements
	@sh scripts/browser.sh
