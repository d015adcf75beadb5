package data

import (
	"context"
	"embed"
	"io/fs"

	"github.com/gauntlet/gauntlet/internal/fault"
)

// SampleName names the part of Fashion-MNIST that is built into the program:
// the first 500 training and 150 test images of each class. Its license is in
// the folder sample.
const SampleName = "fashion-mnist-sample"

//go:embed sample
var sampleFiles embed.FS

func loadSample(_ context.Context, o Options) (*Set, error) {
	if o.Dir != "" {
		return nil, fault.Inputf("%s is built in and takes no data.dir; the whole set is %s", SampleName, fashionMNIST.name)
	}
	dir, err := fs.Sub(sampleFiles, "sample")
	if err != nil {
		return nil, err
	}
	sample := fashionMNIST
	sample.name = SampleName
	set, err := sample.read(dir, "sample")
	if err != nil {
		return nil, err
	}
	set.Public = true
	set.normalize(o.Normalize, 255, sample.pixels)
	return set, nil
}
