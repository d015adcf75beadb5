package fl

import (
	"math"
	"slices"
	"strings"

	"github.com/gauntlet/gauntlet/internal/backend"
	"github.com/gauntlet/gauntlet/internal/passes"
)

// BatchNorm's running statistics travel in the columns after the parameters.
// Rules and the optimizer never see them, and only a planter makes up its own.

// statistics returns those of the round's clients.
func (r *round) statistics() backend.Matrix {
	return r.t.updates.SliceRows(0, len(r.ids)).SliceCols(r.t.model.Size(), r.t.model.Len())
}

// borrowStatistics gives attackers who did not train the honest clients' mean.
func (r *round) borrowStatistics() {
	x := r.statistics()
	if x.Cols == 0 {
		return
	}
	r.t.backend.ColumnStats(backend.ColumnStats{Mean: x.Row(r.k), X: x.SliceRows(0, r.k).All()})
	others := x.SliceRows(r.k+1, x.Rows).All()
	copyRows(r.t.backend, others, backend.Selection{Matrix: x, Index: slices.Repeat([]int{r.k}, others.Len())})
}

// clipStatistics brings each client's statistics to within the bound of the global
// ones. Those that are not finite become the global ones.
func (r *round) clipStatistics() error {
	t, privacy := r.t, r.t.settings.Defense.Privacy
	if t.model.Len() == t.model.Size() || len(r.ids) == 0 || privacy.Bound == 0 || privacy.Statistics == frozen || privacy.Statistics == unprotected {
		return nil
	}
	x, current := r.statistics(), t.global.weights.Slice(t.model.Size(), t.model.Len())
	squares := make([]float64, x.Rows)
	if err := t.backend.RowStats(backend.RowStats{Squares: squares, X: x.All(), Center: current}); err != nil {
		return err
	}
	for i, square := range squares {
		if !passes.Finite(square) {
			copyVector(t.backend, x.Row(i), current)
		} else if share := privacy.Bound / math.Sqrt(square); share < 1 {
			t.backend.Map(backend.Map{Dst: x.Row(i), Formula: backend.Axpby, Alpha: share, A: x.Row(i), Beta: 1 - share, B: current})
		}
	}
	return nil
}

// mergeStatistics moves the global statistics toward the clients', and never
// past them, so a variance stays at or above 0. Kept is the rule's selection.
func (r *round) mergeStatistics(kept []int) error {
	t, d := r.t, r.t.settings.Defense
	switch {
	case t.model.Len() == t.model.Size() || len(r.ids) == 0 || d.Privacy.Statistics == frozen:
		return nil
	case !d.sums():
		if err := r.screenStatistics(kept); err != nil {
			return err
		}
	case kept == nil:
		r.averageStatistics(passes.Count(len(r.ids)))
	case len(kept) == 0:
		return nil
	case !d.Secure.Enabled: // A secure sum has left their mean in place.
		r.averageStatistics(kept)
	}
	step, current := 1.0, t.global.weights.Slice(t.model.Size(), t.model.Len())
	if t.settings.averages() {
		step = min(1, t.settings.rateAt(r.Number))
	}
	t.backend.Map(backend.Map{Dst: current, Formula: backend.Axpby, Alpha: 1 - step, A: current, Beta: step, B: t.merged.Row(0)})
	if t.planter != nil && r.AttackersSent > 0 {
		t.floorVariances()
	}
	return nil
}

// floorVariances raises negative variances to 0. An attacker who scales its
// statistics sends such values.
func (t *Training) floorVariances() {
	for _, part := range t.modelTensors() {
		if v := backend.AsRow(part.Stored); strings.HasSuffix(part.Name, ".running_var") {
			t.backend.Activate(backend.Activate{Y: v, X: v, Activation: backend.ReLU})
		}
	}
}

// averageStatistics leaves the mean of some rows in the first row of merged.
func (r *round) averageStatistics(rows []int) {
	weights, total := make([]float64, len(r.ids)), 0.0
	for _, row := range rows {
		total += r.weight(r.ids[row])
	}
	for _, row := range rows {
		weights[row] = r.weight(r.ids[row]) / total
	}
	r.t.backend.Combine(backend.Combine{Dst: r.t.merged.SliceRows(0, 1), X: r.statistics().All(), Weights: weights})
}

// screenStatistics is the mean of the kept rows, or the median of all if the rule
// selects none. A rule may keep a client whose statistics alone are false, so that
// mean is held inside each column's range without its f lowest and f highest.
func (r *round) screenStatistics(kept []int) error {
	b, x, n := r.t.backend, r.statistics().All(), len(r.ids)
	squares := make([]float64, n)
	if err := b.RowStats(backend.RowStats{Squares: squares, X: x}); err != nil {
		return err
	}
	kept = slices.DeleteFunc(slices.Clone(kept), func(row int) bool { return !passes.Finite(squares[row]) })
	result, lowest, highest := r.t.merged.Row(0), r.t.merged.Row(1), r.t.merged.Row(2)
	if len(kept) == 0 {
		b.RankMeans(backend.RankMeans{X: x, Ranges: []backend.RankRange{{Dst: result, Lo: (n - 1) / 2, Hi: n/2 + 1}}})
		return nil
	}
	r.averageStatistics(kept)
	f := min(r.Byzantine, (n-1)/2)
	b.RankMeans(backend.RankMeans{X: x, Ranges: []backend.RankRange{{Dst: lowest, Lo: f, Hi: f + 1}, {Dst: highest, Lo: n - f - 1, Hi: n - f}}})
	b.Map(backend.Map{Dst: result, Formula: backend.Clamp, A: result, B: lowest, C: highest})
	return nil
}
