package symbolic

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A Law is the distribution of a mechanism's output for one input. It returns
// the natural logarithm of an output's probability.
type Law func(output Word) float64

// Law returns the exact distribution that [Mechanism.Privatize] draws from.
func (m *Mechanism) Law(ctx context.Context, input Word) (Law, error) {
	if err := m.Check(input); err != nil {
		return nil, err
	}
	x := slices.Clone(input)
	m = m.forLength(len(x))
	logChance := func(y Word) float64 { return m.logChanceByStep(x, y) }
	if m.looksAhead() {
		logTotal, err := m.sweep(ctx, x, func(int, int32, []float64) {})
		if err != nil {
			return nil, err
		}
		logChance = func(y Word) float64 { return -m.penalty*float64(Distance(x, y)) - logTotal }
	}
	return func(y Word) float64 {
		if len(y) != len(x) || !m.space.Contains(y) {
			return math.Inf(-1)
		}
		return logChance(y)
	}, nil
}

// logChanceByStep is the law of repeated calls to [Mechanism.step].
func (m *Mechanism) logChanceByStep(x, y Word) float64 {
	total, last := 0.0, m.space.start()
	for t, symbol := range y {
		next := m.space.next[last]
		if _, allowed := slices.BinarySearch(next, x[t]); allowed {
			total -= math.Log1p(float64(len(next)-1)*m.weight) + m.penalty*float64(mismatch(symbol, x[t]))
		} else {
			total -= math.Log(float64(len(next)))
		}
		last = symbol
	}
	return total
}

func mismatch(a, b int32) int {
	if a == b {
		return 0
	}
	return 1
}

// sweep describes the output for input x as a Markov chain, from the last
// position to the first. It calls visit with the chances that each successor
// of a state is chosen at position t, for every state that can go on from there;
// at t = 0 the only state is the start. For an offline mechanism it returns
// log Σ_y exp(−penalty·Distance(x, y)).
func (m *Mechanism) sweep(ctx context.Context, x Word, visit func(t int, state int32, chances []float64)) (float64, error) {
	start := m.space.start()
	ahead := make([]float64, start+1) // Log weight of all ways to finish after each state.
	logs, plain, chances := make([]float64, start), make([]float64, start), make([]float64, start)
	logTotal := 0.0
	for t := len(x) - 1; t >= 0; t-- {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		for j := range start {
			logs[j] = ahead[j] - m.penalty*float64(mismatch(j, x[t]))
		}
		top := floats.Max(logs)
		logTotal += top
		for j := range logs {
			logs[j] -= top
			plain[j] = math.Exp(logs[j])
		}
		lo, hi := int32(0), start
		if t == 0 {
			lo, hi = start, start+1
		}
		for state := lo; state < hi; state++ {
			next := m.space.next[state]
			sum := normalize(chances[:len(next)], next, logs, plain)
			if m.mode == Offline {
				ahead[state] = sum
			}
			if !math.IsInf(sum, -1) {
				visit(t, state, chances[:len(next)])
			}
		}
	}
	return logTotal + ahead[start], nil
}

// normalize fills chances in proportion to the weights of next, given both as
// logarithms and plainly, and returns the logarithm of their sum.
func normalize(chances []float64, next []int32, logs, plain []float64) float64 {
	sum, shift := 0.0, 0.0
	for i, j := range next {
		chances[i] = plain[j]
		sum += plain[j]
	}
	if sum < 0x1p-500 { // Too near underflow to trust: rescale for this state alone.
		sum, shift = 0, math.Inf(-1)
		for _, j := range next {
			shift = max(shift, logs[j])
		}
		if math.IsInf(shift, -1) {
			return shift
		}
		for i, j := range next {
			chances[i] = math.Exp(logs[j] - shift)
			sum += chances[i]
		}
	}
	for i := range chances {
		chances[i] /= sum
	}
	return shift + math.Log(sum)
}
