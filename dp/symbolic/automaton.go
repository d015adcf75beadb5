package symbolic

import (
	"context"
	"math"
	"math/big"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gauntlet/gauntlet/dp/internal/secure"
	"github.com/gauntlet/gauntlet/internal/fault"
)

// Automaton is the product of a space and the Hamming automaton of one word. A
// node is a position, a state, and the number of mismatches still to make. It
// holds the exact number of ways to finish from every node, so it suits words
// of hundreds of symbols, not millions.
type Automaton struct {
	space *Space
	word  Word
	// ways[t][state][l] counts the ways to follow state, from position t on,
	// with l mismatches. In a free space all states share one slice.
	ways [][][]big.Int
}

// Automaton counts the words of the space by their distance from x.
func (s *Space) Automaton(ctx context.Context, x Word) (*Automaton, error) {
	if err := s.checkSymbols(x); err != nil {
		return nil, err
	}
	n, states := float64(len(x)), float64(len(s.next))
	distinct, edges := states, s.edges()
	if s.free {
		distinct, edges = 1, states
	}
	limbs := 8 + n*math.Log2(states)/128 // Of an average count, with its overhead.
	if err := checkEffort("counting by distance", n*n/2*edges*limbs, n*n/2*distinct*limbs*8+24*n*states); err != nil {
		return nil, err
	}
	a := &Automaton{space: s, word: append(Word{}, x...), ways: make([][][]big.Int, len(x)+1)}
	for t := len(x); t >= 0; t-- {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		a.ways[t] = make([][]big.Int, len(s.next))
		for state := range s.next {
			if s.free && state > 0 {
				a.ways[t][state] = a.ways[t][0]
			} else {
				a.ways[t][state] = a.count(t, state)
			}
		}
	}
	return a, nil
}

func (a *Automaton) count(t, state int) []big.Int {
	ways := make([]big.Int, len(a.word)-t+1)
	if t == len(a.word) {
		ways[0].SetInt64(1)
		return ways
	}
	for _, j := range a.space.next[state] {
		shifted, later := ways[mismatch(j, a.word[t]):], a.ways[t+1][j]
		for l := range later {
			shifted[l].Add(&shifted[l], &later[l])
		}
	}
	return ways
}

// Counts returns m_l, the number of words at distance l, for each l from 0 to
// the word's length.
func (a *Automaton) Counts() []*big.Int {
	ways := a.ways[0][a.space.start()]
	counts := make([]*big.Int, len(ways))
	for l := range ways {
		counts[l] = new(big.Int).Set(&ways[l])
	}
	return counts
}

// Sample draws uniformly from the words at a distance. That alone is not
// private. A nil source is the cryptographic generator.
func (a *Automaton) Sample(distance int, source rand.Source) (Word, error) {
	state := a.space.start()
	if distance < 0 || distance > len(a.word) || a.ways[0][state][distance].Sign() == 0 {
		return nil, fault.Inputf("no word is at distance %d from the input", distance)
	}
	// Draw the word's rank and spell it out. Choosing among a node's edges
	// uniformly would favor words with few relatives, and break the guarantee.
	rank := below(&a.ways[0][state][distance], secure.Rand(source))
	y := make(Word, len(a.word))
	for t, truth := range a.word {
		for _, j := range a.space.next[state] {
			left, later := distance-mismatch(j, truth), a.ways[t+1][j]
			if left < 0 || left >= len(later) {
				continue
			}
			if rank.Cmp(&later[left]) < 0 {
				y[t], state, distance = j, j, left
				break
			}
			rank.Sub(rank, &later[left])
		}
	}
	return y, nil
}

// below draws uniformly from 0 to limit−1, by rejection.
func below(limit *big.Int, random *rand.Rand) *big.Int {
	digits := make([]byte, (limit.BitLen()+7)/8)
	for {
		for i := range digits {
			digits[i] = byte(random.Uint32())
		}
		digits[0] >>= 8*len(digits) - limit.BitLen()
		if v := new(big.Int).SetBytes(digits); v.Cmp(limit) < 0 {
			return v
		}
	}
}

// SampleInTwoSteps is the offline mechanism as Chen et al. state it: it draws a
// distance l with weight m_l·exp(−εl/2k), then a word at that distance.
// [Mechanism.Privatize] has the same law and is much faster.
func (m *Mechanism) SampleInTwoSteps(ctx context.Context, x Word) (Word, error) {
	if m.mode != Offline {
		return nil, fault.Inputf("only an offline mechanism samples in two steps")
	}
	if err := m.Check(x); err != nil {
		return nil, err
	}
	a, err := m.space.Automaton(ctx, x)
	if err != nil {
		return nil, err
	}
	weights := make([]float64, len(x)+1)
	for l, count := range a.Counts() {
		var mantissa big.Float
		exponent := new(big.Float).SetInt(count).MantExp(&mantissa)
		fraction, _ := mantissa.Float64()
		weights[l] = math.Log(fraction) + float64(exponent)*math.Ln2 - m.forLength(len(x)).penalty*float64(l)
	}
	top := floats.Max(weights)
	for l := range weights {
		weights[l] = math.Exp(weights[l] - top)
	}
	return a.Sample(int(distuv.NewCategorical(weights, m.random).Rand()), m.random)
}
