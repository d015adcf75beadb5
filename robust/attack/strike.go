package attack

import (
	"context"
	"math"
	"slices"

	"github.com/gauntlet/gauntlet/internal/backend"
	"github.com/gauntlet/gauntlet/internal/passes"
	"github.com/gauntlet/gauntlet/robust/catalog"
)

func strikeEntry() catalog.Entry[Attack] {
	return catalog.Entry[Attack]{
		Name: "strike", Summary: "a point that hides among the honest updates that are skewed away from μ",
		Params: []catalog.Param{{Name: "nu", Summary: "the factor ν, by which to go past their diameter", Default: 1.0, Max: math.Inf(1)}},
		New:    func(v catalog.Values) (Attack, error) { return strike{nu: v.Float("nu")}, nil },
	}
}

type strike struct {
	unperturbed
	nu float64
}

func (a strike) Craft(ctx context.Context, v View) (Result, error) {
	const maxAlpha = 10
	skewed, err := skewedRows(ctx, v)
	if err != nil {
		return Result{}, err
	}
	stats, size := skewed.Stats(passes.Want{Std: true}), float64(skewed.Len())
	// The factor makes the deviation the biased one.
	side := passes.Axpby(1, stats.Mean, -1, v.matrix().Mean()).Sign(math.Sqrt((size - 1) / size))
	direction := skewed.Space().Map(backend.Map{Formula: backend.Mul, Alpha: 1}, side, stats.Std)
	line, err := passes.NewLine(ctx, skewed, stats.Mean, direction)
	if err != nil {
		return Result{}, err
	}
	if line.A == 0 {
		return standStill(line), nil
	}
	alpha, err := withinDiameter(ctx, skewed, line)
	if err != nil {
		return Result{}, err
	}
	gamma := a.nu * min(alpha, maxAlpha)
	result := send(line.At(gamma), gamma)
	result.Capped = alpha > maxAlpha
	return result, nil
}

// skewedRows returns the n-2m honest updates that lie farthest from μ toward the
// median, or as large a share of those in view. It takes at least two, since one
// has no spread.
func skewedRows(ctx context.Context, v View) (*passes.Matrix, error) {
	m, k := v.matrix(), v.Updates.Len()
	median := m.RankMeans(passes.Range{Lo: (k - 1) / 2, Hi: k/2 + 1})[0]
	measures, err := m.Measure(ctx, m.Mean(), passes.Axpby(1, median, -1, m.Mean()))
	if err != nil {
		return nil, err
	}
	honest := max(1, v.Clients-v.Attackers)
	size := min(max(2, k*(honest-v.Attackers)/honest), k)
	rows := passes.Ascending(measures.Dots)[k-size:]
	slices.Sort(rows)
	return m.Select(rows), nil
}
