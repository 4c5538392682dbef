# Every target sets up what it needs in .venv. All it takes is Python 3.11 or newer, git and make.
# Only checking and formatting the pages takes npm too.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
PAGE_BIN := build/pages/node_modules/.bin
PAGE_READY := build/pages/.ready

.PHONY: install demo test check check-pages format-pages bench cluster docs surface lock

demo: install
	$(BIN)/sensorlake demo build/demo

# The tests' frames are tiny, so threads within polars only cost. Some tests mostly wait, hence a third worker.
test: install
	POLARS_MAX_THREADS=1 OPENBLAS_NUM_THREADS=1 _RJEM_MALLOC_CONF=dirty_decay_ms:3000,muzzy_decay_ms:0,narenas:1 \
		$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder

check: $(READY) build/shape check-pages
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p sensorlake
	PYTHONPATH=build/shape $(BIN)/lint-imports

check-pages: $(PAGE_READY)
	$(PAGE_BIN)/biome check --error-on-warnings pipeline
	$(PAGE_BIN)/tsc

format-pages: $(PAGE_READY)
	$(PAGE_BIN)/biome check --write pipeline

bench: install
	$(BIN)/python -m benchmarks $(ONLY)

# Dagster with Celery workers on loopback. It needs minio, redis-server and PostgreSQL on the PATH.
cluster: install
	PATH="$(CURDIR)/build/servers/bin:$$PATH" $(BIN)/python deploy/loopback.py $(or $(PROJECT),build/cluster)

docs: $(READY)
	$(BIN)/python docs/generate.py

# Records what has been added to the public surface.
surface: $(READY)
	PYTHONPATH=tests/support $(BIN)/python tests/compat/surface.py

lock: $(READY)
	$(BIN)/uv pip compile pyproject.toml --universal --python-version 3.11 --all-extras --group dev \
		--no-header --no-annotate --quiet --output-file requirements.lock

# Compiled bytecode starts Dagster three times as fast, and sensorlake twice. An editable install compiles none.
install: $(READY)
	@$(BIN)/python -m compileall -q pipeline assets resources

$(READY): pyproject.toml requirements.lock
	test -x $(BIN)/uv || ($(PYTHON) -m venv .venv && $(BIN)/pip install --quiet uv)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --requirements requirements.lock --editable .
	touch $@

$(PAGE_READY): .ci/pages/package.json .ci/pages/package-lock.json
	mkdir -p $(@D) && cp $^ $(@D)
	npm ci --prefix $(@D) --ignore-scripts --no-audit --no-fund
	touch $@

# mypy and import-linter can't follow one package made of three folders, so they get links shaped like it.
.PHONY: build/shape
build/shape:
	rm -rf $@ && mkdir -p $@/sensorlake
	ln -s $(filter-out %/__pycache__,$(wildcard $(CURDIR)/pipeline/*)) $(CURDIR)/assets $(CURDIR)/resources $@/sensorlake
