package attack

import (
	"context"

	"github.com/gauntlet/gauntlet/internal/passes"
	"github.com/gauntlet/gauntlet/robust"
	"github.com/gauntlet/gauntlet/robust/catalog"
)

func ropEntry() catalog.Entry[Attack] {
	return catalog.Entry[Attack]{
		Name: "rop", Summary: "relocated orthogonal perturbation: the last aggregate, plus a step at a right angle to it",
		Params: []catalog.Param{
			{Name: "z", Summary: "the length of the step; by default it is the z of lie"},
			{Name: "lambda", Summary: "the last aggregate's share in the reference, beside μ", Default: 0.9, Max: 1},
			{Name: "rho", Summary: "the last aggregate's share in the starting point, beside μ", Default: 1.0, Max: 1},
			{Name: "angle", Summary: "the degrees from the reference to the step", Default: 270.0, Max: 360},
		},
		New: func(v catalog.Values) (Attack, error) {
			return &rop{memory: newMemory(), z: givenZ(v, "z"), lambda: v.Float("lambda"), rho: v.Float("rho"), angle: v.Float("angle")}, nil
		},
	}
}

// givenZ returns a parameter, or the z of lie if it was left out.
func givenZ(v catalog.Values, name string) func(n, m int) float64 {
	if v.Has(name) {
		return func(int, int) float64 { return v.Float(name) }
	}
	return supportersZ
}

// rop stays close to the last aggregate, which is where a rule with momentum
// centers its clipping.
type rop struct {
	unperturbed
	memory
	z                  func(n, m int) float64
	lambda, rho, angle float64
}

func (*rop) plan(Perturbation, robust.Rule) passes.Plan { return passes.Plan{} }

func (a *rop) Craft(ctx context.Context, v View) (Result, error) {
	space, mean := v.matrix().Space(), v.matrix().Mean()
	reference, origin := mean, mean.Scale(1-a.rho)
	if last := a.recall("aggregate", space); last != nil {
		reference, origin = passes.Axpby(a.lambda, last, 1-a.lambda, mean), passes.Axpby(a.rho, last, 1-a.rho, mean)
	}
	p, err := newPlane(ctx, reference, space.Fill(1))
	if err != nil {
		return Result{}, err
	}
	z := a.z(v.Clients, v.Attackers)
	return send(passes.Axpby(1, origin, 1, p.at(z, a.angle)), z), nil
}

func (a *rop) Watch(ctx context.Context, b Broadcast) error {
	return a.keep(ctx, "aggregate", (*passes.Vector)(b.Aggregate))
}
