# Every target sets up .venv first. It needs Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
HOST ?= 127.0.0.1
PORT ?= 8000
BASELINE ?= 6bb17ba
# javax.annotation, as Debian installs it. The generator's own jar has the Java client's other libraries.
JAVA_ANNOTATIONS ?= /usr/share/java/geronimo-annotation-1.3-spec.jar

.PHONY: run test check format openapi clients lock benchmark

run: .venv/installed
	$(BIN)/mtbayes serve --host $(HOST) --port $(PORT)

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed-dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

openapi: .venv/installed
	$(BIN)/mtbayes openapi > openapi/openapi.json

# Needs Node.js and a JDK. The generators have an environment of their own.
clients: clients/generators
	PATH="$(CURDIR)/clients/generators/bin:$$PATH" openapi-python-client generate \
		--path openapi/openapi.json --output-path clients/python --overwrite --fail-on-warning
	echo '{"type": "module"}' > clients/package.json
	cd examples && npm install --no-package-lock --no-audit --no-fund && npm run generate
	rm -rf clients/java && mkdir -p clients/java/lib
	cp clients/generators/lib/*/site-packages/openapi_generator_cli/*.jar $(JAVA_ANNOTATIONS) clients/java/lib
	java -jar clients/java/lib/openapi-generator.jar generate --input-spec openapi/openapi.json --output clients/java \
		--generator-name java --library native --additional-properties openApiNullable=false > clients/java/generator.log
	javac -nowarn -cp "clients/java/lib/*" -d clients/java/classes $$(find clients/java/src/main -name '*.java')

clients/generators: Makefile
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet openapi-python-client==0.29.1 openapi-generator-cli==7.26.0
	touch $@

# Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml -o requirements.txt
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --extra dev -c requirements.txt -o requirements-dev.txt

# Needs wrk and Linux. MLServer has an environment of its own. BASELINE is a commit to run beside this one.
benchmark: .venv/installed-dev .venv/peers
	rm -rf .venv/baseline && mkdir .venv/baseline && git archive $(BASELINE) | tar -x -C .venv/baseline
	$(BIN)/python -m benchmarks.speed --peers .venv/peers --baseline .venv/baseline

.venv/peers: benchmarks/peers.txt
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet -r $<
	touch $@

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.txt -e .
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt
	touch $@
