package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gauntlet/gauntlet/internal/chart"
	"github.com/gauntlet/gauntlet/internal/fault"
)

// inputPath returns the optional FILE argument, or "" for standard input.
func inputPath(args []string) string {
	if len(args) == 0 || args[0] == "-" {
		return ""
	}
	return args[0]
}

func inputName(path string) string { return cmp.Or(path, "standard input") }

// statInput describes a file, or standard input if the path is "". It returns
// nil for what is not an open or existing file.
func (a *app) statInput(path string) (info os.FileInfo) {
	if path != "" {
		info, _ = os.Stat(path)
	} else if file, ok := a.Stdin.(*os.File); ok {
		info, _ = file.Stat()
	}
	return info
}

// readNamed passes a file, or standard input if the path is "", to read, and
// names it in any error. It stops waiting for input when ctx is canceled.
func (a *app) readNamed(ctx context.Context, path string, read func(io.Reader) error) error {
	arrivals, sender := io.Pipe()
	defer func() { _ = arrivals.Close() }()
	defer context.AfterFunc(ctx, func() { sender.CloseWithError(ctx.Err()) })()
	go func() { sender.CloseWithError(a.copyInput(sender, path)) }()

	// Ctrl-C also ends the program that feeds a pipe, so the input may be cut short.
	err := read(arrivals)
	if ctx.Err() != nil || err == nil {
		return ctx.Err()
	}
	if failed, ok := errors.AsType[*os.PathError](err); ok && failed.Path == path {
		return fault.Inputf("%w", failed)
	}
	return fmt.Errorf("%s: %w", inputName(path), err)
}

func (a *app) copyInput(w io.Writer, path string) error {
	r := a.Stdin
	if path != "" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		r = file
	}
	_, err := io.Copy(w, r)
	return err
}

// checkOutputPath finds a mistaken path before the work, not after it. An empty
// path is no file.
func checkOutputPath(path string) error {
	if path == "" {
		return nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fault.Inputf("cannot write %s: it is a folder", path)
	}
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return fault.Inputf("cannot write %s: there is no folder %s", path, filepath.Dir(path))
	}
	return nil
}

// checkOutputFiles also refuses outputs that would replace an input or each other.
// The input "" is standard input.
func (a *app) checkOutputFiles(outputs []string, inputs ...string) error {
	taken := map[string]bool{}
	for _, path := range outputs {
		if path == "" {
			continue
		}
		if err := checkOutputPath(path); err != nil {
			return err
		}
		output, err := os.Stat(path)
		if err == nil && !output.Mode().IsRegular() {
			continue
		}
		if err == nil && slices.ContainsFunc(inputs, func(input string) bool { return os.SameFile(a.statInput(input), output) }) {
			return fault.Inputf("the output would overwrite the input %s", path)
		}
		whole, _ := filepath.Abs(path)
		if taken[whole] {
			return fault.Inputf("two outputs would be written to %s", path)
		}
		taken[whole] = true
	}
	return nil
}

// plotFlag is the value of --plot.
type plotFlag string

func (p *plotFlag) register(cmd *cobra.Command, what string) { p.registerAs(cmd, "plot", what) }

func (p *plotFlag) registerAs(cmd *cobra.Command, name, what string) {
	cmd.Flags().StringVar((*string)(p), name, "", "draw "+what+" into `FILE` (.png, .svg or .pdf)")
}

func (p plotFlag) check() error {
	if p == "" {
		return nil
	}
	return cmp.Or(chart.CheckPath(string(p)), checkOutputPath(string(p)))
}

func (p plotFlag) save(c chart.Chart) error {
	if p == "" {
		return nil
	}
	return c.Save(string(p))
}
