// Package data finds, downloads, verifies and parses data sets.
package data

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/gauntlet/gauntlet/internal/fault"
	"github.com/gauntlet/gauntlet/internal/memo"
)

// Info describes a data set that [Load] knows.
type Info struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
}

type source struct {
	Info
	load func(context.Context, Options) (*Set, error)
	// keys lists the options that it uses, and defaults holds their defaults.
	keys     []string
	defaults Options
}

var (
	scaleKeys = []string{"normalize"}
	splitKeys = []string{"test_share", "split_seed"}
	textKeys  = []string{"tokens", "window", "vocabulary", "vocabulary_file", "test_share", "min_samples"}

	scaleDefaults = Options{Normalize: standard}
	textDefaults  = Options{Tokens: words, Window: 64, Vocabulary: 50000}
)

var sources = []source{
	{Info{mnist.name, "70,000 handwritten digits, 28×28 (LeCun, Cortes and Burges)"}, mnist.load, scaleKeys, scaleDefaults},
	{Info{fashionMNIST.name, "70,000 images of clothes, 28×28 (Zalando Research)"}, fashionMNIST.load, scaleKeys, scaleDefaults},
	{Info{SampleName, "5,000 + 1,500 images of Fashion-MNIST, built in"}, loadSample, scaleKeys, scaleDefaults},
	{Info{cifar10.name, "60,000 color images in 10 classes, 32×32 (Krizhevsky)"}, cifar10.load, scaleKeys, scaleDefaults},
	{Info{cifar100.name, "60,000 color images in 100 classes, 32×32 (Krizhevsky)"}, cifar100.load, scaleKeys, scaleDefaults},
	{
		Info{"emnist", "handwritten digits and letters in six splits, 28×28 (Cohen and others)"}, loadEMNIST,
		[]string{"split", "normalize"}, Options{Split: "balanced", Normalize: standard},
	},
	{
		Info{"femnist", "LEAF's 62 handwritten characters, 28×28, with writers as clients"}, loadFEMNIST,
		slices.Concat(scaleKeys, splitKeys, []string{"min_samples"}), scaleDefaults,
	},
	{
		Info{"purchase", "Purchase100's shopping records, or any table of a label and then bits"}, loadPurchase,
		slices.Concat(scaleKeys, splitKeys, []string{"classes"}), Options{Normalize: none},
	},
	{Info{shakespeare.name, "the next word of the plays, with speakers as clients"}, shakespeare.load, textKeys, textDefaults},
	{Info{reddit.name, "the next word of LEAF's Reddit comments, with authors as clients"}, reddit.load, textKeys, textDefaults},
	{
		Info{"npz", "your own arrays x and y"}, loadNPZ,
		slices.Concat(scaleKeys, splitKeys, []string{"classes", "white", "min_samples"}), scaleDefaults,
	},
	{
		Info{"csv", "your own table of numbers with a column of labels"}, loadCSV,
		slices.Concat(scaleKeys, splitKeys, []string{"classes", "test_file", "label_column", "client_column", "ignore_columns", "decimal", "min_samples"}), scaleDefaults,
	},
	{
		Info{ownText.name, "the next word of your own texts, with authors as clients"}, ownText.load,
		slices.Concat(textKeys, []string{"client_column", "text_column"}), textDefaults,
	},
}

// List describes every data set.
func List() []Info {
	list := make([]Info, len(sources))
	for i, s := range sources {
		list[i] = s.Info
	}
	return list
}

// setNames returns the name of every data set.
func setNames() []string {
	names := make([]string, len(sources))
	for i, s := range sources {
		names[i] = s.Name
	}
	return names
}

// Load reads the named data set.
func Load(ctx context.Context, name string, o Options) (*Set, error) {
	s, err := sourceOf(name)
	if err != nil {
		return nil, err
	}
	if o, err = o.Resolve(name); err != nil {
		return nil, err
	}
	if o.Log == nil {
		o.Log = io.Discard
	}
	key := o
	key.Log = nil
	set, err := memo.Do(ctx, fmt.Sprintf("data %s %#v", name, key), func() (*Set, error) {
		set, err := s.load(ctx, o)
		if err == nil && o.Public {
			set.Public = true
		}
		return set, err
	})
	if err != nil {
		return nil, err
	}
	return set, nil
}

func sourceOf(name string) (source, error) {
	i := slices.Index(setNames(), name)
	if i < 0 {
		return source{}, fault.Unknown("data set", name, setNames())
	}
	return sources[i], nil
}

// CacheDir returns the folder that the named data set is downloaded into:
// NAME under $GAUNTLET_CACHE, or gauntlet/NAME under the user's cache folder.
// It need not exist yet.
func CacheDir(name string) (string, error) {
	if root := os.Getenv("GAUNTLET_CACHE"); root != "" {
		return filepath.Join(root, name), nil
	}
	root, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no folder to download into (set GAUNTLET_CACHE or data.dir): %w", err)
	}
	return filepath.Join(root, "gauntlet", name), nil
}
