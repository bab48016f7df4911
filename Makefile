# `make install` puts the programs in $(PREFIX)/bin, and the manual and completions in $(PREFIX)/share.
PREFIX ?= $(or $(CARGO_HOME),$(HOME)/.cargo)
TARGET := $(or $(CARGO_TARGET_DIR),target)
NESTWISE := $(TARGET)/release/nestwise
ROOT := $(DESTDIR)$(PREFIX)

.PHONY: build demo test install

build:
	@scripts/setup build
	cargo build --release --locked

demo: build
	"$(NESTWISE)" bench --only gcc,run --rounds 3 corpus/kernels/matmul_dot.c

test:
	@scripts/setup test
	cargo test --locked --workspace

install: build
	mkdir -p "$(ROOT)/bin" "$(ROOT)/share/man/man1" "$(ROOT)/share/bash-completion/completions" \
	    "$(ROOT)/share/zsh/site-functions" "$(ROOT)/share/fish/vendor_completions.d"
	install -m 755 "$(NESTWISE)" "$(NESTWISE)-cc" "$(ROOT)/bin"
	"$(NESTWISE)" man "$(ROOT)/share/man/man1"
	"$(NESTWISE)" completions bash > "$(ROOT)/share/bash-completion/completions/nestwise"
	"$(NESTWISE)" completions zsh > "$(ROOT)/share/zsh/site-functions/_nestwise"
	"$(NESTWISE)" completions fish > "$(ROOT)/share/fish/vendor_completions.d/nestwise.fish"
