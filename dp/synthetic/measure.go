package synthetic

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/gauntlet/gauntlet/dp/internal/check"
	"github.com/gauntlet/gauntlet/dp/internal/secure"
	"github.com/gauntlet/gauntlet/dp/symbolic"
	"github.com/gauntlet/gauntlet/internal/fault"
)

const (
	// one is an ε of 1, in the integers that the budget is kept in.
	one = 1 << 24
	// Under minEpsilon, noise alone would make a huge log. An ε over maxEpsilon is
	// lowered to it, which is only more private.
	minEpsilon, maxEpsilon = 0.001, 1e6
	// unit is what one step of a short case adds to its cell.
	unit = 256
	// maxBound is the largest bound on a case's steps that can be chosen.
	maxBound = 1 << 16
)

// budget divides ε among all the questions that are put to the secret.
type budget struct{ cases, strays, threshold, lengths, counts uint64 }

func newBudget(epsilon float64) (budget, error) {
	if err := check.Positive("epsilon", epsilon); err != nil {
		return budget{}, err
	}
	if epsilon < minEpsilon {
		return budget{}, fault.Inputf("epsilon is %g, but must be at least %g for a synthetic release", epsilon, minEpsilon)
	}
	part := uint64(min(epsilon, maxEpsilon)*one) / 40
	return budget{cases: 2 * part, strays: part, threshold: 2 * part, lengths: 2 * part, counts: 33 * part}, nil
}

// measurement is all that is learned from the secret. Every field is private.
type measurement struct {
	cases, strays int64
	bound         int
	// counts has a noisy count for each cell of the grid.
	counts []int64
}

// measure is the only reader of the secret. It decides nothing with floating point.
func measure(ctx context.Context, g *grid, words []symbolic.Word, b budget, random *rand.Rand) (measurement, error) {
	cases, strays := g.project(words)
	m := measurement{
		cases:  int64(len(cases)) + secure.Laplace(random, b.cases, one),
		strays: strays + secure.Laplace(random, b.strays, one),
	}
	m.bound = chooseBound(cases, b.longCases(g.cells(), m.cases), b, random)
	m.counts = g.count(cases, m.bound)
	below := uint64(sensitivity(m.bound)) * one
	for part := range slices.Chunk(m.counts, 1<<16) {
		if err := ctx.Err(); err != nil {
			return measurement{}, err
		}
		for i := range part {
			part[i] += secure.Laplace(random, b.counts, below)
		}
	}
	return m, nil
}

// longCases is how many cases should exceed the bound. Raising the bound by 1
// restores a step to each of them and adds 1/ε of noise to each cell in use,
// taken to be half of all. Below the median length, a lower bound only scales
// all counts alike. And the number must stand clear of the search's own noise,
// or the search could run far past the longest case.
func (b budget) longCases(cells int, noisyCases int64) int64 {
	balanced := int64(uint64(cells) * one / (2 * b.counts))
	return max(min(balanced, noisyCases/2), int64(4*one/b.threshold))
}

// chooseBound climbs a fixed ladder until about so many cases have more steps.
// It is the sparse vector technique. A new case can only raise each count, by 1
// at most, so the search costs the threshold's ε plus the lengths' ε once.
func chooseBound(cases []symbolic.Word, long int64, b budget, random *rand.Rand) int {
	steps := make([]int, len(cases))
	for i, w := range cases {
		steps[i] = len(w) - 1
	}
	slices.Sort(steps)
	threshold := long + secure.Laplace(random, b.threshold, one)
	for bound := 1; bound < maxBound; bound += max(1, bound/5) {
		within, _ := slices.BinarySearch(steps, bound+1)
		if int64(len(steps)-within)+secure.Laplace(random, b.lengths, one) <= threshold {
			return bound
		}
	}
	return maxBound
}

// stress is how many times a start or an end is counted. Without it, long cases
// would have theirs drowned in noise that is sized for all their steps.
func stress(bound int) int { return max(1, bound/12) }

// sensitivity is the most that one case adds to all cells together.
func sensitivity(bound int) int { return (bound + 2*stress(bound)) * unit }

// count tallies the cases. One with more steps than the bound is scaled down as
// a whole, so that its end counts as much as its beginning.
func (g *grid) count(cases []symbolic.Word, bound int) []int64 {
	counts := make([]int64, g.cells())
	add := func(from, to int32, weight int64) {
		if cell, allowed := g.cell(from, to); allowed {
			counts[cell] += weight
		}
	}
	for _, w := range cases {
		above, below := int64(bound*unit), int64(max(bound, len(w)-1))
		rimWeight := int64(stress(bound)) * above / below
		add(g.rim(), w[0], rimWeight)
		add(w[len(w)-1], g.rim(), rimWeight)
		for t := int64(1); t < int64(len(w)); t++ {
			// Rounding the running total keeps the sum within the bound.
			add(w[t-1], w[t], t*above/below-(t-1)*above/below)
		}
	}
	return counts
}
