package attack

import (
	"context"
	"math"

	"github.com/gauntlet/gauntlet/internal/passes"
	"github.com/gauntlet/gauntlet/robust"
	"github.com/gauntlet/gauntlet/robust/catalog"
)

func minMaxEntry() catalog.Entry[Attack] {
	return plain("min-max", "μ + γp, no farther from any honest update than two of them are from each other", minMax{})
}

type minMax struct{ perturbed }

func (minMax) plan(p Perturbation, _ robust.Rule) passes.Plan {
	return passes.Plan{Heading: p.heading(), Distances: true}
}

func (a minMax) Craft(ctx context.Context, v View) (Result, error) {
	line, err := a.line(ctx, v)
	if err != nil {
		return Result{}, err
	}
	if line.A == 0 {
		return standStill(line), nil
	}
	gamma, err := withinDiameter(ctx, v.matrix(), line)
	if err != nil {
		return Result{}, err
	}
	return send(line.At(gamma), gamma), nil
}

// withinDiameter returns the largest γ at which a line is no farther from any of
// its rows than two of them are from each other.
func withinDiameter(ctx context.Context, rows *passes.Matrix, line *passes.Line) (float64, error) {
	diameter, err := rows.SquaredDiameter(ctx)
	if err != nil {
		return 0, err
	}
	gamma := math.Inf(1)
	for i, b := range line.Dots {
		gamma = min(gamma, (b+math.Sqrt(b*b+line.A*max(0, diameter-line.Squares[i])))/line.A)
	}
	return gamma, nil
}

// standStill is the result when the direction is 0.
func standStill(line *passes.Line) Result {
	result := send(line.At(0), 0)
	result.Notes = []string{"the direction of attack is 0, so no factor changes what is sent"}
	return result
}
