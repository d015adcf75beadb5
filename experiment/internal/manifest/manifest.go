// Package manifest reads and writes a sweep folder's index, and the records of
// its failed runs. docs/sweeps.md describes both.
package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gauntlet/gauntlet/internal/atomicfile"
	"github.com/gauntlet/gauntlet/internal/fault"
)

const (
	// IndexFile is in a sweep's folder.
	IndexFile = "sweep.json"
	// RunsDir is in a sweep's folder, and holds one folder for each run.
	RunsDir = "runs"

	// Version is that of every file that a sweep adds to its runs.
	Version = 1
)

// Index describes the grid that a folder was last given. The runs of earlier
// grids stay in [RunsDir].
type Index struct {
	Version int `json:"version"`
	// Axes are in the order of the sweep file.
	Axes []Axis `json:"axes"`
	// Cells are in the order of the grid, with the last axis changing fastest.
	// Excluded cells are left out.
	Cells []Cell `json:"cells"`
}

// Axis is one dimension of a grid.
type Axis struct {
	// Name is a dotted key such as "defense.rule", a section such as "defense", or
	// any name that the user gave to linked values.
	Name string `json:"name"`
	// Keys are the dotted keys that its values set.
	Keys []string `json:"keys"`
	// Labels name its values, and differ from each other.
	Labels []string `json:"labels"`
}

// Cell is one point of a grid.
type Cell struct {
	// Labels has one label of each axis.
	Labels []string `json:"labels"`
	// Run names its folder. Cells that describe the same run share it.
	Run string `json:"run"`
	// Rule, Attack and Seed are the run's, for a reader of an unfinished sweep.
	Rule   string `json:"rule"`
	Attack string `json:"attack"`
	Seed   uint64 `json:"seed"`
}

// RunDir returns the folder of a run in the sweep folder dir. It does not exist
// until the run starts.
func RunDir(dir, run string) string { return filepath.Join(dir, RunsDir, run) }

// TrialFile returns where an audit keeps the summary of a run that has no folder.
func TrialFile(dir, run string) string { return filepath.Join(dir, "trials", run+".json") }

// Read reads and checks the index of a sweep folder. If there is none, the error
// wraps [fs.ErrNotExist].
func Read(dir string) (Index, error) {
	var x Index
	path := filepath.Join(dir, IndexFile)
	if err := ReadJSON(path, &x); err != nil {
		return Index{}, err
	}
	if err := x.check(); err != nil {
		return Index{}, fault.Inputf("%s is damaged: %w", path, err)
	}
	return x, nil
}

// Write creates dir if need be, and replaces its index. It sets the version.
func Write(dir string, x Index) error {
	x.Version = Version
	if err := x.check(); err != nil {
		return err
	}
	return WriteJSON(filepath.Join(dir, IndexFile), x)
}

// Runs returns the names of the runs, each once, in the order of the cells.
func (x Index) Runs() (names []string) {
	seen := map[string]bool{}
	for _, c := range x.Cells {
		if !seen[c.Run] {
			seen[c.Run], names = true, append(names, c.Run)
		}
	}
	return names
}

func (x Index) check() error {
	if len(x.Cells) == 0 {
		return errors.New("it has no cells")
	}
	for i, c := range x.Cells {
		if c.Run == "." || !filepath.IsLocal(c.Run) || filepath.Base(c.Run) != c.Run {
			return fmt.Errorf("the run of cell %d is %.64q, which is not a folder's name", i+1, c.Run)
		}
		if !slices.EqualFunc(x.Axes, c.Labels, func(a Axis, label string) bool { return slices.Contains(a.Labels, label) }) {
			return fmt.Errorf("the labels of cell %d are not those of the axes", i+1)
		}
	}
	return nil
}

// ReadJSON reads a file of a sweep. It looks at the version first, since a later
// one may have another shape.
func ReadJSON(path string, dst any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return fault.Inputf("%w", err)
	}
	var head struct {
		Version int `json:"version"`
	}
	if err = json.Unmarshal(text, &head); err == nil && head.Version > Version {
		return fault.Inputf("%s has version %d, from a later release; this one reads version %d", path, head.Version, Version)
	}
	if err != nil || head.Version != Version || json.Unmarshal(text, dst) != nil {
		return fault.Inputf("%s is damaged", path)
	}
	return nil
}

// WriteJSON replaces a file, and creates its folder if need be.
func WriteJSON(path string, v any) error {
	if err := os.MkdirAll(filepath.Dir(path), fs.ModePerm); err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		enc := json.NewEncoder(w)
		enc.SetIndent("", "  ")
		enc.SetEscapeHTML(false)
		return enc.Encode(v)
	})
}
