package synthetic

import (
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/gauntlet/gauntlet/dp/symbolic"
)

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 7)) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func alphabet(letters string) *symbolic.Space {
	return must(symbolic.Alphabet(strings.Split(letters, "")))
}

func spell(s *symbolic.Space, letters string) symbolic.Word {
	return must(s.Encode(strings.Split(letters, "")))
}

// numbered returns an alphabet whose symbols sort as their numbers do.
func numbered(symbols int) *symbolic.Space {
	names := make([]string, symbols)
	for i := range names {
		names[i] = strconv.Itoa(100_000 + i)
	}
	return must(symbolic.Alphabet(names))
}

// shape is a kind of log.
type shape struct {
	name           string
	symbols, cases int
	// draw returns one case.
	draw func(*rand.Rand) symbolic.Word
}

func (s shape) log(random *rand.Rand) []symbolic.Word {
	words := make([]symbolic.Word, s.cases)
	for i := range words {
		words[i] = s.draw(random)
	}
	return words
}

// walk goes through a sparse chain in which each state has a few successors.
func walk(random *rand.Rand, first int32, symbols, successors int32, length int) symbolic.Word {
	w := symbolic.Word{first}
	for len(w) < length {
		w = append(w, (w[len(w)-1]*7+1+random.Int32N(successors))%symbols)
	}
	return w
}

var shapes = []shape{
	{"short forms", 6, 500, func(r *rand.Rand) symbolic.Word { return walk(r, 0, 6, 2, 2+r.IntN(3)) }},
	{"an assembly line", 40, 2000, func(r *rand.Rand) (w symbolic.Word) {
		for station := int32(0); station < 40; station += 1 + r.Int32N(10)/9 {
			w = append(w, station)
		}
		return w
	}},
	{"long sessions", 10, 1000, func(r *rand.Rand) symbolic.Word { return walk(r, r.Int32N(10), 10, 3, 200+r.IntN(200)) }},
	{"a heavy tail", 20, 5000, func(r *rand.Rand) symbolic.Word { return walk(r, 0, 20, 3, int(min(5000, 3/r.Float64()))) }},
	{"a large alphabet", 200, 20_000, func(r *rand.Rand) symbolic.Word { return walk(r, r.Int32N(20), 200, 2, 5+r.IntN(10)) }},
}
