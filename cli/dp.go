package cli

import (
	"io"
	"math/rand/v2"

	"github.com/spf13/cobra"

	"github.com/gauntlet/gauntlet/internal/atomicfile"
	"github.com/gauntlet/gauntlet/internal/rng"
)

func init() {
	commands = append(commands, func(a *app) *cobra.Command {
		return commandGroup("dp", "Predict and audit private releases, and release probability vectors",
			dpAccuracyCommand(a), dpAuditCommand(a), dpDirichletCommand(a))
	})
}

// releaseFlags are the flags of a command that publishes a private release.
type releaseFlags struct {
	app    *app
	cmd    *cobra.Command
	output string
}

func (f *releaseFlags) register(a *app, cmd *cobra.Command) {
	f.app, f.cmd = a, cmd
	a.jsonFlag(cmd)
	cmd.Flags().Uint64Var(&a.seed, "seed", 0, "for experiments only: replaces cryptographic randomness and voids the guarantee")
	cmd.Flags().StringVarP(&f.output, "out", "o", "", "write the release to this `FILE` (default: standard output)")
}

// source returns nil, which is the cryptographic generator, without --seed.
func (f *releaseFlags) source() rand.Source {
	if !f.cmd.Flags().Changed("seed") {
		return nil
	}
	f.app.notef("warning: --seed voids the privacy guarantee: anyone who guesses the seed can undo the noise")
	return rng.New(f.app.seed, f.cmd.Name()).Rand()
}

// randomness names the generator in use.
func (f *releaseFlags) randomness() string {
	if f.cmd.Flags().Changed("seed") {
		return "seeded"
	}
	return "cryptographic"
}

// checkOutput refuses a path that cannot be written, or that would replace an
// input with its noisy copy. The input "" is standard input.
func (f *releaseFlags) checkOutput(inputs ...string) error {
	return f.app.checkOutputFiles([]string{f.output}, inputs...)
}

// embedded reports whether the release belongs in the JSON object.
func (f *releaseFlags) embedded() bool { return f.app.json && f.output == "" }

// publish writes the release where the flags say, and the report with --json.
func (f *releaseFlags) publish(write func(io.Writer) error, report any) error {
	err := f.cmd.Context().Err()
	if err != nil {
		return err
	}
	if f.output != "" {
		err = atomicfile.Write(f.output, write)
	} else if !f.app.json {
		err = write(f.app.Stdout)
	}
	if err != nil || !f.app.json {
		return err
	}
	return f.app.printJSON(report)
}
