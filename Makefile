PYTHON ?= python3
BIN := .venv/bin

.PHONY: install agents demo test lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "lux needs Python 3.11 or newer. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e ".[local,mcp,dev]"
	@touch $@

demo: install
	$(BIN)/lux run campaigns/triage

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict lux
	$(BIN)/lint-imports

# The real Claude Code and Codex, which some tests drive against a loopback model server.
agents: install
	@if ! command -v npm >/dev/null; then \
		echo "WARNING: Node is not installed, so the tests of the real Claude Code and Codex are SKIPPED." >&2; \
	elif ! cmp -s tests/agents/package.json .venv/agents/installed; then \
		mkdir -p .venv/agents && cp tests/agents/package.json .venv/agents/ && \
		npm install --prefix .venv/agents --no-audit --no-fund && \
		cp tests/agents/package.json .venv/agents/installed; \
	fi

test: lint agents
	$(BIN)/pytest -q -rs -n auto --dist worksteal
