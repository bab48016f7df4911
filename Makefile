# `make install` puts the programs in $(PREFIX)/bin, and the manual and completions in $(PREFIX)/share.
PREFIX ?= $(or $(CARGO_HOME),$(HOME)/.cargo)
TARGET := $(or $(CARGO_TARGET_DIR),target)
NESTWISE := $(TARGET)/release/nestwise
VENV := $(TARGET)/venv
ROOT := $(DESTDIR)$(PREFIX)

.PHONY: build demo test test-tools install

build:
	@scripts/setup build
	cargo build --release --locked

demo: build
	"$(NESTWISE)" bench --only gcc,run --rounds 3 corpus/kernels/matmul_dot.c

test: $(VENV)/installed
	cargo test --locked --workspace
	PYO3_BUILD_EXTENSION_MODULE=1 cargo build --locked --workspace
	install "$(TARGET)/debug/lib_native.so" python/nestwise/_native.abi3.so
	PYTHONPATH="$(CURDIR)/python" NESTWISE="$(abspath $(TARGET))/debug/nestwise" "$(VENV)/bin/pytest" -q -n 2

$(VENV)/installed: python/tests/requirements.txt | test-tools
	python3 -m venv "$(VENV)"
	"$(VENV)/bin/pip" install -q -r $<
	touch "$@"

test-tools:
	@scripts/setup test

install: build
	mkdir -p "$(ROOT)/bin" "$(ROOT)/share/man/man1" "$(ROOT)/share/bash-completion/completions" \
	    "$(ROOT)/share/zsh/site-functions" "$(ROOT)/share/fish/vendor_completions.d"
	install -m 755 "$(NESTWISE)" "$(NESTWISE)-cc" "$(ROOT)/bin"
	"$(NESTWISE)" man "$(ROOT)/share/man/man1"
	"$(NESTWISE)" completions bash > "$(ROOT)/share/bash-completion/completions/nestwise"
	"$(NESTWISE)" completions zsh > "$(ROOT)/share/zsh/site-functions/_nestwise"
	"$(NESTWISE)" completions fish > "$(ROOT)/share/fish/vendor_completions.d/nestwise.fish"
