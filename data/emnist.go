package data

import (
	"archive/zip"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gauntlet/gauntlet/internal/fault"
)

var emnistClasses = map[string]int{"balanced": 47, "byclass": 62, "bymerge": 47, "digits": 10, "letters": 26, "mnist": 10}

var emnistArchive = remoteArchive{
	[]string{"https://biometrics.nist.gov/cs_links/EMNIST/"},
	remoteFile{"gzip.zip", 561753746, "fb9bb67e33772a9cc0b895e4ecf36d2cf35be8b709693c3564cea2a019fcda8e"},
}

func loadEMNIST(ctx context.Context, o Options) (*Set, error) {
	s := idxSet{name: "emnist", classes: emnistClasses[o.Split]}
	if o.Split == "letters" {
		s.firstLabel = 1
	}
	for i, name := range []string{"train-images-idx3", "train-labels-idx1", "test-images-idx3", "test-labels-idx1"} {
		s.files[i].name = "emnist-" + o.Split + "-" + name + "-ubyte.gz"
	}
	folders := []string{"EMNIST/raw", "", "raw", "gzip", "EMNIST/raw/gzip", "EMNIST", "emnist"}
	path, err := emnistArchive.locate(ctx, s.name, o, func(root string) string {
		for _, folder := range folders {
			if dir := filepath.Join(root, folder); findIDX(os.DirFS(dir), s.files[0].name) != "" {
				return dir
			}
		}
		return firstUnder(root, folders, []string{emnistArchive.file.name})
	})
	if err != nil {
		return nil, err
	}
	dir, folder := os.DirFS(path), path
	if isFile(path) {
		archive, err := zip.OpenReader(path)
		if err != nil {
			return nil, fault.Inputf("%s is neither a folder nor EMNIST's %s: %w", path, emnistArchive.file.name, err)
		}
		defer func() { _ = archive.Close() }()
		if dir, err = fs.Sub(archive, "gzip"); err != nil {
			return nil, err
		}
		folder, path = filepath.Dir(path), filepath.Join(path, "gzip")
	}
	if lacks := s.missing(dir); len(lacks) > 0 {
		return nil, fault.Inputf("%s lacks %s (gzipped or not)", path, fileNames(lacks))
	}
	set, err := s.read(dir, path)
	if err != nil {
		return nil, err
	}
	set.Dir, set.Public = folder, o.Dir == ""
	set.transpose()
	set.normalize(o.Normalize, 255)
	return set, nil
}

// transpose turns images upright that were stored column by column.
func (s *Set) transpose() {
	columns, rows := s.Shape[1], s.Shape[2]
	stored := make([]uint8, rows*columns)
	for _, part := range []Samples{s.Train, s.Test} {
		for image := range slices.Chunk(part.Bytes, len(stored)) {
			copy(stored, image)
			for r := range rows {
				for c := range columns {
					image[r*columns+c] = stored[c*rows+r]
				}
			}
		}
	}
	s.Shape = []int{1, rows, columns}
}
