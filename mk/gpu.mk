# The CUDA back end. See docs/gpu.md.

CUDA_HOME ?= $(firstword $(wildcard /usr/local/cuda) $(patsubst %/bin/nvcc,%,$(shell command -v nvcc 2>/dev/null)) /usr/local/cuda)
NVCC ?= $(CUDA_HOME)/bin/nvcc
GOLANGCI_LINT ?= golangci-lint
SHELLCHECK ?= shellcheck
# Those of these that the toolkit knows get machine code. The lowest also gets PTX, which
# the driver compiles for any later GPU.
all_archs := 75 80 86 90 100 120
CUDA_ARCHS ?= $(all_archs)
# What test-gpu and test-gpu-emulated test, and their flags for `go test`.
GPU_PACKAGES ?= ./cuda/... ./tensor/... ./nn/... ./robust/... ./fl/... ./dp/... ./sketch/...
GPU_TEST_FLAGS ?=

gpu_dir := build/gpu
machine := $(shell uname -m)
cuda_root := $(firstword $(wildcard $(CUDA_HOME)/targets/$(machine)-linux) $(CUDA_HOME))
cuda_stub := $(firstword $(wildcard $(patsubst %,$(cuda_root)/%/stubs/libcuda.so,lib lib64 lib/$(machine)-linux-gnu)))
cuda_version := $(shell $(NVCC) --version 2>/dev/null | sed -n 's/.*release .*, V//p')
cuda_major := $(firstword $(subst ., ,$(cuda_version)))
known_archs := $(shell $(NVCC) --list-gpu-code 2>/dev/null | sed 's/sm_//' | sort -n)
cuda_archs := $(filter $(CUDA_ARCHS),$(known_archs))
# conda's sysroot_linux-64 has an old glibc, so that the binary runs on old systems.
sysroot := $(wildcard $(CUDA_HOME)/$(machine)-conda-linux-gnu/sysroot)
sysroot_flags := $(if $(sysroot),--sysroot=$(sysroot) -B$(sysroot)/usr/lib64 -L$(sysroot)/usr/lib64)
cuda_headers := $(wildcard cuda/kernels/*.cuh)
cuda_sources := $(wildcard cuda/kernels/*.cu)
cuda_test_sources := $(wildcard cuda/testdata/*.cu)

# No fast math: results must round as on the CPU. No compression: old drivers cannot undo
# that of new toolkits, and the PTX is read as text.
nvcc_flags = -fatbin --no-compress -std=c++17 -O3 -Werror all-warnings -Xptxas -v \
	$(foreach arch,$(cuda_archs),-gencode arch=compute_$(arch),code=sm_$(arch)) \
	-gencode arch=compute_$(firstword $(cuda_archs)),code=compute_$(firstword $(cuda_archs))

# Go's cache cannot see a header change, so the flags name the toolkit's version.
gpu_env = CGO_ENABLED=1 CGO_LDFLAGS='-L$(abspath $(gpu_dir)) $(sysroot_flags)' \
	CGO_CFLAGS='-O2 -Wno-deprecated-declarations -DTOOLKIT=$(cuda_version) $(sysroot:%=-isystem %/usr/include) -I$(abspath cuda/internal/driver/include) -I$(cuda_root)/include'
gpu_inputs := $(cuda_sources:.cu=.fatbin) $(gpu_dir)/libcuda.a drop-stale-fatbins

.PHONY: gpu test-gpu lint-gpu cuda-toolkit drop-stale-fatbins

gpu: $(gpu_inputs)
	$(gpu_env) go build -tags gpu -o bin/gauntlet ./cmd/gauntlet

# refuse stops a recipe. Its message must have no comma.
refuse = { echo '$(strip $1)' >&2; exit 1; }

cuda-toolkit:
	@test -n '$(cuda_version)' || $(call refuse,No nvcc at $(NVCC). Set CUDA_HOME to a CUDA toolkit.)
	@test $(cuda_major) -ge 12 || $(call refuse,$(NVCC) is CUDA $(cuda_version). Set CUDA_HOME to CUDA 12 or later.)
	@test -n '$(cuda_stub)' || $(call refuse,No stubs/libcuda.so in the libraries of $(cuda_root). Install cuda-driver-dev.)
	@test -f $(cuda_root)/include/cublas_v2.h || $(call refuse,No cublas_v2.h in $(cuda_root)/include. Install libcublas-dev.)
	@test -n '$(cuda_archs)' || $(call refuse,CUDA $(cuda_version) knows none of CUDA_ARCHS=$(CUDA_ARCHS). Give numbers such as 86 90.)

# These files change when what they hold does, so that what was built another way is rebuilt.
remember = echo '$1' | cmp -s - $@ || echo '$1' >$@

$(gpu_dir)/toolkit: cuda-toolkit | $(gpu_dir)
	@$(call remember,$(NVCC) $(cuda_version))

$(gpu_dir)/nvcc-flags: cuda-toolkit | $(gpu_dir)
	@$(call remember,$(nvcc_flags))

# Every fat binary is embedded, so one must not outlive its source.
drop-stale-fatbins:
	@rm -f $(filter-out $(cuda_sources:.cu=.fatbin),$(wildcard cuda/kernels/*.fatbin))

$(gpu_dir):
	mkdir -p $@/emulator

%.fatbin: %.cu $(cuda_headers) $(gpu_dir)/toolkit $(gpu_dir)/nvcc-flags
	@echo 'nvcc $< ($(cuda_archs:%=sm_%))'
	@$(NVCC) $(nvcc_flags) -o $@ $< 2>$*.ptxas || \
		{ grep -v -e '^ptxas info' -e 'bytes stack frame' $*.ptxas >&2; rm -f $@; exit 1; }
	@awk -v only_spills=1 -f cuda/kernels/registers.awk $*.ptxas

# gorgonia.org/cu links with -lcuda. This archive stands in for the driver, and
# cuda/internal/driver overrides the functions that are used.
$(gpu_dir)/libcuda.a: $(gpu_dir)/toolkit
	nm -D --defined-only $(cuda_stub) | \
		awk '$$3 ~ /^cu/ { print "__attribute__((weak)) int " $$3 "(void) { return 801; }" }' | \
		$(CC) -x c -O2 -fPIC -fvisibility=hidden -c -o $(gpu_dir)/unsupported.o -
	$(AR) rcs $@ $(gpu_dir)/unsupported.o

test-gpu: $(gpu_inputs) cuda/testdata/intrinsics.fatbin
	$(gpu_env) GAUNTLET_TEST_DEVICE=cuda go test -tags gpu -count=1 -p 1 $(GPU_TEST_FLAGS) $(GPU_PACKAGES)

lint-gpu: gpu-registers
	$(gpu_env) go vet -tags gpu ./cuda/...
	$(gpu_env) $(GOLANGCI_LINT) run --build-tags gpu ./cuda/...
	$(SHELLCHECK) cuda/bundle/check.sh
