// Package audit searches for the attack that does a defense the most harm, and
// compares the defense with strong built-in ones. docs/audit.md describes it.
package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gauntlet/gauntlet/experiment"
	"github.com/gauntlet/gauntlet/experiment/internal/batch"
	"github.com/gauntlet/gauntlet/experiment/internal/manifest"
	"github.com/gauntlet/gauntlet/experiment/sweep"
	"github.com/gauntlet/gauntlet/fl"
	"github.com/gauntlet/gauntlet/internal/setting"
	"github.com/gauntlet/gauntlet/robust"
	"github.com/gauntlet/gauntlet/robust/attack"
)

// Suite is the version of the search. It goes up with every change to the attacks
// that an audit tries, or to how it chooses among them.
const Suite = 1

const (
	defaultSeeds = 3
	maxBudget    = 1_000_000
)

var plainMean = fl.Defense{Rule: "mean"}

// Options is what an audit needs besides the configuration.
type Options struct {
	sweep.Options
	// Seeds confirm what the search finds. The default is three, from the
	// configuration's on. The search itself uses others.
	Seeds []uint64
	// Against lists the defenses to compare with, each as RULE or PRE+RULE, with any
	// parameters as in "clip:norm=3+krum". If nil, it is a few strong ones. "all"
	// stands for every built-in rule that can run, except smea.
	Against []string
	// Budget is what the search of one defense may spend, in whole trainings. At 0
	// it follows from the size of a round.
	Budget int
}

// Report is the result of an audit.
type Report struct {
	Suite  int      `json:"suite"`
	Seeds  []uint64 `json:"seeds"`
	Budget int      `json:"budget"`

	Defense Defense `json:"defense"`
	// Honest is what the plain mean of the honest clients alone reaches, which is
	// as if the server knew who attacks. It is nil where that cannot be run.
	Honest *Score `json:"honest_mean"`
	// Best is the other defense with the highest worst case, or nil if there is none.
	Best *Defense `json:"best_built_in"`
	// Compared counts the other defenses.
	Compared int `json:"compared"`
	// LeftOut names the attacks that the configuration rules out.
	LeftOut []string `json:"left_out,omitempty"`
}

// Defense is how one defense did.
type Defense struct {
	Name string `json:"name"`
	// Baseline is without an attack.
	Baseline Score `json:"baseline"`
	// Worst is the first of Attacks. A stronger attack may exist, so it is an upper
	// bound on the accuracy that the defense keeps.
	Worst Score `json:"worst"`
	// Blind is the worst of the attacks that never run the rule, if there are any.
	Blind *Score `json:"worst_blind"`
	// Attacks were confirmed, and are in the order of their final accuracy.
	Attacks []Score `json:"attacks"`
	// Screened has the other named attacks, as they did on the search's seeds.
	Screened []Score `json:"screened"`
	// Tried counts all attacks that were trained.
	Tried int `json:"tried"`
}

// Score holds means over the seeds. A run that fails counts as 0.
type Score struct {
	// Attack is a short label, and Description says what it does.
	Attack      string `json:"attack"`
	Description string `json:"description,omitempty"`
	// Rounds is the length of each run.
	Rounds        int     `json:"rounds"`
	BestAccuracy  float64 `json:"best_accuracy"`
	FinalAccuracy float64 `json:"final_accuracy"`
	// Spread is the standard deviation of the final accuracy, and 0 for one seed.
	Spread float64 `json:"spread"`
	// BackdoorAccuracy is nil without a backdoor.
	BackdoorAccuracy *float64 `json:"backdoor_accuracy,omitempty"`
	// Diverged and Error tell of any one seed.
	Diverged bool   `json:"diverged"`
	Error    string `json:"error,omitempty"`
	// Runs names each seed's folder. The search's runs have none.
	Runs []string `json:"runs"`
	// Config is the text of a file that replays the first seed's run.
	Config string `json:"config,omitempty"`

	defense fl.Defense
	attack  fl.Attack
}

type audit struct {
	batch   *batch.Batch
	options experiment.Options
	base    experiment.Config
	seeds   []uint64
	budget  int
	// named and points are where each search starts.
	named, points []candidate
	leftOut       []string
}

// Run audits the configuration's defense. It keeps the attackers' number and any
// knowledge that is given, and replaces the rest of the attack.
func Run(ctx context.Context, c experiment.Config, o Options) (Report, error) {
	a, err := newAudit(c, o)
	if err != nil {
		return Report{}, err
	}
	subject := a.newSearch(c.Defense)
	if err := a.listAttacks(ctx); err != nil {
		return Report{}, err
	}
	baseline, err := a.check(ctx, subject.confirmations(a.none())...)
	if err != nil {
		return Report{}, err
	}
	rivals, err := a.listRivals(subject.name, o.Against)
	if err != nil {
		return Report{}, err
	}
	// The folder is checked before any work is done.
	if _, err := a.batch.Schedule(baseline); err != nil {
		return Report{}, err
	}
	if err := a.batch.WriteIndex(a.index([]row{{subject.name, a.none().label, baseline}})); err != nil {
		return Report{}, err
	}
	if err := a.prepare(ctx, baseline[0].Config); err != nil {
		return Report{}, err
	}
	return a.run(ctx, subject, rivals)
}

func (a *audit) run(ctx context.Context, subject *search, rivals []*search) (r Report, err error) {
	r = Report{Suite: Suite, Seeds: a.seeds, Budget: a.budget, LeftOut: a.leftOut}
	if _, err := subject.explore(ctx); err != nil {
		return Report{}, err
	}
	if err := subject.conclude(ctx); err != nil {
		return Report{}, err
	}
	if r.Honest, err = a.honestMean(ctx); err != nil {
		return Report{}, err
	}
	best, compared, err := a.findBest(ctx, subject, rivals)
	if err != nil {
		return Report{}, err
	}
	var rivalRows []row
	if r.Compared = compared; best != nil {
		// Each of the two meets what broke the other.
		if err := subject.confirm(ctx, subject.admit(best.worst().candidate)); err != nil {
			return Report{}, err
		}
		r.Best, rivalRows = new(best.result()), best.rows()
	}
	r.Defense = subject.result()
	return r, a.batch.WriteIndex(a.index(append(subject.rows(), rivalRows...)))
}

func newAudit(c experiment.Config, o Options) (*audit, error) {
	o.Registry.Rules, o.Registry.Attacks = cmp.Or(o.Registry.Rules, robust.Rules()), cmp.Or(o.Registry.Attacks, attack.Attacks())
	a := &audit{
		batch: batch.New(batch.Options(o.Options)), options: batch.Options(o.Options).OfRun(), base: c,
		seeds: slices.Compact(slices.Sorted(slices.Values(o.Seeds))), budget: o.Budget,
	}
	for i := range uint64(defaultSeeds) {
		if len(o.Seeds) == 0 {
			a.seeds = append(a.seeds, c.Seed+i)
		}
	}
	return a, cmp.Or(
		setting.Require(c.Attack.Clients > 0, "attack.clients", c.Attack.Clients, "at least 1 for an audit"),
		setting.Between("budget", o.Budget, 0, maxBudget),
	)
}

// prepare settles what needs a little training: the budget, how many columns the
// named attacks read, and which attacks are the same.
func (a *audit) prepare(ctx context.Context, subject experiment.Config) error {
	results, err := a.train(ctx, a.newSearch(plainMean).trial(a.none(), 1, 0))
	if err != nil {
		return err
	} else if results[0].Err != nil {
		return results[0].Err
	}
	parameters := results[0].Summary.Parameters
	a.budget = cmp.Or(a.budget, defaultBudget(subject, parameters))
	if parameters > largeModel {
		a.sampleColumns()
	}
	return a.dropDuplicates(ctx)
}

// row is one defense under one attack, with a run for each seed.
type row struct {
	defense, attack string
	runs            []*batch.Run
}

func (a *audit) index(rows []row) manifest.Index {
	defenses := manifest.Axis{Name: "defense", Keys: []string{"defense.params", "defense.pre", "defense.rule"}}
	attacks := manifest.Axis{Name: "attack", Keys: []string{"attack.knowledge", "attack.name", "attack.params", "attack.perturbation"}}
	seeds := manifest.Axis{Name: "seed", Keys: []string{"seed"}}
	var cells []manifest.Cell
	for _, row := range rows {
		for i, r := range row.runs {
			labels := []string{row.defense, row.attack, fmt.Sprint(a.seeds[i])}
			for j, axis := range []*manifest.Axis{&defenses, &attacks, &seeds} {
				if !slices.Contains(axis.Labels, labels[j]) {
					axis.Labels = append(axis.Labels, labels[j])
				}
			}
			cells = append(cells, r.Cell(labels...))
		}
	}
	return manifest.Index{Axes: []manifest.Axis{defenses, attacks, seeds}, Cells: cells}
}
