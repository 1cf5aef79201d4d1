PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint java

install: .venv/installed

.venv/installed: setup.py | java
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "cflib needs Python 3.11 or later: run make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@

java:
	@"$${JAVA_HOME:+$$JAVA_HOME/bin/}java" -version >/dev/null 2>&1 || { \
	  echo "Spark needs Java 17 or later: install it (apt install openjdk-17-jre-headless, or brew install openjdk@17) or set JAVA_HOME."; exit 2; }

demo: install
	$(BIN)/cflib simulate --kind shop --output demo/shop --overwrite
	$(BIN)/cflib run --input demo/shop/events --items demo/shop/items --output demo/out --overwrite

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
