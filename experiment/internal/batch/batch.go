// Package batch checks and names many runs, and takes them side by side on the
// cores or the GPUs.
package batch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/gauntlet/gauntlet/data"
	"github.com/gauntlet/gauntlet/experiment"
	"github.com/gauntlet/gauntlet/experiment/internal/folder"
	"github.com/gauntlet/gauntlet/experiment/internal/strict"
	"github.com/gauntlet/gauntlet/fl"
	"github.com/gauntlet/gauntlet/internal/access"
	"github.com/gauntlet/gauntlet/internal/backend"
	"github.com/gauntlet/gauntlet/internal/memo"
	"github.com/gauntlet/gauntlet/internal/setting"
	"github.com/gauntlet/gauntlet/robust/attack"
	"github.com/gauntlet/gauntlet/tensor"
)

// Options is what the runs of a batch share. It has the fields of sweep.Options.
type Options struct {
	Registry fl.Registry
	Models   []experiment.ModelSpec
	Dir      string
	Log      io.Writer
	Device   tensor.Options
	Jobs     int
}

// OfRun returns the options of a run that writes nothing.
func (o Options) OfRun() experiment.Options {
	return experiment.Options{Registry: o.Registry, Models: o.Models}
}

// Run is a checked configuration.
type Run struct {
	// Name is that of its folder.
	Name string
	// Config is resolved.
	Config experiment.Config
	// Bytes is the most device memory that it takes.
	Bytes float64
	// Own names what it uses of the program's own code, as in "rule near-median".
	Own []string
	// Trial says that only its summary is kept, and that it has no folder.
	Trial bool
	// kind is the same for runs that differ only in their seeds, and dataKey for
	// those that load the same data.
	kind, dataKey string
}

// Batch is for one goroutine at a time.
type Batch struct {
	options Options
	namer   namer
	notices *notices
	// checksums is by data set or file of weights, and bytes by kind of run.
	checksums map[string]string
	bytes     map[string]float64
	devices   *devices
	// memory lets the runs share their data.
	memory memo.Store
}

// New opens nothing yet.
func New(o Options) *Batch {
	if o.Log == nil {
		o.Log = io.Discard
	}
	return &Batch{
		options: o, namer: newNamer(o.OfRun()), notices: newNotices(o.Log),
		checksums: map[string]string{}, bytes: map[string]float64{},
	}
}

// Notef tells the user something, once.
func (b *Batch) Notef(format string, args ...any) { b.notices.say(fmt.Sprintf(format, args...)) }

// Check finds all that is wrong with a configuration short of training, and names
// its run. It reads the data.
func (b *Batch) Check(ctx context.Context, given experiment.Config) (r Run, err error) {
	if err := ctx.Err(); err != nil {
		return r, err
	}
	ctx = b.memory.Attach(ctx)
	if r.Config, err = given.Resolve(b.options.OfRun()); err != nil {
		return r, err
	}
	c := &r.Config
	c.Attack.Knowledge = b.knowledgeUsed(*c)
	r.dataKey = fmt.Sprintf("%s %#v", c.Data.Name, c.Data.Options)
	dataSum, err := remember(b.checksums, r.dataKey, func() (string, error) { return b.dataSum(ctx, c.Data) })
	if err != nil {
		return r, err
	}
	weightsSum, err := remember(b.checksums, c.Model.Weights, func() (string, error) { return weightsSum(c.Model.Weights) })
	if err != nil {
		return r, setting.Wrap("model.weights", err)
	}
	id := b.namer.identify(*c, dataSum, weightsSum)
	digest, err := id.digest()
	if err != nil {
		return r, err
	}
	r.Name, r.Own = folderName(*c, digest), id.Own
	unseeded := id.Config.(experiment.Config)
	unseeded.Seed = 0
	r.kind = fmt.Sprint(strict.Values(unseeded))
	r.Bytes, err = remember(b.bytes, r.kind, func() (float64, error) { return b.rehearse(ctx, given) })
	return r, err
}

func remember[T any](known map[string]T, key string, find func() (T, error)) (T, error) {
	if value, ok := known[key]; ok {
		return value, nil
	}
	value, err := find()
	if err == nil {
		known[key] = value
	}
	return value, err
}

// knowledgeUsed takes the rule from the knowledge of attackers who never look at
// it, so that both cells are one run. The perturbation "auto" looks at it.
func (b *Batch) knowledgeUsed(c experiment.Config) string {
	k := attack.Knowledge(c.Attack.Knowledge)
	a, err := b.namer.offered.Attacks.Build(c.Attack.Name, c.Attack.Params)
	switch _, informed := a.(attack.Informed); {
	case err != nil || informed || c.Attack.Perturbation == "auto":
	case k == attack.AGRUpdates:
		k = attack.UpdatesOnly
	case k == attack.AGROnly:
		k = attack.Agnostic
	}
	return string(k)
}

func (b *Batch) dataSum(ctx context.Context, d experiment.Data) (string, error) {
	d.Log = b.options.Log
	set, err := data.Load(ctx, d.Name, d.Options)
	if err != nil {
		return "", err
	}
	if !d.Public {
		b.namer.public[set.SHA256] = set.Public
	}
	return set.SHA256, nil
}

func weightsSum(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return weightsSum(filepath.Join(path, folder.Model))
	} else if err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a file", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

// full is a device with no memory left.
type full struct{ backend.Backend }

func (f full) Info() backend.Info {
	info := f.Backend.Info()
	info.Available = 0
	return info
}

// rehearse starts a run on a full device. It checks the settings against the data,
// allocates nothing, and fails with the number of bytes that it needs.
func (b *Batch) rehearse(ctx context.Context, c experiment.Config) (float64, error) {
	d, err := tensor.Open(tensor.Options{Name: "cpu", Threads: 1})
	if err != nil {
		return 0, err
	}
	defer func() { _ = d.Close() }()
	o := b.options.OfRun()
	o.Log = &runLog{notices: b.notices}
	_, err = experiment.Start(ctx, access.Device(full{access.Backend(d)}), c, o)
	if shortage, ok := errors.AsType[backend.Shortage](err); ok {
		return shortage.Need, nil
	}
	return 0, err
}
