package data

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gauntlet/gauntlet/internal/fault"
)

// idxSet is a data set stored as MNIST is: four IDX files.
type idxSet struct {
	name string
	// torchvision is the folder that torchvision keeps it in.
	torchvision string
	// pixels holds the moments of pixels scaled to [0, 1].
	pixels moments
	// The stored labels count from firstLabel.
	classes, firstLabel int
	// contents is the SHA-256 of the four files, unpacked and joined.
	contents string
	mirrors  []string
	// files holds training images and labels, then test images and labels.
	files [4]remoteFile
}

var mnist = idxSet{
	name: "mnist", torchvision: "MNIST", classes: 10, pixels: moments{0.1307, 0.3081},
	contents: "b2d8f5bf39174ee5ffeefa97e42d673c35432b411bb5d1f74fbbeddae7f1690a",
	mirrors:  []string{"https://ossci-datasets.s3.amazonaws.com/mnist/", "https://storage.googleapis.com/cvdf-datasets/mnist/"},
	files: [4]remoteFile{
		{"train-images-idx3-ubyte.gz", 9912422, "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609"},
		{"train-labels-idx1-ubyte.gz", 28881, "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c"},
		{"t10k-images-idx3-ubyte.gz", 1648877, "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6"},
		{"t10k-labels-idx1-ubyte.gz", 4542, "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6"},
	},
}

var fashionMNIST = idxSet{
	name: "fashion-mnist", torchvision: "FashionMNIST", classes: 10, pixels: moments{0.2860, 0.3530},
	contents: "14410854cf7a289477dcfc7df3f8ec24741e281cdcc425ede0d9a748ca630214",
	mirrors:  []string{"http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"},
	files: [4]remoteFile{
		{"train-images-idx3-ubyte.gz", 26421880, "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84"},
		{"train-labels-idx1-ubyte.gz", 29515, "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845"},
		{"t10k-images-idx3-ubyte.gz", 4422102, "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073"},
		{"t10k-labels-idx1-ubyte.gz", 5148, "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5"},
	},
}

func (s idxSet) load(ctx context.Context, o Options) (*Set, error) {
	dir, err := s.folder(ctx, o)
	if err != nil {
		return nil, err
	}
	set, err := s.read(os.DirFS(dir), dir)
	if err != nil {
		return nil, err
	}
	set.Dir = dir
	set.normalize(o.Normalize, 255, s.pixels)
	if set.Public = set.SHA256 == s.contents; set.Public {
		return set, nil
	}
	// The two sets share their file names, so only the contents tell them apart.
	for _, other := range []idxSet{mnist, fashionMNIST} {
		if set.SHA256 == other.contents {
			return nil, fault.Inputf("%s holds %s, not %s: change data.name or data.dir", dir, other.name, s.name)
		}
	}
	notice(o.Log, "the files in %s differ from the published %s; using them as they are", dir, s.name)
	return set, nil
}

// folder returns the folder that holds all four files.
func (s idxSet) folder(ctx context.Context, o Options) (string, error) {
	if o.Dir == "" {
		return s.cached(ctx, o.Log)
	}
	root := expandHome(o.Dir)
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return "", fault.Inputf("data.dir: there is no folder %s", root)
	}
	nearest, lacks := root, s.files[:]
	for _, sub := range []string{filepath.Join(s.torchvision, "raw"), "", "raw", s.torchvision, s.name} {
		dir := filepath.Join(root, sub)
		if missing := s.missing(os.DirFS(dir)); len(missing) < len(lacks) {
			nearest, lacks = dir, missing
		}
	}
	if len(lacks) > 0 {
		return "", fault.Inputf("%s lacks %s of %s (gzipped or not)", nearest, fileNames(lacks), s.name)
	}
	return nearest, nil
}

// cached downloads whichever files the cache lacks.
func (s idxSet) cached(ctx context.Context, log io.Writer) (string, error) {
	dir, err := CacheDir(s.name)
	if err != nil {
		return "", err
	}
	return dir, downloadAll(ctx, s.name, s.missing(os.DirFS(dir)), s.mirrors, dir, log)
}

func (s idxSet) missing(dir fs.FS) []remoteFile {
	return slices.DeleteFunc(slices.Clone(s.files[:]), func(f remoteFile) bool { return findIDX(dir, f.name) != "" })
}

// findIDX returns the name under which a published file was saved, or "".
func findIDX(dir fs.FS, published string) string {
	plain := strings.TrimSuffix(published, ".gz")
	for _, name := range []string{plain, published, strings.Replace(plain, "-idx", ".idx", 1)} {
		if info, err := fs.Stat(dir, name); err == nil && info.Mode().IsRegular() {
			return name
		}
	}
	return ""
}

// read parses the four files of dir, which errors call shown.
func (s idxSet) read(dir fs.FS, shown string) (*Set, error) {
	var (
		sum    = sha256.New()
		paths  [4]string
		shapes [4][]int
		values [4][]uint8
	)
	for i, rank := range [4]int{3, 1, 3, 1} {
		name := findIDX(dir, s.files[i].name)
		paths[i] = filepath.Join(shown, name)
		f, err := dir.Open(name)
		if err == nil {
			shapes[i], values[i], err = readIDX(f, rank, sum)
			_ = f.Close()
		}
		if err != nil {
			return nil, fault.Inputf("%s: %w", paths[i], err)
		}
	}
	if !slices.Equal(shapes[0][1:], shapes[2][1:]) {
		return nil, fault.Inputf("%s: its images are %v, but the training images are %v", paths[2], shapes[2][1:], shapes[0][1:])
	}
	set := &Set{Name: s.name, Shape: []int{1, shapes[0][1], shapes[0][2]}, Classes: s.classes, SHA256: hex.EncodeToString(sum.Sum(nil))}
	for i, part := range []*Samples{&set.Train, &set.Test} {
		images, labels := 2*i, 2*i+1
		if shapes[images][0] != shapes[labels][0] {
			return nil, fault.Inputf("%s: %d labels for %d images", paths[labels], shapes[labels][0], shapes[images][0])
		}
		*part = Samples{Bytes: values[images], Labels: make([]int32, len(values[labels]))}
		for j, label := range values[labels] {
			if int(label) < s.firstLabel || int(label) >= s.firstLabel+s.classes {
				return nil, fault.Inputf("%s: sample %d has the label %d, but %s has %d classes", paths[labels], j, label, s.name, s.classes)
			}
			part.Labels[j] = int32(int(label) - s.firstLabel)
		}
	}
	return set, nil
}
