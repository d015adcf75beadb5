package cli

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/gauntlet/gauntlet/cli/internal/symbolfile"
	"github.com/gauntlet/gauntlet/dp/symbolic"
	"github.com/gauntlet/gauntlet/internal/fault"
)

func init() { commands = append(commands, privatizeCommand) }

// privatizer is one run of gauntlet privatize.
type privatizer struct {
	*app
	words     wordFlags
	release   releaseFlags
	epsilon   float64
	keepIDs   bool
	saveChain string
	plot      plotFlag
}

// privatizeReport holds nothing that the release does not show.
type privatizeReport struct {
	Mode    string  `json:"mode"`
	Epsilon float64 `json:"epsilon"`
	// Adjacency is 0 where Epsilon covers a whole sequence.
	Adjacency       int        `json:"adjacency"`
	SequenceEpsilon float64    `json:"sequence_epsilon"`
	Randomness      string     `json:"randomness"`
	Sequences       int        `json:"sequences"`
	Symbols         int        `json:"symbols"`
	Cases           []string   `json:"cases,omitempty"`
	Released        [][]string `json:"released,omitzero"`
}

func privatizeCommand(a *app) *cobra.Command {
	p := &privatizer{app: a}
	cmd := &cobra.Command{
		Use:   "privatize [FILE] --epsilon E " + spaceUsage,
		Short: "Release sequences or an event log with differential privacy",
		Long: `Learn a Markov chain from noisy counts, and release new sequences drawn from it.
ε covers the presence of one sequence or case, with its id, length and events.

The input is FILE or standard input, gzipped or not: an event log in CSV or XES, or
a sequence on each line with spaces between symbols. The alphabet or chain is
public, so write it from what could occur, never from the secret.

--mode offline and --mode online replace each sequence with one of the same length,
so they publish the number of sequences and their lengths.
"gauntlet dp accuracy" predicts the error before anything is released.`,
		Example: `  gauntlet privatize log.xes.gz --alphabet activities.txt --epsilon 1 -o private.csv --plot chain.svg
  gauntlet privatize routes.txt --chain roads.csv --epsilon 20 --mode offline`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return p.run(cmd.Context(), inputPath(args)) },
	}
	cmd.Flags().Float64Var(&p.epsilon, "epsilon", 0, "the privacy loss ε, above 0: smaller is more private")
	_ = cmd.MarkFlagRequired("epsilon")
	cmd.Flags().BoolVar(&p.keepIDs, "keep-ids", false, "offline or online, publish the case ids and the order of the rows or lines as they are")
	cmd.Flags().StringVar(&p.saveChain, "save-chain", "", "also write the private chain of a synthetic release to `FILE`, as CSV")
	p.plot.register(cmd, "the private chain of a synthetic release")
	p.words.register(a, cmd, syntheticMode)
	p.release.register(a, cmd)
	a.deviceFlags(cmd)
	return cmd
}

func (p *privatizer) run(ctx context.Context, path string) error {
	if err := p.checkOutputs(path); err != nil {
		return err
	}
	if err := p.words.load(); err != nil {
		return err
	}
	if err := cmp.Or(p.checkModeFlags(), p.words.checkEpsilon(p.epsilon)); err != nil {
		return err
	}
	live := p.isLive(path)
	if live && p.words.adjacency == 0 {
		return fault.Inputf("a stream has no length for ε to cover: give --adjacency K to cover K symbols, " +
			"or name a file or use -o, so that the whole input is read first")
	}
	p.words.format.Live = live
	var words []symbolic.Word
	var layout *symbolfile.Layout // It stays nil for a stream.
	err := p.words.readSecret(path, func(in *symbolfile.Input) (err error) {
		if err := p.checkWritable(in); err != nil {
			return err
		}
		if live && (p.keepIDs || !in.IsLog) {
			return p.answer(in)
		}
		if live {
			p.notef("Waiting for the end of the log, to shuffle its cases. --keep-ids answers each row at once.")
		}
		words, layout, err = symbolfile.Read[symbolic.Word](in, p.words.space.Find)
		return err
	})
	switch {
	case err != nil || layout == nil:
		return err
	case p.words.synthetic():
		return p.synthesize(ctx, words, layout)
	}
	return p.replace(ctx, words, layout)
}

func (p *privatizer) checkModeFlags() error {
	if p.words.synthetic() {
		return refuseFlags(p.words.cmd, "to a synthetic release, whose cases are new", "keep-ids")
	}
	return refuseFlags(p.words.cmd, "to --mode "+p.words.mode+", which learns no chain", "save-chain", "plot")
}

func (p *privatizer) checkOutputs(path string) error {
	if symbolfile.Extension(p.release.output) == ".xes" {
		return fault.Inputf("cannot write %s: an event log is released as CSV", p.release.output)
	}
	return cmp.Or(p.plot.check(),
		p.checkOutputFiles([]string{p.release.output, p.saveChain, string(p.plot)}, path, p.words.spacePath()))
}

// checkWritable refuses a state that would read as two on a line, or as a formula.
func (p *privatizer) checkWritable(in *symbolfile.Input) error {
	extension := symbolfile.Extension(p.release.output)
	for _, symbol := range p.words.space.Symbols() {
		if !in.IsLog && symbolfile.IsFormula(symbol) && (extension == ".csv" || extension == ".tsv") {
			return fault.Inputf("a spreadsheet would run the state %.64q in %s: write lines of symbols to a .txt file", symbol, p.release.output)
		}
		if !in.IsLog && strings.ContainsFunc(symbol, unicode.IsSpace) {
			return fault.Inputf("the state %.64q holds a space, so it cannot stand in a line of symbols: "+
				"for an event log, name its columns with --case and --activity", symbol)
		}
	}
	return nil
}

// publish writes released words. Nothing else that it is given may tell of the secret.
func (p *privatizer) publish(words []symbolic.Word, layout *symbolfile.Layout, sequenceEpsilon float64) error {
	report := privatizeReport{
		Mode: p.words.mode, Epsilon: p.epsilon, Adjacency: p.words.adjacency, SequenceEpsilon: sequenceEpsilon,
		Randomness: p.release.randomness(), Sequences: len(words),
	}
	if p.release.embedded() {
		report.Cases, report.Released = layout.Cases, [][]string{}
	}
	for _, w := range words {
		if report.Symbols += len(w); p.release.embedded() {
			report.Released = append(report.Released, p.words.space.Decode(w))
		}
	}
	return p.release.publish(func(w io.Writer) error {
		return packedIfNamed(p.release.output, w, func(w io.Writer) error { return layout.Write(w, p.words.space.Symbols(), words) })
	}, report)
}

// packedIfNamed gzips what is written to a file whose name ends in .gz.
func packedIfNamed(path string, w io.Writer, write func(io.Writer) error) error {
	if !strings.EqualFold(filepath.Ext(path), ".gz") {
		return write(w)
	}
	packed := gzip.NewWriter(w)
	return errors.Join(write(packed), packed.Close())
}
