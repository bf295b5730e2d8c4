PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint integration bench stress openapi sdk pin

run: .venv/runtime.installed
	$(BIN)/regline $(ARGS)

test: .venv/test.installed
	$(BIN)/pytest $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

integration: .venv/dev.installed sdk
	$(BIN)/pytest tests/integration/test_*.py $(ARGS)

bench: .venv/dev.installed
	$(BIN)/python -m benchmarks.speed $(ARGS)
	$(BIN)/python -m benchmarks.accuracy
	$(BIN)/python -m benchmarks.coverage
	$(BIN)/python -m benchmarks.forecast

stress: .venv/dev.installed
	$(BIN)/python -m benchmarks.stress $(ARGS)

openapi: .venv/runtime.installed
	$(BIN)/python -c 'import json; from regline.main import create_app; \
		print(json.dumps(create_app().openapi(), indent=2))' > openapi/openapi.json

# CLIENTS=python builds that one alone.
sdk: .venv/sdk.installed
	PATH="$(CURDIR)/$(BIN):$$PATH" sh openapi/generate.sh $(CLIENTS)

# Needs uv. Every file pins the same versions, the latest, for any platform.
PIN := uv pip compile --quiet --universal --upgrade --python-version 3.15 --no-header --no-annotate pyproject.toml
pin:
	$(PIN) --group dev -o requirements/dev.txt
	$(PIN) --group test -c requirements/dev.txt -o requirements/test.txt
	$(PIN) -c requirements/dev.txt -o requirements/runtime.txt
	$(filter-out pyproject.toml,$(PIN)) --group sdk -c requirements/dev.txt -o requirements/sdk.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.installed: requirements/%.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -r $<
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@
