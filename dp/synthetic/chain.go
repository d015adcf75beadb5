package synthetic

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/gauntlet/gauntlet/dp/internal/secure"
	"github.com/gauntlet/gauntlet/dp/symbolic"
)

// Rim stands for the start in [Step.From], and for the end in [Step.To].
const Rim int32 = -1

// Options configures [Learn].
type Options struct {
	// Epsilon is the privacy loss allowed for the presence of one case. It is at
	// least 0.001.
	Epsilon float64
	// Source replaces the cryptographic generator, for experiments. Anyone who
	// can predict it can undo the noise.
	Source rand.Source
}

// Check returns the error that [Learn] would give for the options.
func (o Options) Check() error {
	_, err := newBudget(o.Epsilon)
	return err
}

// Step is an edge of a [Chain].
type Step struct {
	// From and To are indices into the space's symbols, or [Rim].
	From, To int32
	// Probability is the chance of To after From.
	Probability float64
	// Count is about how often the step occurs in a sample.
	Count float64
}

// Chain is a private Markov chain with a start and an end. Use it from one
// goroutine at a time.
type Chain struct {
	// Cases is the noisy number of cases, or 0 if noise has left no steps.
	Cases int
	// Bound is the most steps that a case counted for. Longer ones were scaled down.
	Bound int
	// Strays is the noisy number of cases with a symbol or step outside the space.
	// It is 0 unless it stands well clear of its noise.
	Strays int
	// Noise estimates the share of the counts that is noise, from 0 to 1.
	Noise float64

	steps  []Step
	states int
	random *rand.Rand
}

// Learn estimates a chain from secret words, which may be none. It passes over
// symbols such as [symbolic.Unknown] that are not in the space, and steps that the
// space does not allow. No error depends on the words.
func Learn(ctx context.Context, space *symbolic.Space, words []symbolic.Word, o Options) (*Chain, error) {
	b, err := newBudget(o.Epsilon)
	if err != nil {
		return nil, err
	}
	g, err := newGrid(space)
	if err != nil {
		return nil, err
	}
	random := secure.Rand(o.Source)
	m, err := measure(ctx, g, words, b, random)
	if err != nil {
		return nil, err
	}
	return newChain(g, m, b, random), nil
}

func newChain(g *grid, m measurement, b budget, random *rand.Rand) *Chain {
	c := &Chain{Bound: m.bound, Noise: 1, states: int(g.rim()), random: random}
	if m.strays > int64(8*one/b.strays) { // Noise alone gets here once in 6,000 times.
		c.Strays = int(m.strays)
	}
	flows := g.fit(m, b)
	if len(flows) == 0 || m.cases <= 0 {
		return c
	}
	leaving, total, noise := make([]float64, len(g.next)), 0.0, 0.0
	for _, f := range flows {
		leaving[f.from] += f.count
		total, noise = total+f.count, noise+f.scale
	}
	c.Cases, c.Noise = int(m.cases), min(1, noise/total)
	name := func(state int32) int32 {
		if state == g.rim() {
			return Rim
		}
		return state
	}
	for _, f := range flows {
		c.steps = append(c.steps, Step{name(f.from), name(f.to), f.count / leaving[f.from], f.count * float64(c.Cases) / leaving[g.rim()]})
	}
	slices.SortFunc(c.steps, func(a, b Step) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To)) })
	return c
}

// Steps returns the edges, sorted by From and then To.
func (c *Chain) Steps() []Step { return slices.Clone(c.steps) }

// Sample draws [Chain.Cases] independent cases. One that reaches 16·(Bound + 4)
// symbols is cut there.
func (c *Chain) Sample(ctx context.Context) ([]symbolic.Word, error) {
	// The rows are shifted by one, so that the start's comes first.
	targets, totals := make([][]int32, c.states+1), make([][]float64, c.states+1)
	for _, s := range c.steps {
		row, total := s.From+1, s.Probability
		if n := len(totals[row]); n > 0 {
			total += totals[row][n-1]
		}
		targets[row], totals[row] = append(targets[row], s.To), append(totals[row], total)
	}
	after := func(state int32) int32 {
		row := totals[state+1]
		if len(row) == 0 {
			return Rim
		}
		at, _ := slices.BinarySearch(row[:len(row)-1], c.random.Float64())
		return targets[state+1][at]
	}
	words := []symbolic.Word{}
	for range c.Cases {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		var w symbolic.Word
		for state := after(Rim); state != Rim && len(w) < 16*(c.Bound+4); state = after(state) {
			w = append(w, state)
		}
		words = append(words, w)
	}
	return words, nil
}
