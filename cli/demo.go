package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gauntlet/gauntlet/experiment"
	"github.com/gauntlet/gauntlet/experiment/sweep"
	"github.com/gauntlet/gauntlet/internal/fault"
	"github.com/gauntlet/gauntlet/robust"
	"github.com/gauntlet/gauntlet/robust/attack"
)

func init() { commands = append(commands, demoCommand) }

// demoTable is the demo's result. Cells are in the order of the rules, and
// within each in that of the attacks.
type demoTable struct {
	Rules   []string             `json:"rules"`
	Attacks []string             `json:"attacks"`
	Cells   []experiment.Summary `json:"cells"`
	Device  string               `json:"device"`
	Seconds float64              `json:"seconds"`
}

func demoCommand(a *app) *cobra.Command {
	var (
		source  = experiment.Source{Preset: "demo"}
		table   demoTable
		options func() sweep.Options
	)
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See what a few attacks do to a few defenses, on built-in data",
		Long:  "Sweep the preset \"demo\" over defenses and attacks, and print the accuracies.\nWithout --out it writes no files.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			source := a.seeded(cmd, source)
			config, err := experiment.Load(source)
			if err != nil {
				return err
			}
			if config.Defense.Rule != "mean" || config.Attack.Name != "none" {
				return fault.Inputf("choose the table's defenses with --rules and its attacks with --attacks")
			}
			if err := a.fillDemo(cmd.Context(), source, options(), &table); err != nil {
				return err
			}
			return a.print(table, table.text(config))
		},
	}
	options = a.sweepFlags(cmd, &source)
	rules := []string{"mean", "median", "trimmed-mean", "krum", "multi-krum", "dnc"}
	attacks := []string{"none", "lie", "min-max", "tailored"}
	cmd.Flags().StringSliceVar(&table.Rules, "rules", append(rules, added(a.Registry.Rules.Names(), robust.Rules().Names())...), "the table's rows")
	cmd.Flags().StringSliceVar(&table.Attacks, "attacks", append(attacks, added(a.Registry.Attacks.Names(), attack.Attacks().Names())...), "the table's columns")
	return cmd
}

// added returns the names that a program registered itself.
func added(names, builtIn []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(builtIn, name) })
}

func (a *app) fillDemo(ctx context.Context, source experiment.Source, o sweep.Options, t *demoTable) error {
	if len(t.Rules)*len(t.Attacks) == 0 {
		return fault.Inputf("the table needs at least one rule and one attack")
	}
	t.Rules, t.Attacks = distinct(t.Rules), distinct(t.Attacks)
	start := time.Now()
	s, err := sweep.Load(ctx, source, o, sweep.Axis{Key: "defense.rule", Values: t.Rules}, sweep.Axis{Key: "attack.name", Values: t.Attacks})
	if err != nil {
		return err
	}
	table, err := s.Run(ctx)
	if err == nil {
		err = incomplete(table)
	}
	if err != nil {
		return err
	}
	for _, cell := range table.Cells {
		t.Cells = append(t.Cells, *cell.Summary)
	}
	t.Device, t.Seconds = t.Cells[0].Device, time.Since(start).Seconds()
	return nil
}

func distinct(names []string) (kept []string) {
	for _, name := range names {
		if !slices.Contains(kept, name) {
			kept = append(kept, name)
		}
	}
	return kept
}

func (t demoTable) text(c experiment.Config) string {
	var b strings.Builder
	b.WriteString(accuracyHeading(c))
	rows := [][]string{slices.Concat([]string{"defense \\ attack"}, t.Attacks, []string{"lowest"})}
	for cells := range slices.Chunk(t.Cells, len(t.Attacks)) {
		row, lowest := []string{cells[0].Rule}, 1.0
		for _, cell := range cells {
			text := percentText(cell.FinalAccuracy)
			if cell.Diverged {
				text = "diverged"
			}
			row, lowest = append(row, text), min(lowest, cell.FinalAccuracy)
		}
		rows = append(rows, append(row, percentText(lowest)))
	}
	b.WriteString(alignColumns(rows, 1, len("diverged")))
	fmt.Fprintf(&b, "\n%d models trained in %.1f s on %s.\n", len(t.Cells), t.Seconds, t.Device)
	b.WriteString("These few attacks are not the worst case. To search for a rule's:\n  gauntlet audit --rule dnc\n")
	return b.String()
}

func accuracyHeading(c experiment.Config) string {
	return fmt.Sprintf("Test accuracy in %% on %s after %d rounds, with %d of %d clients attacking\n\n",
		c.Data.Name, c.Rounds, c.Attack.Clients, c.Clients.Count)
}
