package data

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRealData(t *testing.T) {
	for _, c := range []struct {
		name, folder string
		// want holds training and test samples, features, classes and owners.
		want []int
	}{
		{"cifar10", "cifar10", []int{50000, 10000, 3072, 10, 0}},
		{"femnist", "femnist", []int{14708, 1685, 784, 62, 105}},
		{"purchase", "location30", []int{4008, 1002, 446, 30, 0}},
		{"shakespeare", "shakespeare", []int{3581, 578, 64, 6468, 292}},
	} {
		t.Run(c.folder, func(t *testing.T) {
			root, log := os.Getenv("GAUNTLET_TEST_DATA"), new(strings.Builder)
			if _, err := os.Stat(filepath.Join(root, c.folder)); root == "" || err != nil {
				t.Skipf("GAUNTLET_TEST_DATA names no folder that holds %s", c.folder)
			}
			set := mustLoad(t, c.name, Options{Dir: filepath.Join(root, c.folder), Log: log})
			assert.Equal(t, c.want, []int{set.Train.Len(), set.Test.Len(), set.Features(), set.Classes, set.Owners})
			assert.Empty(t, log.String())
			assert.Equal(t, c.name == "cifar10" || c.name == "shakespeare", set.Public)
			if set.Steps > 0 {
				scored := slices.DeleteFunc(slices.Concat(set.Train.Labels, set.Test.Labels), func(label int32) bool { return label == Padding })
				assert.Equal(t, 243639, len(scored), "the tokens that a regular expression counts")
			}
		})
	}
}
