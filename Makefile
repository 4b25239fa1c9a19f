# Set-up and everyday jobs, in front of CMake. `make help` lists them.

BUILD ?= build
CMAKE_FLAGS ?=
FUZZ_SECONDS ?= 1
DEBIAN_RELEASES ?= bookworm trixie
JOBS ?= $(shell nproc)
PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
SOAK_SECONDS ?= 600
VERBSIM_CLIENTS ?= $(BUILD)/clients

export JOBS
MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all demo test sanitize fuzz soak test-rxe bench bench-rxe rxe-guest lint install clean help
.PHONY: races package test-arm64 test-fresh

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

races: ## run the tests of threads under ThreadSanitizer
	@scripts/install-packages build unit races
	@scripts/build "$(BUILD)/races" thread_tests $(CMAKE_FLAGS) \
		-DVERBSIM_SANITIZE=thread -DCMAKE_BUILD_TYPE=None '-DCMAKE_C_FLAGS=-O0 -g1'
	@scripts/run-tests "$(BUILD)/races" -L '^threads$$'

fuzz: ## run each fuzz target, or TARGETS=NAME, for FUZZ_SECONDS
	@scripts/install-packages build unit fuzz
	@scripts/build "$(BUILD)/fuzz" fuzzers $(CMAKE_FLAGS) -DCMAKE_C_COMPILER=clang -DVERBSIM_FUZZ=ON \
		-DVERBSIM_SANITIZE=address,undefined -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1 \
		-DCMAKE_C_FLAGS_DEBUG=-gline-tables-only
	@tests/fuzz/run "$(BUILD)/fuzz" $(FUZZ_SECONDS) $(TARGETS)

soak: ## run the long jobs, or those that match TESTS=REGEX; timed ones for SOAK_SECONDS
	@scripts/install-packages build test
	@scripts/install-clients "$(VERBSIM_CLIENTS)"
	@scripts/build "$(BUILD)" all $(CMAKE_FLAGS)
	@$(clients) SOAK_SECONDS=$(SOAK_SECONDS) tests/stress/soak/run "$(BUILD)" '$(TESTS)'

test-fresh: ## run make demo and make test in minimal Debian 12 and 13 roots; needs root
	@scripts/install-packages fresh
	@tests/environments/fresh/run "$(BUILD)/fresh" $(DEBIAN_RELEASES)

test-arm64: ## cross-build for arm64, and run the unit and simulator tests under qemu-user
	@scripts/install-packages build unit arm64
	@scripts/fetch-sysroot arm64 "$(BUILD)/arm64-sysroot"
	@scripts/build "$(BUILD)/arm64" self_tests $(CMAKE_FLAGS) -DCMAKE_TOOLCHAIN_FILE=cmake/Arm64.cmake \
		-DVERBSIM_SYSROOT="$$(realpath "$(BUILD)/arm64-sysroot")"
	@scripts/run-tests "$(BUILD)/arm64" -L '^(unit|sim|arm64)$$' $(if $(TESTS),-R '$(TESTS)')

test-rxe: rxe-guest ## compare with Soft-RoCE in a guest, and run roce and MANA against it; TESTS=REGEX picks cases
	@scripts/install-packages unit
	@scripts/build "$(BUILD)" conformance_suites $(CMAKE_FLAGS)
	@GUEST_CPUS=2 tests/support/run-test "$(BUILD)" "$(CURDIR)/tests/environments/rxe/boot" \
		"$(CURDIR)/tests/environments/rxe/conformance" '$(TESTS)'
	@tests/support/run-test "$(BUILD)" "$(CURDIR)/tests/environments/rxe/boot" \
		"$(CURDIR)/tests/environments/rxe/yama"
	@tests/support/run-test "$(BUILD)" "$(CURDIR)/tests/environments/rxe/with-guest" \
		"$(CURDIR)/tests/environments/rxe/interoperate" '$(TESTS)'

bench: ## measure verbsim beside UCX and iperf3; ROWS=WORD picks rows
	@scripts/install-packages build bench
	@scripts/install-clients "$(VERBSIM_CLIENTS)"
	@scripts/build "$(BUILD)" benchmarks $(CMAKE_FLAGS)
	@$(clients) bench/run "$(BUILD)" $(ROWS)
	@$(if $(ROWS),,$(clients) bench/sizes "$(BUILD)")
	@$(if $(ROWS),,$(clients) bench/ranks "$(BUILD)")

bench-rxe: rxe-guest ## measure verbsim beside Soft-RoCE, inside one guest
	@GUEST_CPUS=2 tests/support/run-test "$(BUILD)" "$(CURDIR)/tests/environments/rxe/boot" \
		"$(CURDIR)/tests/environments/rxe/bench" $(REPEATS)

rxe-guest: all
	@scripts/install-packages rxe
	@tests/environments/rxe/fetch-kernel "$(BUILD)/rxe-kernel"

lint: ## check formatting, and run the linters
	@scripts/install-packages build unit lint
	@scripts/install-clients "$(VERBSIM_CLIENTS)"
	@scripts/build "$(BUILD)" none $(CMAKE_FLAGS)
	@$(clients) scripts/lint "$(BUILD)"

install: all ## install under PREFIX: ~/.local, or /usr/local for root
	@cmake --install "$(BUILD)" --prefix "$(PREFIX)"
	@case ":$$PATH:" in *":$(PREFIX)/bin:"*) ;; *) echo "To type just verbsim, add $(PREFIX)/bin to PATH." ;; esac

package: all ## make a .deb and a relocatable tarball, in build/packages
	@scripts/install-packages package
	@scripts/build "$(BUILD)" none $(CMAKE_FLAGS)
	@scripts/package "$(BUILD)" "$(BUILD)/packages"

clean: ## remove what was compiled, and keep conda-forge's clients
	@for tree in "$(BUILD)" "$(BUILD)/sanitize" "$(BUILD)/races" "$(BUILD)/fuzz" "$(BUILD)/arm64"; do \
		[ ! -e "$$tree/CMakeCache.txt" ] || cmake --build "$$tree" --target clean; \
	done

help: ## print this
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "make %-11s%s\n", $$1, $$2 }' Makefile
