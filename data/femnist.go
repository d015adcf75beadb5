package data

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gauntlet/gauntlet/data/internal/leaf"
	"github.com/gauntlet/gauntlet/internal/fault"
)

const femnistSide, femnistClasses = 28, 62

func loadFEMNIST(ctx context.Context, o Options) (*Set, error) {
	at, err := given("femnist", o, "the folder with LEAF's train and test folders")
	if err != nil {
		return nil, err
	}
	source, err := openLEAF(ctx, "femnist", at)
	if err != nil {
		return nil, err
	}
	trainFiles, testFiles, err := leafParts(source, o)
	if err != nil {
		return nil, err
	}
	train, err := readLEAF(ctx, source, trainFiles, femnistImages)
	if err != nil {
		return nil, err
	}
	test, err := readLEAF(ctx, source, testFiles, femnistImages)
	if err != nil {
		return nil, err
	}
	writers := slices.Sorted(maps.Keys(train))
	set := &Set{Name: "femnist", Shape: []int{1, femnistSide, femnistSide}, Classes: femnistClasses, Dir: source.Dir()}
	set.Train, set.Test = byOwner(train, writers), byOwner(test, writers)
	switch {
	case set.Train.Len() == 0 || testFiles != nil && set.Test.Len() == 0:
		err = fault.Inputf("%s has %d training and %d test images", source.Path, set.Train.Len(), set.Test.Len())
	case testFiles == nil:
		set.detect("the test part", "set data.dir to a folder with train and test folders")
		err = set.holdOut(o, leafTestShare)
	}
	if err == nil {
		err = set.settleOwners(o)
	}
	if err != nil {
		return nil, err
	}
	set.normalize(o.Normalize, 255)
	set.digest()
	return set, nil
}

// pixels is an image, with the bytes restored that LEAF divided by 255.
type pixels []uint8

// UnmarshalJSON is several times faster than reading floats by reflection.
func (p *pixels) UnmarshalJSON(list []byte) error {
	*p = make(pixels, 0, femnistSide*femnistSide)
	for text := range strings.SplitSeq(strings.Trim(string(list), "[]"), ",") {
		x, err := 1.0, error(nil)
		if text = strings.TrimSpace(text); text != "1.0" {
			x, err = strconv.ParseFloat(text, 64)
		}
		if err != nil || x < 0 || x > 1 {
			return fmt.Errorf("an image has the pixel %.40q, which is not a number from 0 to 1", text)
		}
		*p = append(*p, uint8(255*x+0.5))
	}
	return nil
}

func femnistImages(r leaf.Record[pixels, float64]) (s Samples, err error) {
	if len(r.X) != len(r.Y) {
		return s, fmt.Errorf("%d labels for %d images", len(r.Y), len(r.X))
	}
	for i, image := range r.X {
		if len(image) != femnistSide*femnistSide {
			return s, fmt.Errorf("image %d has %d pixels, not %d", i, len(image), femnistSide*femnistSide)
		}
		if y := r.Y[i]; y < 0 || y >= femnistClasses || y != math.Trunc(y) {
			return s, fmt.Errorf("image %d has the label %v, but femnist has %d classes", i, y, femnistClasses)
		}
		s.Bytes, s.Labels = append(s.Bytes, image...), append(s.Labels, int32(r.Y[i]))
	}
	return s, nil
}
