# Every path is relative, so that the path of the checkout may contain spaces.
PYTHON ?= python3
SUITES ?= large
ROUNDS ?= 3
THREADS ?= 2

BIN := .venv/bin
PIP_INSTALL := -m pip install --quiet --disable-pip-version-check
INSTALL := $(BIN)/python $(PIP_INSTALL)
CYTHON_FILES := $(shell find rankvec -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi')
HEADERS := $(shell find rankvec -name '*.h')
LAUNCHERS := word2vec word2phrase distance word-analogy compute-accuracy

.PHONY: all demo peers optional-peers test lint sanitize bench reproduce clean
.DELETE_ON_ERROR:

all: .venv/built
	$(BIN)/rankvec launchers .

.venv/created:
	$(PYTHON) -m venv .venv
	@touch $@

# The stamp file has the build's start time, so that a source edited during the build is rebuilt.
.venv/built: .venv/created setup.py pyproject.toml $(CYTHON_FILES) $(HEADERS)
	@echo "Compiling rankvec into .venv; this can take a few minutes."
	@touch $@.started
	$(INSTALL) --editable .
	@mv $@.started $@

# Given the package name, pip finds rankvec installed and adds only the extra's packages.
.venv/extra-%: pyproject.toml | .venv/built
	$(INSTALL) "rankvec[$*]"
	@touch $@

# gensim has no wheel for rankvec's Python, so it is installed in a second environment, from an older Python.
# PEER_BASE_PYTHON selects that Python. RANKVEC_PEER_PYTHON names one that already has gensim.
PEER_VENV := .venv/peers
PEER_PACKAGES := 'gensim>=4.4' implicit scikit-learn
# A pyenv shim fails under .python-version unless PYENV_VERSION overrides it. Debian packages ensurepip apart.
FIND_PEER_BASE_PYTHON := for version in 3.13 3.12 3.11; do for python in python$$version /usr/bin/python$$version; do \
	PYENV_VERSION=$$version $$python -c 'import ensurepip, sys; print(sys.executable)' 2>/dev/null && break 2; \
	done; done
PEER_BASE_PYTHON ?= $(shell $(FIND_PEER_BASE_PYTHON))

peers: $(if $(RANKVEC_PEER_PYTHON),,$(PEER_VENV)/installed)

$(PEER_VENV)/installed: Makefile
	@python="$(PEER_BASE_PYTHON)"; \
	test -n "$$python" || { echo "gensim needs Python 3.11 to 3.13; set PEER_BASE_PYTHON to its path." >&2; exit 1; }; \
	echo "Installing the peers into $(PEER_VENV) with $$python."; \
	"$$python" -m venv --clear $(PEER_VENV) && \
	$(PEER_VENV)/bin/python $(PIP_INSTALL) --only-binary :all: $(PEER_PACKAGES) && \
	$(PEER_VENV)/bin/python -c 'import gensim' || { rm -rf $(PEER_VENV); exit 1; }
	@touch $@

optional-peers:
	@$(MAKE) --silent peers || echo "Continuing without gensim." >&2

DEMO_DIRECTORY := build/demo
ifdef CORPUS
# The vocabulary is unknown: select eight words from its most frequent tenth, after </s>.
SELECT_QUERY_WORDS := { word[NR] = $$1 } END { stride = int(NR / 80) + 1; \
	for (i = 1; i <= 8; i++) if ((1 + i * stride) in word) print word[1 + i * stride] }
else
SELECT_QUERY_WORDS := $$1 ~ /^(directory|integer|socket|thread|exception|windows|two|unicode)$$/ { print $$1 }
DEMO_FLAGS := -iter 15
demo: $(DEMO_DIRECTORY)/python-prose.txt
endif
GROUP_NEIGHBOURS_BY_WORD := $$1 "" != word { word = $$1 ""; printf "\n%-12s", word ":" } { printf " %s", $$2 } END { print "" }

$(DEMO_DIRECTORY)/python-prose.txt: scripts/demo_corpus.py | .venv/created
	@mkdir -p $(DEMO_DIRECTORY)
	$(BIN)/python scripts/demo_corpus.py $@

demo: .venv/built
	@mkdir -p $(DEMO_DIRECTORY)
	$(BIN)/rankvec train -train "$(or $(CORPUS),$(DEMO_DIRECTORY)/python-prose.txt)" $(DEMO_FLAGS) \
		-output $(DEMO_DIRECTORY)/vectors.bin -binary 1 -save-vocab $(DEMO_DIRECTORY)/vocabulary.txt
	@awk '$(SELECT_QUERY_WORDS)' $(DEMO_DIRECTORY)/vocabulary.txt | \
		$(BIN)/rankvec neighbours $(DEMO_DIRECTORY)/vectors.bin -words - -top 7 -output $(DEMO_DIRECTORY)/neighbours.tsv
	@awk '$(GROUP_NEIGHBOURS_BY_WORD)' $(DEMO_DIRECTORY)/neighbours.tsv
	@printf '\nTry words of your own: %s\n' "$(BIN)/rankvec distance $(DEMO_DIRECTORY)/vectors.bin"

test: .venv/built .venv/extra-test optional-peers
	$(BIN)/python -m pytest --numprocesses 2

lint: .venv/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$$PWD/$(BIN):$$PATH" cython-lint $(CYTHON_FILES)
	$(BIN)/mypy rankvec
	$(BIN)/lint-imports --no-logo

SANITIZE_DIRECTORY := build/sanitize
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
# Python builds extensions with -fwrapv, under which UBSan lets signed overflow pass.
SANITIZE_CFLAGS := $(SANITIZERS) -fno-wrapv -fno-omit-frame-pointer $(if $(WIDTH),-DWIDTH=$(WIDTH) -Wno-psabi)
SANITIZE_TESTS := tests/test_kernels.py $(addprefix tests/,training corpus formats search evaluation tasks)
# Python itself is not instrumented: it needs the runtime preloaded, and never frees everything.
# The runtime intercepts C++ exceptions, such as matplotlib's, only if libstdc++ is loaded with it.
SANITIZED_PYTHON := cd $(SANITIZE_DIRECTORY) && PYTHONPATH="$$PWD" PYTHONMALLOC=malloc \
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
	"$$OLDPWD/$(BIN)/python"
CHECK_INSTRUMENTATION := import pathlib, sys, rankvec; \
	package = pathlib.Path(rankvec.__file__).resolve().parent; \
	instrumented = {b"__asan_" in path.read_bytes() for path in package.rglob("*.so")} == {True}; \
	sys.exit(0 if instrumented and package.parent == pathlib.Path.cwd() else f"{package} is not the sanitized copy")

# A sanitizer aborts the process, so pytest must not capture its report: hence --capture=sys.
sanitize: .venv/extra-test
	rm -rf $(SANITIZE_DIRECTORY)
	mkdir -p $(SANITIZE_DIRECTORY)/source
	cp -R rankvec setup.py pyproject.toml MANIFEST.in README.md $(SANITIZE_DIRECTORY)/source
	cp -R tests pyproject.toml $(SANITIZE_DIRECTORY)
	find $(SANITIZE_DIRECTORY)/source -name '*.so' -delete
	CC="$(CC)" CFLAGS="$(CFLAGS) $(SANITIZE_CFLAGS)" LDFLAGS="$(LDFLAGS) $(SANITIZERS)" \
		$(INSTALL) --no-deps --target $(SANITIZE_DIRECTORY) ./$(SANITIZE_DIRECTORY)/source
	@$(SANITIZED_PYTHON) -c '$(CHECK_INSTRUMENTATION)'
	$(SANITIZED_PYTHON) -m pytest --capture=sys $(SANITIZE_TESTS)

ifneq ($(filter bench reproduce,$(MAKECMDGOALS)),)
ifndef DATA
$(error make $(filter bench reproduce,$(MAKECMDGOALS)) needs DATA=directory; scripts/download_data.py creates one)
endif
endif
bench: .venv/built .venv/extra-bench optional-peers
	$(BIN)/python scripts/bench "$(DATA)" --only $(SUITES) --rounds $(ROUNDS) --threads $(THREADS)

reproduce: .venv/built .venv/extra-plot
	$(BIN)/python scripts/reproduce "$(DATA)" --threads $(THREADS) $(if $(filter-out 0,$(QUICK)),--quick)

clean:
	rm -rf .venv build dist *.egg-info .*_cache $(LAUNCHERS)
	find rankvec -name '*.so' -delete
	find rankvec scripts tests -name __pycache__ -prune -exec rm -rf {} +
