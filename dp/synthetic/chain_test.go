package synthetic

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gauntlet/gauntlet/dp/symbolic"
	"github.com/gauntlet/gauntlet/internal/fault"
)

func TestLogsOfManyShapesAreReproduced(t *testing.T) {
	for _, s := range shapes {
		random := seeded(1)
		words := s.log(random)
		truth := NewProfile(words)
		for _, target := range [][2]float64{{1, 0.16}, {5, 0.09}} {
			var distances []float64
			var c *Chain
			for range 7 {
				c = must(Learn(t.Context(), numbered(s.symbols), words, Options{Epsilon: target[0], Source: random}))
				distances = append(distances, truth.Distance(NewProfile(must(c.Sample(t.Context())))))
			}
			slices.Sort(distances)
			t.Logf("%s at ε = %g: median %.3f, worst %.3f, last bound %d", s.name, target[0], distances[3], distances[6], c.Bound)
			if distances[3] > target[1] {
				t.Errorf("%s at ε = %g: the distance is %.3f", s.name, target[0], distances[3])
			}
		}
	}
}

func TestWithoutNoiseTheChainIsTheLogs(t *testing.T) {
	space := alphabet("abc")
	words := slices.Repeat([]symbolic.Word{spell(space, "ab"), spell(space, "a?ab"), spell(space, "??"), nil}, 5)
	c := must(Learn(t.Context(), space, words, Options{Epsilon: 1e6, Source: seeded(1)}))
	require.Equal(t, []int{10, 10, 2}, []int{c.Cases, c.Strays, c.Bound})
	want := []Step{{Rim, 0, 1, 10}, {0, 0, 1.0 / 3, 5}, {0, 1, 2.0 / 3, 10}, {1, Rim, 1, 10}}
	require.Len(t, c.Steps(), len(want))
	for i, s := range c.Steps() {
		require.Equal(t, [2]int32{want[i].From, want[i].To}, [2]int32{s.From, s.To})
		require.InDeltaSlice(t, []float64{want[i].Probability, want[i].Count}, []float64{s.Probability, s.Count}, 1e-9)
	}
}

func TestAnyReleaseIsAPathOfThePublicChain(t *testing.T) {
	random := seeded(1)
	chain := must(symbolic.Chain([]symbolic.Edge{{From: "a", To: "b"}, {From: "b", To: "b"}, {From: "b", To: "c"}, {From: "d", To: "a"}}))
	released := 0
	for trial := range 400 {
		space := []*symbolic.Space{chain, must(chain.After("a")), must(chain.After("c")), alphabet("a")}[trial%4]
		words := make([]symbolic.Word, random.IntN(3)*random.IntN(100))
		for i := range words {
			words[i] = walk(random, random.Int32N(4), 5, 3, 1+random.IntN(8))
		}
		c := must(Learn(t.Context(), space, words, Options{Epsilon: []float64{0.1, 1, 30}[trial%3], Source: random}))
		sample := must(c.Sample(t.Context()))
		require.Len(t, sample, c.Cases)
		for _, w := range sample {
			require.True(t, len(w) > 0 && space.Contains(w), "%v", w)
			released++
		}
		leaving := map[int32]float64{}
		for _, s := range c.Steps() {
			leaving[s.From] += s.Probability
		}
		for _, s := range c.Steps() {
			require.InDelta(t, 1, leaving[s.To], 1e-9)
		}
	}
	require.Positive(t, released)
}

func TestProfileDistance(t *testing.T) {
	space := alphabet("ab")
	of := func(letters string) Profile { return NewProfile([]symbolic.Word{spell(space, letters)}) }
	require.Zero(t, of("a?b").Distance(of("ab")))
	require.InDelta(t, 0.25, of("ab").Distance(of("aab")), 1e-15)
	require.Equal(t, []float64{1, 1, 0}, []float64{of("a").Distance(of("b")), of("a").Distance(of("")), of("").Distance(of(""))})
}

func TestBadInputIsRefused(t *testing.T) {
	for want, epsilon := range map[string]float64{"is 0": 0, "is NaN": math.NaN(), "is +Inf": math.Inf(1), "at least 0.001": 1e-4} {
		_, err := Learn(t.Context(), alphabet("a"), nil, Options{Epsilon: epsilon})
		require.ErrorContains(t, err, want)
		require.True(t, fault.IsInput(err))
	}
	_, err := Learn(t.Context(), numbered(4097), nil, Options{Epsilon: 1})
	require.ErrorContains(t, err, "4096 symbols")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = Learn(ctx, alphabet("a"), nil, Options{Epsilon: 1})
	require.ErrorIs(t, err, context.Canceled)
}
