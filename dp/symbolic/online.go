package symbolic

import (
	"slices"

	"github.com/gauntlet/gauntlet/internal/fault"
)

// Stream privatizes one word as it arrives.
type Stream struct {
	mechanism *Mechanism
	last      int32
}

// Stream starts a new word. The mechanism must be [Online], and have an
// [Options.Adjacency], since no ε can be spread over a word of unknown length.
func (m *Mechanism) Stream() (*Stream, error) {
	if m.mode != Online {
		return nil, fault.Inputf("only an online mechanism can answer symbol by symbol")
	}
	if m.adjacency == 0 {
		return nil, fault.Inputf("a stream has no length for ε to cover: set Options.Adjacency to the number of symbols that it should cover")
	}
	return &Stream{mechanism: m, last: m.space.start()}, nil
}

// Next returns what to release in place of the word's next symbol, which need
// not be in the space. The error is always nil.
func (s *Stream) Next(symbol string) (string, error) {
	space := s.mechanism.space
	s.last = s.mechanism.step(s.last, space.Find(symbol))
	return space.symbols[s.last], nil
}

// step draws a successor of last, which must be the previous output: taking it
// from the secret word would break the guarantee.
func (m *Mechanism) step(last, truth int32) int32 {
	next := m.space.next[last]
	at, allowed := slices.BinarySearch(next, truth)
	if !allowed {
		return next[m.random.IntN(len(next))]
	}
	// Strictly greater: the chance of a change is rounded up, and is never 0.
	if len(next) == 1 || m.random.Float64() > m.changeChance(len(next)) {
		return truth
	}
	other := m.random.IntN(len(next) - 1)
	if other >= at {
		other++
	}
	return next[other]
}

// changeChance is the probability of passing over the true symbol when it is
// one of the choices.
func (m *Mechanism) changeChance(choices int) float64 {
	others := float64(choices-1) * m.weight
	return others / (1 + others)
}
