# Every target sets up what it needs in .venv. All it takes is Python 3.11 or newer, git and make.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test check bench cluster docs lock

demo: $(READY)
	$(BIN)/sensorlake demo build/demo

test: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal

check: $(READY) build/shape
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p sensorlake
	PYTHONPATH=build/shape $(BIN)/lint-imports

bench: $(READY)
	$(BIN)/python -m benchmarks $(ONLY)

# Dagster with Celery workers on loopback. It needs minio, redis-server and PostgreSQL on the PATH.
cluster: $(READY)
	PATH="$(CURDIR)/build/servers/bin:$$PATH" $(BIN)/python deploy/loopback.py $(or $(PROJECT),build/cluster)

docs: $(READY)
	$(BIN)/python docs/generate.py

lock: $(READY)
	$(BIN)/uv pip compile pyproject.toml --universal --python-version 3.11 --all-extras --group dev \
		--no-header --no-annotate --quiet --output-file requirements.lock

# Compiled bytecode starts Dagster three times as fast.
$(READY): pyproject.toml requirements.lock
	test -x $(BIN)/uv || ($(PYTHON) -m venv .venv && $(BIN)/pip install --quiet uv)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --requirements requirements.lock --editable .
	touch $@

# mypy and import-linter can't follow one package made of three folders, so they get links shaped like it.
.PHONY: build/shape
build/shape:
	rm -rf $@ && mkdir -p $@/sensorlake
	ln -s $(filter-out %/__pycache__,$(wildcard $(CURDIR)/pipeline/*)) $(CURDIR)/assets $(CURDIR)/resources $@/sensorlake
