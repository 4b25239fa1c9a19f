# Set-up and everyday jobs, in front of CMake. `make help` lists them.

BUILD ?= build
CMAKE_FLAGS ?=
JOBS ?= $(shell nproc)
PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
VERBSIM_CLIENTS ?= $(BUILD)/clients

export JOBS
MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all demo test sanitize bench lint install clean help

# Tests start in directories of their own, so they need this path absolute.
clients = VERBSIM_CLIENTS="$$(realpath -m "$(VERBSIM_CLIENTS)")"

all: ## build the command, its libraries and the examples
	@scripts/install-packages build
	@scripts/build "$(BUILD)" product $(CMAKE_FLAGS)

demo: all ## move verified bytes between two processes, and time them
	@"$(BUILD)/bin/verbsim" demo

test: ## run the tests, or those whose names match TESTS=REGEX
	@scripts/install-packages build test
	@scripts/install-clients "$(VERBSIM_CLIENTS)"
	@scripts/build "$(BUILD)" all $(CMAKE_FLAGS)
	@$(clients) scripts/run-tests "$(BUILD)" $(if $(TESTS),-R '$(TESTS)')

sanitize: ## run the unit and simulator tests under ASan and UBSan
	@scripts/install-packages build unit
	@scripts/build "$(BUILD)/sanitize" self_tests $(CMAKE_FLAGS) \
		-DVERBSIM_SANITIZE=address,undefined -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1
	@scripts/run-tests "$(BUILD)/sanitize" -L '^(unit|sim)$$'

bench: ## measure verbsim beside UCX over shared memory; ROWS=WORD picks rows
	@scripts/install-packages build bench
	@scripts/install-clients "$(VERBSIM_CLIENTS)"
	@scripts/build "$(BUILD)" benchmarks $(CMAKE_FLAGS)
	@$(clients) bench/run "$(BUILD)" $(ROWS)

lint: ## check formatting, and run the linters
	@scripts/install-packages build unit lint
	@scripts/install-clients "$(VERBSIM_CLIENTS)"
	@scripts/build "$(BUILD)" none $(CMAKE_FLAGS)
	@$(clients) scripts/lint "$(BUILD)"

install: all ## install under PREFIX: ~/.local, or /usr/local for root
	@cmake --install "$(BUILD)" --prefix "$(PREFIX)"

clean: ## remove what was compiled, and keep conda-forge's clients
	@for tree in "$(BUILD)" "$(BUILD)/sanitize"; do \
		[ ! -e "$$tree/CMakeCache.txt" ] || cmake --build "$$tree" --target clean; \
	done

help: ## print this
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-10s%s\n", $$1, $$2 }' Makefile
