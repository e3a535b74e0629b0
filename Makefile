BIN := .venv/bin
EXTENDED_MARKERS := weights or torch or slow
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: run test test-extended test-viewer lint lint-viewer bench

# Without the weights the app shows its built-in filters, so a failed download does not stop it.
run: .venv/.proposals
	@HF_HUB_ETAG_TIMEOUT=$${HF_HUB_ETAG_TIMEOUT:-3} $(BIN)/roi-viz --download resnet18 || [ $$? -eq 1 ]
	$(BIN)/roi-viz $(ARGS)

# Needs no network once installed.
test: .venv/.proposals .venv/.test .venv/.browser
	$(PYTEST) -m "not ($(EXTENDED_MARKERS))" $(ARGS)

# Installs PyTorch and downloads trained weights. Some tests also need nginx, Firefox, git and npm.
test-extended: .venv/.dev .venv/.browser
	$(PYTEST) -m "$(EXTENDED_MARKERS)" $(ARGS)

test-viewer: node_modules
	npm test

lint: .venv/.proposals .venv/.test .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-viewer: node_modules
	npm run lint

# One benchmark alone: make bench ONLY=kernels
ONLY ?= $(basename $(notdir $(shell grep -l '^if __name__' benchmarks/*.py)))
bench: .venv/.dev .venv/.browser
	set -e; for name in $(ONLY); do $(BIN)/python -m benchmarks.$$name; done

.venv/.python: .python-version
	@sh scripts/create_venv.sh $(PYTHON)
	@touch $@

.venv/.browser: | .venv/.test
	$(BIN)/python -m scripts.install_browser
	@touch $@

# One stamp for each extra in pyproject.toml.
.venv/.%: pyproject.toml .venv/.python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@

node_modules: package.json
	npm install --no-package-lock --no-audit --no-fund
	@touch $@
