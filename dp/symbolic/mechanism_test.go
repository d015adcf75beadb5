package symbolic

import (
	"math"
	"math/big"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gauntlet/gauntlet/internal/fault"
	"github.com/gauntlet/gauntlet/internal/testdevice"
)

func errorOf[T any](_ T, err error) error { return err }

func TestBadInputIsRefused(t *testing.T) {
	space, finite := chainOf("a:ab b:a"), afterA("a:b b:c c:")
	offline := must(New(finite, Options{Mode: Offline, Epsilon: 1}))
	for want, err := range map[string]error{
		"epsilon is 0":           errorOf(New(space, Options{Mode: Online})),
		"epsilon is -1":          errorOf(New(space, Options{Mode: Online, Epsilon: -1})),
		"epsilon is NaN":         errorOf(New(space, Options{Mode: Offline, Epsilon: math.NaN()})),
		"epsilon is +Inf":        errorOf(New(space, Options{Mode: Offline, Epsilon: math.Inf(1)})),
		"adjacency is -2":        errorOf(New(space, Options{Mode: Online, Epsilon: 1, Adjacency: -2})),
		`did you mean "offline"`: errorOf(New(space, Options{Mode: "ofline", Epsilon: 1})),
		`"c" is a dead end`:      errorOf(New(finite, Options{Mode: Online, Epsilon: 1})),
		"start state is a dead":  errorOf(New(afterA("a: b:a"), Options{Mode: Offline, Epsilon: 1})),
		"word 2: no feasible":    errorOf(offline.Privatize(t.Context(), nil, []Word{{0, 0}, {0, 0, 0}})),
		"index 3 is outside":     errorOf(offline.Accuracy(t.Context(), []Word{{3}})),
		"needs a device":         errorOf(offline.Privatize(t.Context(), nil, []Word{{0}})),
		"only an online":         errorOf(offline.Stream()),
		"every path":             errorOf(finite.WithoutDeadEnds()),
		`did you mean "b"`:       errorOf(space.After("B")),
		"set Options.Adjacency":  errorOf(must(New(space, Options{Mode: Online, Epsilon: 1})).Stream()),
		"there are no symbols":   errorOf(Alphabet(nil)),
		`"a" twice`:              errorOf(ChainFromMatrix([]string{"a", "a"}, [][]float64{{1, 0}, {0, 1}})),
		"the entry is -1":        errorOf(ChainFromMatrix([]string{"a"}, [][]float64{{-1}})),
		"past the limit":         errorOf(space.Automaton(t.Context(), make(Word, 100_000))),
		"no word is at distance": errorOf(must(finite.Automaton(t.Context(), Word{0, 0})).Sample(1, nil)),
	} {
		require.ErrorContains(t, err, want)
		require.True(t, fault.IsInput(err), want)
	}
}

func TestAllSourcesGiveTheSameChain(t *testing.T) {
	want := chainOf("a:bc b:b c:")
	require.Equal(t, want, must(Chain([]Edge{{"b", "b"}, {"a", "c"}, {"a", "b"}, {"a", "c"}})))
	require.Equal(t, want, must(ChainFromMatrix([]string{"c", "a", "b"}, [][]float64{{0, 0, 0}, {0.1, 0, 0.9}, {0, 0, 7}})))
	require.Equal(t, want, must(ChainFromCorpus([][]string{{"a", "b", "b"}, {}, {"a", "c"}})))
}

func TestAccentsMayBeComposedOrNot(t *testing.T) {
	spellings := []string{"caf\u00e9", "cafe\u0301"}
	for _, own := range spellings {
		space := must(Alphabet([]string{"a", own}))
		require.Equal(t, []string{own, own}, space.Decode(must(space.Encode(spellings))))
	}
}

func TestWithoutDeadEnds(t *testing.T) {
	space := must(chainOf("a:abc b:a c:d d:").WithoutDeadEnds())
	m := must(New(space, Options{Mode: Online, Epsilon: 1}))
	y := must(m.Privatize(t.Context(), nil, []Word{slices.Repeat(spell(space, "acd"), 100)}))[0]
	require.Equal(t, "ab", letters(space, slices.Compact(slices.Sorted(slices.Values(y)))))
}

func TestTheDefaultSourceIsFresh(t *testing.T) {
	space, device := chainOf("a:ab b:ab"), testdevice.Open(t)
	for _, mode := range []Mode{Offline, Online} {
		release := func() []Word {
			return must(must(New(space, Options{Mode: mode, Epsilon: 0.1})).Privatize(t.Context(), device, []Word{make(Word, 200)}))
		}
		first := release()
		require.NotEqual(t, first, release())
	}
}

func TestCountsAreExactPastSixtyFourBits(t *testing.T) {
	counts := must(must(Alphabet([]string{"a", "b", "c"})).Automaton(t.Context(), make(Word, 200))).Counts()
	for l, count := range counts {
		want := new(big.Int).Binomial(200, int64(l))
		require.Zero(t, want.Lsh(want, uint(l)).Cmp(count))
	}
}

func TestRadiusHoldsUnderTheExactLaw(t *testing.T) {
	random := seeded(1)
	for _, space := range []*Space{afterA("a:bc b:b c:c"), must(Alphabet([]string{"a", "b"})), randomChain(random, 6, 1, 3)} {
		x := randomWalk(random, space, 100)
		for _, mode := range []Mode{Offline, Online} {
			for _, epsilon := range []float64{0.01, 1, 10} {
				m := must(New(space, Options{Mode: mode, Epsilon: epsilon, Adjacency: 1}))
				a, law := must(m.Accuracy(t.Context(), []Word{x})), must(m.Distances(t.Context(), x))
				for _, risk := range []float64{0.5, 0.05, 1e-4} {
					beyond := 0.0
					for l, p := range law {
						if math.Abs(float64(l)-a.Mean) > a.Radius(risk)+1e-9 {
							beyond += p
						}
					}
					require.LessOrEqual(t, beyond, risk)
				}
			}
		}
	}
}

func TestUnknownSymbolsAlwaysCountAsChanged(t *testing.T) {
	for _, space := range []*Space{must(Alphabet([]string{"a", "b"})), chainOf("a:ab b:a")} {
		for _, mode := range []Mode{Offline, Online} {
			m, x := must(New(space, Options{Mode: mode, Epsilon: 3})), spell(space, "a?b!")
			law, want, mean := must(m.Law(t.Context(), x)), make([]float64, len(x)+1), 0.0
			for _, y := range space.words(len(x)) {
				want[Distance(x, y)] += math.Exp(law(y))
				mean += math.Exp(law(y)) * float64(Distance(x, y))
			}
			require.Zero(t, want[0]+want[1])
			require.InDeltaSlice(t, want, must(m.Distances(t.Context(), x)), 1e-12)
			require.InDelta(t, mean, must(m.Accuracy(t.Context(), []Word{x})).Mean, 1e-12)
		}
	}
}

func TestTwoLanesHaveAQuadraticVariance(t *testing.T) {
	space := afterA("a:bc b:b c:c")
	a := must(must(New(space, Options{Mode: Offline, Epsilon: 0.01, Adjacency: 1})).Accuracy(t.Context(), []Word{slices.Repeat(spell(space, "b"), 100)}))
	require.InDelta(t, 2350, a.Variance, 0.1)
}
