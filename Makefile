# The everyday commands, in front of Meson. Each installs the packages that it needs.

PREFIX ?= /usr/local
PYTEST_ARGS ?=
TEST_JOBS ?= 3
FUZZ_SECONDS ?= 0
FUZZ_TARGETS ?=

BUILD_PACKAGES := g++ libarchive-dev libglib2.0-dev libgnutls28-dev libjansson-dev libmicrohttpd-dev \
    libseccomp-dev libslirp-dev libsqlite3-dev libtomlplusplus-dev libyaml-dev libzstd-dev meson \
    libdeflate-dev libjpeg-dev libxcb-damage0-dev libxcb-shm0-dev libxcb-xtest0-dev x11proto-dev \
    nettle-dev ninja-build pkg-config zlib1g-dev $(if $(shell command -v npm),,npm) \
    $(if $(shell pkg-config --exists libcurl 2> /dev/null && echo yes),,libcurl4-gnutls-dev)
RUN_PACKAGES := ca-certificates debian-archive-keyring debootstrap gpgv python3-venv ripgrep uidmap \
    curl wget xz-utils
# Debian's would take the place of a Docker from elsewhere, so it is only for a machine with none.
DOCKER_PACKAGE := $(if $(shell PATH="$$PATH:/usr/sbin:/snap/bin"; command -v dockerd),,docker.io)
TEST_PACKAGES := apache2-utils busybox-static curl docker-registry e2fsprogs iproute2 openssl patchelf procps python3 \
    jq python3-dev python3-venv runsc skopeo umoci x11-utils xclip xvfb zstd git \
    fonts-wqy-microhei python3-matplotlib $(DOCKER_PACKAGE) \
    $(if $(shell command -v node),,nodejs) $(if $(shell command -v npm),,npm) \
    chromium tigervnc-standalone-server tigervnc-tools \
    libsdl2-tests evtest \
    bash-completion fish gpgv mandoc zsh
WHEEL_PACKAGES := gpgv patchelf python3
SANITIZED_PACKAGES := bubblewrap clang libclang-rt-dev
LINT_PACKAGES := clang-format clang-tidy
BENCH_PACKAGES := bubblewrap busybox-static crun python3 python3-venv runc runsc $(DOCKER_PACKAGE)

NEED := @scripts/need-packages
TOOLS := build/venv/bin
MCP_CLIENT := build/mcp-client/node_modules/.package-lock.json
C_FILES = $(shell find src tests bench -name '*.[ch]' -o -name '*.cpp')

.PHONY: all packages sanitized tools demo test test-sanitized fuzz lint format bench install wheel clean

# Configures build/$(1) once, then builds it and installs it in $(2).
define stage
	@test -f build/$(1)/build.ninja || meson setup build/$(1) --prefix '$(2)' $(3) > /dev/null
	@meson compile -C build/$(1)
	@meson install -C build/$(1) --quiet --no-rebuild
endef

all: packages
	$(call stage,release,$(CURDIR)/build/stage,-Dtests=true)

packages:
	$(NEED) $(BUILD_PACKAGES) $(RUN_PACKAGES)

# By clang, which has libFuzzer.
SANITIZED_OPTIONS := -Dtests=true -Dfuzz=true -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=0
sanitized: private export CC = $(shell command -v ccache) clang
sanitized: private export CXX = $(shell command -v ccache) clang++
sanitized: packages
	$(NEED) $(SANITIZED_PACKAGES)
	$(call stage,sanitized,$(CURDIR)/build/stage-sanitized,$(SANITIZED_OPTIONS))

$(TOOLS)/pytest: tests/requirements.txt
	$(NEED) python3 python3-venv
	python3 -m venv build/venv
	$(TOOLS)/pip install --quiet -r tests/requirements.txt
	@touch $@

$(MCP_CLIENT): tests/mcp_client/package.json
	$(NEED) $(TEST_PACKAGES)
	install -D $< build/mcp-client/package.json
	cd build/mcp-client && npm install --silent --ignore-scripts --no-audit --no-package-lock
	@touch $@

tools: $(TOOLS)/pytest $(MCP_CLIENT)
	$(NEED) $(TEST_PACKAGES) $(LINT_PACKAGES) $(SANITIZED_PACKAGES)

demo: all
	build/stage/bin/hutch setup --template coding
	build/stage/bin/hutch run --network offline --mount src:/src --mount examples/demo:/demo \
	    -- python /demo/layers.py /src

test: all $(TOOLS)/pytest $(MCP_CLIENT)
	$(NEED) $(TEST_PACKAGES)
	meson test -C build/release --print-errorlogs
	$(TOOLS)/pytest --numprocesses $(TEST_JOBS) $(PYTEST_ARGS)

# Without the tests that build `coding` or a wheel: those take minutes, and run no other code.
test-sanitized: export UBSAN_OPTIONS = halt_on_error=1:print_stacktrace=1
test-sanitized: sanitized $(TOOLS)/pytest $(MCP_CLIENT)
	$(NEED) $(TEST_PACKAGES)
	meson test -C build/sanitized --print-errorlogs
	HUTCH_STAGE=build/stage-sanitized $(TOOLS)/pytest --numprocesses $(TEST_JOBS) \
	    -m 'not coding and not slow' $(PYTEST_ARGS)

fuzz: sanitized
	$(NEED) python3
	python3 -B tests/fuzz/run.py build/sanitized/tests/fuzz/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

lint: all $(TOOLS)/pytest
	$(NEED) $(LINT_PACKAGES)
	@clang-format --dry-run --Werror $(C_FILES)
	@printf '%s\n' $(filter-out %.h,$(C_FILES)) | \
	    xargs -P "$$(nproc)" -n 8 clang-tidy --quiet -p build/release 2> /dev/null
	$(TOOLS)/ruff format --check
	$(TOOLS)/ruff check
	$(TOOLS)/mypy

format: $(TOOLS)/pytest
	$(NEED) $(LINT_PACKAGES)
	@clang-format -i $(C_FILES)
	$(TOOLS)/ruff format

bench: all $(TOOLS)/pytest
	$(NEED) $(BENCH_PACKAGES)
	$(TOOLS)/pip install --quiet -r bench/requirements.txt
	PYTHONPATH=python:tests $(TOOLS)/python -m bench build/stage/bin

# Hutch's programs find each other and their data by their own path, so any prefix will do.
install: all
	mkdir -p '$(DESTDIR)$(PREFIX)'
	cp -R --remove-destination build/stage/. '$(DESTDIR)$(PREFIX)'

DIST ?= dist
wheel: all
	$(NEED) $(WHEEL_PACKAGES)
	python3 scripts/build_wheel.py build/release build/stage '$(DIST)'

clean:
	rm -rf build
