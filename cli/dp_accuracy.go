package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/gauntlet/gauntlet/cli/internal/symbolfile"
	"github.com/gauntlet/gauntlet/dp/symbolic"
	"github.com/gauntlet/gauntlet/internal/fault"
)

const notForRelease = "NOT FOR RELEASE: computed from the secret input"

// predictor is one run of gauntlet dp accuracy.
type predictor struct {
	*app
	words                         wordFlags
	epsilons                      []float64
	risk                          float64
	distances, byStart            bool
	plot, distancePlot, startPlot plotFlag
}

type prediction struct {
	NotForRelease bool            `json:"not_for_release"`
	Mode          string          `json:"mode"`
	Adjacency     int             `json:"adjacency"`
	Sequences     int             `json:"sequences"`
	Symbols       int             `json:"symbols"`
	Unknown       int             `json:"unknown"`
	Risk          float64         `json:"risk"`
	Trials        int             `json:"trials,omitempty"`
	Rows          []predictionRow `json:"rows"`
	// Counts are decimal strings, since they outgrow JSON's numbers.
	Counts []string   `json:"counts,omitempty"`
	Starts []startRow `json:"starts,omitempty"`
}

type predictionRow struct {
	Epsilon  float64  `json:"epsilon"`
	Median   *float64 `json:"median,omitempty"`
	Mean     float64  `json:"mean"`
	Variance float64  `json:"variance"`
	Low      float64  `json:"low"`
	High     float64  `json:"high"`
	// PublishedBound is nil where there is none, or it overflows.
	PublishedBound *float64  `json:"published_bound"`
	Distances      []float64 `json:"distances,omitempty"`
}

func dpAccuracyCommand(a *app) *cobra.Command {
	p := &predictor{app: a}
	cmd := &cobra.Command{
		Use:   "accuracy [FILE] " + spaceUsage,
		Short: "Predict the error of privatize, for several ε",
		Long: `For a synthetic release, measure on trial releases how far the directly-follows
counts move. For --mode offline and online, compute the exact mean and variance of
the number of changed symbols.

This is for the data's owner: the figures come from the secret input, and must not
be released.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return p.run(cmd.Context(), inputPath(args)) },
	}
	flags := cmd.Flags()
	flags.Float64SliceVar(&p.epsilons, "epsilon", []float64{0.1, 0.2, 0.5, 1, 2, 5, 10, 20}, "`VALUES` of ε, separated by commas")
	flags.Lookup("epsilon").DefValue = "0.1,0.2,0.5,1,2,5,10,20"
	flags.Float64Var(&p.risk, "risk", 0.05, "the most probability with which the error may fall outside its range")
	flags.BoolVar(&p.distances, "distances", false, "for one sequence, also list the outputs at each distance and its probability")
	flags.BoolVar(&p.byStart, "by-start", false, "also list the mean error with each state of the chain as --start")
	p.plot.register(cmd, "error against ε")
	p.distancePlot.registerAs(cmd, "plot-distances", "the figures of --distances")
	p.startPlot.registerAs(cmd, "plot-starts", "the figures of --by-start")
	p.words.register(a, cmd, syntheticMode)
	a.jsonFlag(cmd)
	return cmd
}

func (p *predictor) run(ctx context.Context, path string) error {
	p.distances, p.byStart = p.distances || p.distancePlot != "", p.byStart || p.startPlot != ""
	slices.Sort(p.epsilons)
	if err := p.load(path); err != nil {
		return err
	}
	result, err := p.predict(ctx, path)
	if err != nil {
		return err
	}
	err = cmp.Or(p.plot.save(result.errorChart()), p.distancePlot.save(result.distanceChart()), p.startPlot.save(result.startChart()))
	switch {
	case err != nil:
		return err
	case p.json:
		return p.printJSON(result)
	}
	return p.printTables(result)
}

// load checks the flags and reads the space.
func (p *predictor) load(path string) error {
	if !(0 < p.risk && p.risk < 1) {
		return fault.Inputf("risk is %g, but must be above 0 and below 1", p.risk)
	}
	plots := []string{string(p.plot), string(p.distancePlot), string(p.startPlot)}
	err := cmp.Or(p.plot.check(), p.distancePlot.check(), p.startPlot.check(), p.checkOutputFiles(plots, path, p.words.spacePath()))
	if err == nil {
		err = p.words.load()
	}
	for i := 0; i < len(p.epsilons) && err == nil; i++ {
		err = p.words.checkEpsilon(p.epsilons[i])
	}
	switch {
	case err != nil:
		return err
	case p.words.synthetic() && p.risk < leastRisk:
		return fault.Inputf("risk is %g, but must be at least %g for trial releases to measure it", p.risk, leastRisk)
	case p.words.synthetic():
		return refuseFlags(p.words.cmd, "to a synthetic release: add --mode offline or online", "distances", "plot-distances", "by-start", "plot-starts")
	case p.byStart && p.words.alphabet != "":
		return fault.Inputf("the error by start needs a chain: with --alphabet, any symbol may come first")
	}
	return nil
}

func (p *predictor) predict(ctx context.Context, path string) (*prediction, error) {
	var words []symbolic.Word
	err := p.words.readSecret(path, func(in *symbolfile.Input) (err error) {
		if words, _, err = symbolfile.Read[symbolic.Word](in, p.words.space.Find); err == nil && len(words) == 0 {
			return fault.Inputf("there are no sequences")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	result := &prediction{NotForRelease: true, Mode: p.words.mode, Adjacency: p.words.adjacency, Sequences: len(words), Risk: p.risk}
	for _, w := range words {
		result.Symbols, result.Unknown = result.Symbols+len(w), result.Unknown+w.Unknowns()
	}
	if p.words.synthetic() {
		return result, p.simulate(ctx, words, result)
	}
	return result, p.compute(ctx, words, result)
}

func (p *prediction) rangeName() string { return fmt.Sprintf("%.10g%% range", 100*(1-p.Risk)) }

func (p *predictor) printTables(result *prediction) error {
	text := notForRelease + ".\n"
	if result.Unknown > 0 {
		text += fmt.Sprintf("%d of the %d symbols are not in %s.\n", result.Unknown, result.Symbols, p.words.spacePath())
	}
	if p.words.synthetic() {
		text += result.syntheticTable()
	} else {
		text += result.exactTable(p.words.covers())
	}
	table := tabwriter.NewWriter(p.Stdout, 0, 0, 3, ' ', 0)
	_, _ = io.WriteString(table, text)
	return table.Flush()
}
