package cli

import (
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/gauntlet/gauntlet/dp/symbolic"
	"github.com/gauntlet/gauntlet/internal/fault"
)

// lossRounding is how far rounding may lift an audited loss above ε, relative
// to the larger of ε and 1.
const lossRounding = 1e-12

type lossReport struct {
	Epsilon  float64  `json:"epsilon"`
	Loss     float64  `json:"loss"`
	Input    []string `json:"input"`
	Neighbor []string `json:"neighbor"`
	Output   []string `json:"output"`
}

func dpAuditCommand(a *app) *cobra.Command {
	var (
		words   wordFlags
		epsilon float64
		options symbolic.AuditOptions
	)
	cmd := &cobra.Command{
		Use:   "audit --epsilon E --length N --mode offline|online " + spaceUsage,
		Short: "Compute the exact worst-case privacy loss on a small chain",
		Long: `Try every pair of adjacent inputs with every output, and print the largest log
ratio of their probabilities. The exit status is 1 if it exceeds ε.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := words.load(); err != nil {
				return err
			}
			if words.synthetic() {
				return fault.Inputf("the audit needs --mode offline or online: the outputs of a synthetic release cannot be listed")
			}
			m, err := words.mechanism(words.space, epsilon, nil)
			if err != nil {
				return err
			}
			options.Adjacency = words.adjacency
			worst, err := symbolic.Audit(cmd.Context(), words.space, m.Law, options)
			if err != nil {
				return err
			}
			spell := words.space.Decode
			return a.printLoss(lossReport{epsilon, worst.Loss, spell(worst.Input), spell(worst.Neighbor), spell(worst.Output)})
		},
	}
	cmd.Flags().Float64Var(&epsilon, "epsilon", 0, "the privacy loss ε that the mechanism claims")
	cmd.Flags().IntVar(&options.Length, "length", 0, "the number of symbols in each input")
	cmd.Flags().BoolVar(&options.PathsOnly, "paths-only", false, "leave out the inputs that are not paths of the chain")
	_ = cmd.MarkFlagRequired("epsilon")
	_ = cmd.MarkFlagRequired("length")
	words.register(a, cmd, "")
	_ = cmd.MarkFlagRequired("mode")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) printLoss(r lossReport) (err error) {
	text := fmt.Sprintf("Worst-case loss: %.6g, which is %.1f%% of ε = %g\n", r.Loss, 100*r.Loss/r.Epsilon, r.Epsilon)
	if r.Loss > 0 {
		ratio := fmt.Sprintf("%.6g", math.Exp(r.Loss))
		if math.IsInf(math.Exp(r.Loss), 1) {
			ratio = fmt.Sprintf("exp(%.6g)", r.Loss)
		}
		text += fmt.Sprintf("The output %q is %s times as likely\n  from the input %q\n  as from %q.\n", r.Output, ratio, r.Input, r.Neighbor)
	}
	if a.json {
		err = a.printJSON(r)
	} else {
		_, err = fmt.Fprint(a.Stdout, text)
	}
	if r.Loss > r.Epsilon+lossRounding*max(1, r.Epsilon) {
		return fmt.Errorf("the loss %g exceeds ε = %g", r.Loss, r.Epsilon)
	}
	return err
}
