# What checks a GPU on a host with no Go. See docs/gpu.md and cuda/README.md.

.PHONY: gpu-bundle

bundle_dir := build/gpu-bundle
bundle_limit_kib := 51200

# The programs are packed, since each has its own copy of the kernels and data.
gpu-bundle: $(gpu_inputs) cuda/testdata/intrinsics.fatbin
	rm -rf $(bundle_dir)
	mkdir -p $(bundle_dir)/bin/testdata $(bundle_dir)/peer
	cp cuda/testdata/intrinsics.fatbin $(bundle_dir)/bin/testdata
	$(gpu_env) go build -tags gpu $(DIST_FLAGS) -o $(bundle_dir)/bin ./cmd/gauntlet ./bench
	$(gpu_env) go test -c -tags gpu $(DIST_FLAGS) -o $(bundle_dir)/bin ./cuda
	tar -C $(bundle_dir) -czf $(bundle_dir)/bin.tar.gz --remove-files bin
	cp bench/peer/*.py $(bundle_dir)/peer
	cp cuda/bundle/* examples/byzantine/table2.yaml LICENSE $(bundle_dir)
	grep -aho '\.entry [A-Za-z0-9_]*' $(cuda_sources:.cu=.fatbin) | cut -d' ' -f2 >$(bundle_dir)/kernels.txt
	echo "$$(git describe --always --dirty), CUDA $(cuda_version), $(cuda_archs:%=sm_%)" >$(bundle_dir)/build.txt
	cp data/sample/LICENSE $(bundle_dir)/LICENSE.fashion-mnist
	@size=$$(du -sk $(bundle_dir) | cut -f1); echo "$(bundle_dir): $$size KiB"; \
		test $$size -lt $(bundle_limit_kib) || { echo 'The bundle is over 50 MiB.' >&2; exit 1; }
