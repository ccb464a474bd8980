VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test check-latex lint install install-gpu

demo: $(INSTALLED)
	$(BIN)/python -m polar_tf.demo --flagfile=trainers/demo.cfg

test: $(INSTALLED)
	$(BIN)/python -m pytest --numprocesses=2 --dist=worksteal

check-latex: $(INSTALLED)
	$(BIN)/python -m pytest tests/check_latex.py

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

install-gpu: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --constraint requirements.txt --editable '.[gpu]'

$(INSTALLED): requirements.txt pyproject.toml .python-version
	@$(PYTHON) --version | grep -F 'Python $(VERSION).' || { \
	  echo "polar_tf needs Python $(VERSION), the latest that TensorFlow runs on." \
	    "Install it, or name it: make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@
