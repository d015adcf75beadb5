package symbolic

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/combin"

	"github.com/gauntlet/gauntlet/internal/fault"
)

// Limits on the analyses that are quadratic or worse in a word's length.
const (
	maxSteps = 2e10 // Operations on machine words.
	maxBytes = 1 << 30
)

func checkEffort(job string, steps, bytes float64) error {
	if steps <= maxSteps && bytes <= maxBytes {
		return nil
	}
	return fault.Inputf("%s would take about %.0e steps and %.0e bytes, past the limit of %.0e steps and 1 GiB: use a shorter word or a smaller chain",
		job, steps, bytes, maxSteps)
}

// Distances returns, for each l from 0 to len(x), the probability that the
// release differs from x in exactly l positions. It must not be released.
func (m *Mechanism) Distances(ctx context.Context, x Word) ([]float64, error) {
	if err := m.Check(x); err != nil {
		return nil, err
	}
	m = m.forLength(len(x))
	if m.space.free {
		return append(make([]float64, x.Unknowns()), m.binomialDistances(len(x)-x.Unknowns())...), nil
	}
	n, states := float64(len(x)), len(m.space.next)
	if err := checkEffort("the distribution of the distance", n*n*m.space.edges()/2, 16*n*float64(states)); err != nil {
		return nil, err
	}
	// Each state has the distribution of the error still to come.
	width := len(x) + 1
	rows := [2][]float64{make([]float64, states*width), make([]float64, states*width)}
	of := func(t int, state int32) []float64 { return rows[t%2][int(state)*width:][:width-t] }
	for state := range int32(states) {
		of(len(x), state)[0] = 1
	}
	_, err := m.sweep(ctx, x, func(t int, state int32, chances []float64) {
		now := of(t, state)
		clear(now)
		for i, j := range m.space.next[state] {
			later := of(t+1, j)
			floats.AddScaled(now[mismatch(j, x[t]):][:len(later)], chances[i], later)
		}
	})
	return of(0, m.space.start()), err
}

func (m *Mechanism) binomialDistances(n int) []float64 {
	others := float64(len(m.space.symbols) - 1)
	logNone := -float64(n) * math.Log1p(others*m.weight)
	law := []float64{math.Exp(logNone)}
	for l := 1.0; l <= float64(n); l++ {
		law = append(law, math.Exp(logNone+combin.LogGeneralizedBinomial(float64(n), l)+l*(math.Log(others)-m.penalty)))
	}
	return law
}
