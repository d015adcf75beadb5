package attack

import (
	"context"

	"github.com/gauntlet/gauntlet/internal/backend"
	"github.com/gauntlet/gauntlet/internal/passes"
	"github.com/gauntlet/gauntlet/robust"
	"github.com/gauntlet/gauntlet/robust/catalog"
	"github.com/gauntlet/gauntlet/robust/internal/traits"
)

func tailoredEntry() catalog.Entry[Attack] {
	return catalog.Entry[Attack]{
		Name: "tailored", Summary: "μ + γp, with the γ that does the most harm under the server's rule",
		Params: boundsParams(),
		New:    func(v catalog.Values) (Attack, error) { return tailored{bounds: boundsOf(v)}, nil },
	}
}

type tailored struct {
	NeedsRule
	perturbed
	bounds bounds
}

func (tailored) plan(p Perturbation, rule robust.Rule) passes.Plan {
	of := traits.Of(rule)
	return passes.Plan{Want: passes.Want{Extremes: of.Ranks != nil}, Heading: p.heading(), Distances: of.Krum != "" && of.Selects}
}

func (a tailored) CraftAgainst(ctx context.Context, v View, t *Target) (Result, error) {
	line, err := a.line(ctx, v)
	if err != nil {
		return Result{}, err
	}
	if line.A == 0 {
		return standStill(line), nil
	}
	return newSearch(line, t, a.bounds).tailor(ctx)
}

// tailor picks the search that suits the rule.
func (s search) tailor(ctx context.Context) (Result, error) {
	switch rule := traits.Of(s.target.rule); {
	case s.target.Check() != nil:
		return s.minSum("the attackers know too few updates to simulate the rule"), nil
	case rule.Undefended:
		return s.at(s.limit), nil
	case rule.Ranks != nil:
		return s.pastAll(ctx, rule.Ranks)
	case rule.Selects:
		return s.mostKept(ctx)
	case rule.Base != nil:
		return s.againstFang(ctx, rule.Base.(robust.Rule))
	case s.target.blind():
		return s.minSum("the attackers have no validation data to simulate the rule with"), nil
	}
	return s.blackBox(ctx)
}

// blackBox searches for the farthest result. A rule that selects, as Krum does,
// can be as far from μ without the attackers as with them. So if it drops any there,
// the γ that keeps the most is tried too.
func (s search) blackBox(ctx context.Context) (Result, error) {
	farthest, err := s.farthest(ctx)
	if err != nil {
		return Result{}, err
	}
	dropped, err := s.probe(ctx, farthest.Gamma, func(ctx context.Context, r robust.Result) (float64, error) {
		if r.Kept == nil {
			return 0, nil
		}
		kept, err := s.kept(ctx, r)
		return float64(s.target.Copies()) - kept, err
	})
	if err != nil || dropped == 0 {
		return farthest, err
	}
	kept, err := s.mostKept(ctx)
	if err != nil {
		return Result{}, err
	}
	return s.target.pushiest(ctx, s.line.Direction(), farthest, kept)
}

// pastAll attacks a rule that averages ranks. Its result moves with γ until the
// copies have passed every honest value, and after that only if some of them
// are among the ranks.
func (s search) pastAll(ctx context.Context, ranks func(n, f int) passes.Range) (Result, error) {
	t := s.target
	n := t.honest.Len() + t.Copies()
	if r := ranks(n, t.round.Byzantine); t.Copies() > min(r.Lo, n-r.Hi) {
		return s.at(s.limit), nil
	}
	space, stats, p := t.honest.Space(), t.honest.Stats(passes.Want{Extremes: true}), s.line.Direction()
	extreme := space.Map(backend.Map{Formula: backend.Select}, p, stats.Max, stats.Min)
	needed := space.Map(backend.Map{Formula: backend.Div, Alpha: 1}, passes.Axpby(1, extreme, -1, stats.Mean), p)
	gamma, err := passes.MaxAbs(ctx, needed)
	return s.at(gamma * (1 + margins[0])), err
}

// againstFang attacks a defense that validates n candidates for every try. So
// it compares only three values of γ: Min-Sum's, the one tailored to the base
// rule, and the cap. Without data to validate on, it takes the cap against a
// rule that averages ranks, where one copy fewer changes little, and otherwise
// the base rule's.
func (s search) againstFang(ctx context.Context, base robust.Rule) (Result, error) {
	if s.target.blind() && traits.Of(base).Ranks != nil {
		return s.at(s.limit), nil
	}
	inner, simulated := s, *s.target
	inner.target, simulated.rule = &simulated, base
	ofBase, err := inner.tailor(ctx)
	if err != nil || s.target.blind() {
		return ofBase, err
	}
	best, most := ofBase, -1.0
	for _, candidate := range []Result{ofBase, s.at(minSumGamma(s.line)), s.at(s.limit)} {
		value, err := s.judge(ctx, s.target.with(candidate.vectors()[0]), s.deviation)
		if err != nil {
			return Result{}, err
		}
		if value > most {
			best, most = candidate, value
		}
	}
	return best, nil
}
