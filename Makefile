PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint peer benchmark

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/python train.py

test: install
	$(BIN)/pytest --numprocesses 2

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# ultralytics is a peer to measure against, never a dependency, so it has its own environment.
peer: .venv-peer/installed

.venv-peer/installed:
	$(PYTHON) -m venv .venv-peer
	.venv-peer/bin/pip install --quiet --constraint constraints.txt \
		ultralytics==8.4.190 nncf onnx onnxruntime onnxslim openvino
	touch $@

benchmark: install peer
	$(BIN)/python benchmarks/versus.py --data $(or $(DATA),$(error Set DATA to a folder with bccd/ and aquarium/))
