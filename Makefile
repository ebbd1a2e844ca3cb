# A word for each habit. Building and testing need only Go, and .ci/run is what a change must pass.
#
# Narrow one with a variable: make test PACKAGES=./parser RUN=Golden

PACKAGES ?= ./...
RUN ?= .
FUZZTIME ?= 10s
SUITES ?= nexmark
LINTER ?= golangci-lint

# The linter's cache names files by their full paths, so one that two checkouts shared would report on the other's.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/golangci-lint

MODULE := github.com/streamsql/streamsql

.PHONY: test lint fuzz bench rewrite tidy

# Run the tests, with the costly assertions on.
test:
	go test -tags invariants -run '$(RUN)' $(PACKAGES)

# Check both modules with gofmt, go vet and golangci-lint.
lint:
	@files=$$(gofmt -l .) && test -z "$$files" || { printf 'These files need gofmt:\n%s\n' "$$files" >&2; exit 1; }
	go vet ./...
	'$(LINTER)' run --allow-parallel-runners ./...
	go vet -C beam ./...
	cd beam && '$(LINTER)' run --allow-parallel-runners ./...

# Fuzz each target for FUZZTIME. They take turns, since Go fuzzes one at a time.
fuzz:
	@set -e; packages=$$(go list $(PACKAGES)); for package in $$packages; do \
		listed=$$(go test -tags invariants -list '$(RUN)' $$package); \
		for target in $$(echo "$$listed" | grep '^Fuzz'); do \
			echo "== $$package $$target"; \
			go test -tags invariants -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) $$package; \
		done; \
	done

# Measure the whole against its peers and targets; see docs/performance.md.
bench:
	go run ./bench $(SUITES)

# Make the golden files and the manual's examples expect what they give now. Read the diff.
rewrite:
	go test $$(git grep -l 'flag.Bool("rewrite"' -- '*_test.go' ':!beam' | sed 's|^|./|; s|/[^/]*$$||') -rewrite
	go run ./cmd/streamsql test --update examples
	go test -C beam . -rewrite

# Tidy both modules. "go mod tidy" does not read beam/go.work, so it is lent the replacement.
tidy:
	go mod tidy
	cd beam && go mod edit -replace $(MODULE)=../ && trap 'go mod edit -dropreplace $(MODULE)' EXIT && go mod tidy
