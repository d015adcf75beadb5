package symbolic

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/gauntlet/gauntlet/dp/internal/check"
	"github.com/gauntlet/gauntlet/internal/fault"
)

// Word is a sequence of indices into [Space.Symbols]. An input may also hold
// [Unknown].
type Word []int32

// Unknown stands for any symbol that is not in the space. It differs from every
// symbol that can be released.
const Unknown int32 = -1

// Distance returns the number of positions at which two words of the same
// length differ.
func Distance(a, b Word) int {
	d := 0
	for t := range a {
		if a[t] != b[t] {
			d++
		}
	}
	return d
}

// Unknowns counts the positions that hold [Unknown].
func (w Word) Unknowns() int {
	n := 0
	for _, symbol := range w {
		if symbol == Unknown {
			n++
		}
	}
	return n
}

// Space is the set of words that may be released. It never changes once made.
type Space struct {
	symbols []string
	index   map[string]int32
	// next holds the sorted successors of each state, and last of all those of
	// the start, which precedes position 1.
	next [][]int32
	free bool
}

// Edge says that one state may follow another.
type Edge struct{ From, To string }

// Alphabet returns the space of all words over the symbols.
func Alphabet(symbols []string) (*Space, error) {
	s, err := newSpace(symbols)
	if err != nil {
		return nil, err
	}
	s.free = true
	for state := range s.next {
		s.next[state] = s.next[s.start()]
	}
	return s, nil
}

// Chain returns the space of the paths along the edges. They may begin at any
// state: see [Space.After].
func Chain(edges []Edge) (*Space, error) { return newChain(nil, edges) }

// ChainFromMatrix returns the chain in which state j may follow state i if
// rows[i][j] is above 0. The sizes of the entries play no part.
func ChainFromMatrix(states []string, rows [][]float64) (*Space, error) {
	if len(rows) != len(states) {
		return nil, fault.Inputf("the matrix has %d rows for %d states", len(rows), len(states))
	}
	var edges []Edge
	for i, row := range rows {
		if len(row) != len(states) {
			return nil, fault.Inputf("the row of %q has %d entries for %d states", states[i], len(row), len(states))
		}
		if slices.Contains(states[:i], states[i]) {
			return nil, fault.Inputf("the matrix names the state %q twice", states[i])
		}
		for j, p := range row {
			if err := check.Weight("the entry", p); err != nil {
				return nil, fmt.Errorf("from %q to %q: %w", states[i], states[j], err)
			}
			if p > 0 {
				edges = append(edges, Edge{states[i], states[j]})
			}
		}
	}
	return newChain(states, edges)
}

// ChainFromCorpus returns the chain of the steps that occur in the sequences.
// They must be public: releases reveal the chain, and nothing protects it.
func ChainFromCorpus(sequences [][]string) (*Space, error) {
	var firsts []string
	edges := map[Edge]bool{}
	for _, symbols := range sequences {
		for t, symbol := range symbols {
			if t == 0 {
				firsts = append(firsts, symbol)
			} else {
				edges[Edge{symbols[t-1], symbol}] = true
			}
		}
	}
	return newChain(firsts, slices.Collect(maps.Keys(edges)))
}

// newSpace sorts the symbols, so that the order in which they were listed
// never shows in a release, and lets the start lead to all of them.
func newSpace(symbols []string) (*Space, error) {
	s := &Space{index: map[string]int32{}}
	for _, symbol := range symbols {
		s.index[symbol] = 0
	}
	if len(s.index) == 0 {
		return nil, fault.Inputf("there are no symbols")
	}
	s.symbols = slices.Sorted(maps.Keys(s.index))
	all := make([]int32, len(s.symbols))
	for i, symbol := range s.symbols {
		s.index[symbol], all[i] = int32(i), int32(i)
	}
	for i, symbol := range s.symbols {
		if _, taken := s.index[norm.NFC.String(symbol)]; !taken {
			s.index[norm.NFC.String(symbol)] = int32(i)
		}
	}
	s.next = append(make([][]int32, len(all), len(all)+1), all)
	return s, nil
}

func newChain(states []string, edges []Edge) (*Space, error) {
	states = slices.Grow(slices.Clone(states), 2*len(edges))
	for _, e := range edges {
		states = append(states, e.From, e.To)
	}
	s, err := newSpace(states)
	if err != nil {
		return nil, err
	}
	for _, e := range edges {
		from := s.index[e.From]
		s.next[from] = append(s.next[from], s.index[e.To])
	}
	for state, next := range s.next {
		slices.Sort(next)
		s.next[state] = slices.Compact(next)
	}
	return s, nil
}

// After returns the space of the paths that leave a start state. That state is
// public, comes before position 1, and is not part of any word.
func (s *Space) After(start string) (*Space, error) {
	state, err := s.Index(start)
	if err != nil {
		return nil, err
	}
	after := *s
	after.next = append(slices.Clone(s.next[:s.start()]), s.next[state])
	return &after, nil
}

// Symbols returns the symbols, sorted.
func (s *Space) Symbols() []string { return slices.Clone(s.symbols) }

// Firsts returns the states at which a word may begin, sorted.
func (s *Space) Firsts() []int32 { return slices.Clone(s.next[s.start()]) }

// Successors returns the states that may follow one, sorted.
func (s *Space) Successors(state int32) []int32 { return slices.Clone(s.next[state]) }

// Find returns the position of a symbol in [Space.Symbols], or [Unknown]. It
// accepts either of Unicode's ways to write an accented letter.
func (s *Space) Find(symbol string) int32 {
	if i, ok := s.index[symbol]; ok {
		return i
	}
	if i, ok := s.index[norm.NFC.String(symbol)]; ok {
		return i
	}
	return Unknown
}

// Index is [Space.Find] for a public name: an unknown one is an error, which
// quotes it.
func (s *Space) Index(symbol string) (int32, error) {
	if i := s.Find(symbol); i != Unknown {
		return i, nil
	}
	problem := "it is not a state of the chain"
	if s.free {
		problem = "it is not in the alphabet"
	}
	if i := slices.IndexFunc(s.symbols, func(known string) bool { return strings.EqualFold(known, symbol) }); i >= 0 {
		problem += fmt.Sprintf(" (letter case matters: did you mean %.64q?)", s.symbols[i])
	}
	return 0, fault.Inputf("unknown symbol %.64q: %s", symbol, problem)
}

// Encode turns symbols into a word, with [Unknown] for those that are not in the
// space. The error is always nil, since a failure would tell of the secret.
func (s *Space) Encode(symbols []string) (Word, error) {
	w := make(Word, len(symbols))
	for t, symbol := range symbols {
		w[t] = s.Find(symbol)
	}
	return w, nil
}

// Decode turns a word of this space back into symbols, with "" for [Unknown].
func (s *Space) Decode(w Word) []string {
	symbols := make([]string, len(w))
	for t, i := range w {
		if i != Unknown {
			symbols[t] = s.symbols[i]
		}
	}
	return symbols
}

// Contains reports whether w may be released. Inputs need not be in the space.
func (s *Space) Contains(w Word) bool {
	state := s.start()
	for _, symbol := range w {
		if _, ok := slices.BinarySearch(s.next[state], symbol); !ok {
			return false
		}
		state = symbol
	}
	return true
}

func (s *Space) start() int32 { return int32(len(s.symbols)) }

// checkSymbols refuses a word that was not encoded for this space.
func (s *Space) checkSymbols(w Word) error {
	for _, symbol := range w {
		if symbol < Unknown || symbol >= s.start() {
			return fault.Inputf("symbol index %d is outside the %d symbols", symbol, len(s.symbols))
		}
	}
	return nil
}

// edges counts the successors of every state and of the start.
func (s *Space) edges() float64 {
	total := 0.0
	for _, next := range s.next {
		total += float64(len(next))
	}
	return total
}
