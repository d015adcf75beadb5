.PHONY: api fuzz dist

# A number of inputs: go test sometimes reports the end of a duration as a failure.
FUZZ_TIME ?= 50000x
PLATFORM ?= $(shell go env GOOS)-$(shell go env GOARCH)
DIST = gauntlet-$(PLATFORM)
BUILD_FOR = CGO_ENABLED=0 GOOS=$(word 1,$(subst -, ,$(PLATFORM))) GOARCH=$(word 2,$(subst -, ,$(PLATFORM)))

# Adds new exported names, flags and configuration keys to the record in api/.
api:
	GAUNTLET_RECORD=1 CGO_ENABLED=0 go test -count=1 -run Record ./cli ./internal/layers

# `make test` runs only the fuzz tests' seeds.
fuzz:
	git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=': ' read -r file _ name; do \
		CGO_ENABLED=0 go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZ_TIME) -fuzzminimizetime 2s ./$$(dirname $$file) || exit; done

# The CPU build with its manual, examples and licenses. PLATFORM is as in darwin-arm64.
dist:
	rm -rf build/$(DIST) && mkdir -p build/$(DIST)
	git archive HEAD README.md CHANGELOG.md LICENSE data/sample/LICENSE docs examples | tar -x -C build/$(DIST)
	$(BUILD_FOR) go build -trimpath -ldflags=-s -o build/$(DIST)/ ./cmd/gauntlet
	$(BUILD_FOR) go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/gauntlet | \
		{ sort -u; echo go "$$(go env GOROOT)"; } | while read -r module dir; do \
		mkdir -p build/$(DIST)/licenses/$$module && find "$$dir" -maxdepth 1 -type f \
			\( -iname '*licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec install -m 644 {} build/$(DIST)/licenses/$$module \; || exit; done
	tar -czf build/$(DIST).tar.gz -C build $(DIST)
