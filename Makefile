export CGO_ENABLED := 0

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X github.com/nd7-dev/nd7/pkg/cli.version=$(VERSION)
BIN     ?= bin
TAGS    ?=
PREFIX  ?= /usr/local
FUZZTIME ?= 30s
RACE    ?= $(CI)

.PHONY: build install snapshot release formula bench fuzz test test-agents test-tools test-mac test-kernels demo docs lint apidiff tcb cross clean

# nd7 run refuses an nd7-exec that others can write, so the modes are set
# whatever the umask is. On a Mac it also needs the hardened runtime.
build:
	go build -trimpath -tags '$(TAGS)' -ldflags '$(LDFLAGS)' -o '$(BIN)/' ./cmd/nd7 ./cmd/nd7-exec
	if [ "$$(uname -s)" = Darwin ]; then codesign -f -s - -o runtime '$(BIN)/nd7' '$(BIN)/nd7-exec'; fi
	ln -sf nd7 '$(BIN)/nd7-wrap'
	chmod 755 '$(BIN)' '$(BIN)/nd7' '$(BIN)/nd7-exec'

install: build
	umask 022; mkdir -p '$(DESTDIR)$(PREFIX)/bin' '$(DESTDIR)$(PREFIX)/libexec'
	install -m 755 '$(BIN)/nd7-exec' '$(DESTDIR)$(PREFIX)/libexec/nd7-exec'
	install -m 755 '$(BIN)/nd7' '$(DESTDIR)$(PREFIX)/bin/nd7'
	ln -sf nd7 '$(DESTDIR)$(PREFIX)/bin/nd7-wrap'

# Both leave the release in dist/. Only release publishes it.
snapshot: GORELEASER_FLAGS = --snapshot
snapshot release:
	set -e; QUILL=$$(scripts/tool.sh quill); export QUILL; goreleaser=$$(scripts/tool.sh goreleaser); \
		"$$goreleaser" release --clean $(GORELEASER_FLAGS)
	go run ./pkg/internal/release formula dist > dist/nd7.rb
	go run ./pkg/internal/release check dist

formula:
	go run ./pkg/internal/release formula > Formula/nd7.rb

# Each of the next four ends by listing the skipped tests. RACE=1, the default
# in CI, runs the unit tests with the race detector, which needs a C compiler.
# As the build has -trimpath, they then share their compiled packages with it.
test test-agents test-tools test-mac: export GOFLAGS := $(shell go env GOFLAGS) -trimpath

test:
	go run ./scripts/runtests -unit $(if $(filter 1 true,$(RACE)),-race) pkg/internal/e2e

test-agents:
	go run ./scripts/runtests pkg/internal/e2e/agents

test-tools:
	go run ./scripts/runtests pkg/internal/e2e/tools

test-mac:
	go run ./scripts/runtests pkg/internal/e2e/mac

test-kernels:
	GOOS=linux GOARCH=amd64 $(MAKE) build BIN=bin/kernels
	scripts/kernels/run.sh bin/kernels

bench:
	cd pkg/internal/e2e/bench && ND7_HARNESS_ONCE=1 go test -run "^$$" -bench . -benchtime 1x -timeout 30m

fuzz:
	scripts/fuzz.sh $(FUZZTIME)

demo:
	$(MAKE) build BIN=bin/demo TAGS=testseams
	go run ./scripts/demo bin/demo

docs:
	go run ./pkg/internal/manual

lint:
	set -e; lint=$$(scripts/tool.sh golangci-lint); for os in linux darwin; do \
		GOOS=$$os go vet ./...; GOOS=$$os go vet -tags testseams ./pkg/internal/sys/seam; GOOS=$$os "$$lint" run; done
	"$$(scripts/tool.sh actionlint)"

apidiff:
	scripts/apidiff.sh

tcb:
	@scripts/tcb.sh

cross:
	set -e; for os in darwin linux; do for arch in amd64 arm64; do \
		GOOS=$$os GOARCH=$$arch go build -trimpath -o "bin/cross/$$os-$$arch/" ./cmd/...; done; done

clean:
	rm -rf bin dist share
