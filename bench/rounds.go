package main

import (
	"cmp"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/gauntlet/gauntlet/data"
	"github.com/gauntlet/gauntlet/experiment"
	"github.com/gauntlet/gauntlet/internal/atomicfile"
)

// The first is for a CPU, and the second for a GPU.
const cpuRoundTarget, gpuRoundTarget = 4, 3

// Runs of these lengths show whether memory grows.
const shortRun, longRun = 40, 200

// roundCells are the rule and the attack of each round that is timed.
var roundCells = [][2]string{{"krum", "tailored"}, {"multi-krum", "min-max"}, {"trimmed-mean", "min-max"}, {"bulyan", "tailored"}}

func init() { sections["rounds"] = roundsSection }

// roundsSection times rounds of the ndss-mnist preset.
func roundsSection(s *suite) error {
	return s.withImages(func(dir string) error {
		if err := s.withTorch(func(t torch) error { return s.compareRounds(t, dir) }); err != nil || !s.onCPU() {
			return err
		}
		fmt.Println()
		return s.peakTable(dir)
	})
}

func (s *suite) compareRounds(t torch, dir string) error {
	printHeader("Round", "ms", "PyTorch ms", "Speed-up")
	for _, c := range roundCells {
		if err := s.withRounds(mnistCell(dir, c), func(round func() error) error {
			ours, theirs, err := t.race(fmt.Sprintf("round %s %s %s", c[0], c[1], dir), round)
			if err == nil {
				printRow(c[0]+" + "+c[1], milliseconds(ours), milliseconds(theirs), verdict(theirs/ours, s.target(cpuRoundTarget, gpuRoundTarget)))
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (s *suite) peakTable(dir string) error {
	printHeader("Run", fmt.Sprintf("Peak MB, %d rounds", shortRun), fmt.Sprintf("%d rounds", longRun))
	for _, c := range roundCells {
		cells := []string{c[0] + " + " + c[1]}
		for _, rounds := range []int{shortRun, longRun} {
			peak, err := s.peakOfRun(mnistCell(dir, c), rounds)
			if err != nil {
				return err
			}
			cells = append(cells, peak)
		}
		printRow(cells...)
	}
	return nil
}

func mnistCell(dir string, cell [2]string, more ...string) experiment.Source {
	return experiment.Source{Preset: "ndss-mnist", Set: append(more, "data.dir="+dir, "defense.rule="+cell[0], "attack.name="+cell[1])}
}

// withRounds starts a training, and passes use the work of its next round.
func (s *suite) withRounds(source experiment.Source, use func(round func() error) error) error {
	config, err := experiment.Load(source)
	if err != nil {
		return err
	}
	training, err := experiment.Start(context.Background(), s.device, config, experiment.Options{})
	if err != nil {
		return err
	}
	defer training.Close()
	return use(func() error {
		round, err := training.Step(context.Background())
		if round.Diverged {
			return errors.New("the run diverged, so its rounds are not comparable")
		}
		return cmp.Or(err, s.device.Sync())
	})
}

// roundSeconds is one turn of a new training.
func (s *suite) roundSeconds(source experiment.Source) (seconds float64, err error) {
	err = s.withRounds(source, func(round func() error) (err error) {
		seconds, err = medianSeconds(repeats, round)
		return err
	})
	return seconds, err
}

// peakOfRun returns the memory that the command takes on the host.
func (s *suite) peakOfRun(source experiment.Source, rounds int) (peak string, err error) {
	if s.small {
		rounds = 1
	}
	err = withFolder(func(dir string) (err error) {
		args := []string{"run", "--preset", source.Preset, "--out", filepath.Join(dir, "run"), "--set", fmt.Sprint("rounds=", rounds)}
		for _, assignment := range source.Set {
			args = append(args, "--set", assignment)
		}
		peak, err = s.command(new(any), args...)
		return err
	})
	return peak, err
}

// withFolder passes work a temporary folder.
func withFolder(work func(dir string) error) error {
	dir, err := os.MkdirTemp("", "gauntlet-bench")
	if err != nil {
		return err
	}
	return errors.Join(work(dir), os.RemoveAll(dir))
}

// withImages passes work a temporary folder with the images.
func (s *suite) withImages(work func(dir string) error) error {
	return withFolder(func(dir string) error {
		if err := s.writeImages(dir); err != nil {
			return err
		}
		return work(dir)
	})
}

// writeImages gives both sides the same four files of MNIST's size.
func (s *suite) writeImages(dir string) error {
	name := data.SampleName
	if s.mnist != "" {
		name = "mnist"
	}
	set, err := data.Load(context.Background(), name, data.Options{Dir: s.mnist})
	if err != nil {
		return err
	}
	write := func(part string, from data.Samples, count int) error {
		var images, labels []byte
		for i := range count {
			images = append(images, from.Bytes[i%from.Len()*set.Features():][:set.Features()]...)
			labels = append(labels, byte(from.Labels[i%from.Len()]))
		}
		return errors.Join(
			writeIDX(filepath.Join(dir, part+"-images-idx3-ubyte.gz"), images, 2051, uint32(count), 28, 28),
			writeIDX(filepath.Join(dir, part+"-labels-idx1-ubyte.gz"), labels, 2049, uint32(count)))
	}
	return errors.Join(write("train", set.Train, 60_000), write("t10k", set.Test, 10_000))
}

func writeIDX(path string, values []byte, header ...uint32) error {
	return atomicfile.Write(path, func(w io.Writer) error {
		packed, err := gzip.NewWriterLevel(w, gzip.NoCompression)
		if err != nil {
			return err
		}
		return errors.Join(binary.Write(packed, binary.BigEndian, header), binary.Write(packed, binary.BigEndian, values), packed.Close())
	})
}
