package symbolic

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/gauntlet/gauntlet/dp/internal/check"
	"github.com/gauntlet/gauntlet/dp/internal/secure"
	"github.com/gauntlet/gauntlet/internal/fault"
	"github.com/gauntlet/gauntlet/tensor"
)

// Mode says how much of its input a mechanism sees before it answers.
type Mode string

const (
	// Offline sees the whole word x, and releases y with probability
	// proportional to exp(−ε·Distance(x, y)/2k).
	Offline Mode = "offline"
	// Online answers each symbol as it arrives. Among the successors of its own
	// last answer, the true symbol has weight 1 and the others exp(−ε/k).
	Online Mode = "online"
)

// maxPenalty keeps sums of penalties far from overflow. A lower penalty than ε
// allows is only more private.
const maxPenalty = 1e6

// Options configures a [Mechanism].
type Options struct {
	Mode Mode
	// Epsilon is the privacy loss allowed between adjacent inputs.
	Epsilon float64
	// Adjacency is k, the most positions in which adjacent inputs differ. At 0
	// it is each word's length, so that ε covers the whole word. Otherwise a word
	// of n > k symbols is covered only at ε·n/k.
	Adjacency int
	// Source replaces the cryptographic generator, for experiments. Anyone who
	// can predict it can undo the noise.
	Source rand.Source
}

// Mechanism privatizes words. Use it, and its streams, from one goroutine at a
// time.
type Mechanism struct {
	space *Space
	mode  Mode
	// A symbol that differs from the input has weight = exp(−penalty). If
	// adjacency is 0, only [Mechanism.forLength] sets those two.
	epsilon         float64
	adjacency       int
	penalty, weight float64
	longest         int
	random          *rand.Rand
}

// New returns a mechanism that releases words of the space.
func New(space *Space, o Options) (*Mechanism, error) {
	if err := cmp.Or(check.Positive("epsilon", o.Epsilon), check.Count("adjacency", cmp.Or(o.Adjacency, 1))); err != nil {
		return nil, err
	}
	switch o.Mode {
	case Offline:
	case Online:
		if err := space.checkNoDeadEnd(); err != nil {
			return nil, err
		}
	default:
		return nil, fault.Unknown("mode", string(o.Mode), []string{string(Offline), string(Online)})
	}
	m := &Mechanism{space: space, mode: o.Mode, epsilon: o.Epsilon, adjacency: o.Adjacency, random: secure.Rand(o.Source)}
	if o.Adjacency > 0 {
		m.spreadOver(o.Adjacency)
	}
	if m.longest = space.longestPaths()[space.start()]; m.longest == 0 {
		return nil, fault.Inputf("the start state is a dead end: it has no successor")
	}
	return m, nil
}

// spreadOver divides ε among k positions.
func (m *Mechanism) spreadOver(k int) {
	m.penalty = m.epsilon / float64(k)
	if m.mode == Offline {
		m.penalty /= 2 // The other half of ε pays for the change in the normalizer.
	}
	m.penalty = min(m.penalty, maxPenalty)
	m.weight = math.Exp(-m.penalty)
}

// forLength returns the mechanism for words of n symbols.
func (m *Mechanism) forLength(n int) *Mechanism {
	if m.adjacency > 0 {
		return m
	}
	sized := *m
	sized.spreadOver(max(n, 1))
	return &sized
}

// WordEpsilon returns the ε that covers the whole of a word of n symbols.
func (m *Mechanism) WordEpsilon(n int) float64 {
	if m.adjacency == 0 || n <= m.adjacency {
		return m.epsilon
	}
	return min(m.epsilon*float64(n)/float64(m.adjacency), math.MaxFloat64)
}

// Shuffle puts words in a random order, so that their places identify nobody.
func (m *Mechanism) Shuffle(words []Word) {
	m.random.Shuffle(len(words), func(i, j int) { words[i], words[j] = words[j], words[i] })
}

// Check returns the error that privatizing w would give: a symbol index out of
// range, or no path of its length.
func (m *Mechanism) Check(w Word) error {
	if len(w) > m.longest {
		return fault.Inputf("no feasible output: a sequence has %d symbols, and the chain's longest path has %d", len(w), m.longest)
	}
	return m.space.checkSymbols(w)
}

func (m *Mechanism) checkAll(words []Word) error {
	for i, w := range words {
		if err := m.Check(w); err != nil {
			return fmt.Errorf("word %d: %w", i+1, err)
		}
	}
	return nil
}

// looksAhead reports whether a choice depends on the input that follows it.
func (m *Mechanism) looksAhead() bool { return m.mode == Offline && !m.space.free }

// Privatize releases each word independently, in the order given: see
// [Mechanism.Shuffle]. Only the offline mechanism on a chain computes on the
// device; for the others it may be nil.
func (m *Mechanism) Privatize(ctx context.Context, device *tensor.Device, words []Word) ([]Word, error) {
	if err := m.checkAll(words); err != nil {
		return nil, err
	}
	if m.looksAhead() {
		return m.samplePaths(ctx, device, words)
	}
	released := make([]Word, len(words))
	for i, w := range words {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		released[i] = make(Word, len(w))
		sized, state := m.forLength(len(w)), m.space.start()
		for t, symbol := range w {
			state = sized.step(state, symbol)
			released[i][t] = state
		}
	}
	return released, nil
}
