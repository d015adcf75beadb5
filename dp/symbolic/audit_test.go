package symbolic

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gauntlet/gauntlet/internal/fault"
)

func TestLossNeverExceedsEpsilon(t *testing.T) {
	random, audits, closest := seeded(1), 0, map[Mode]float64{}
	for range 400 {
		space := randomChain(random, 2+random.IntN(3), random.IntN(2), 4)
		if random.IntN(8) == 0 {
			space = must(Alphabet(space.symbols))
		}
		if random.IntN(2) == 0 {
			space = must(space.After("0"))
		}
		epsilon, k, n := []float64{0.1, 1, 5, 2000}[random.IntN(4)], 1+random.IntN(2), 1+random.IntN(4)
		for _, mode := range []Mode{Offline, Online} {
			m, err := New(space, Options{Mode: mode, Epsilon: epsilon, Adjacency: k})
			if err != nil || n > m.longest {
				continue
			}
			loss := must(Audit(t.Context(), space, m.Law, AuditOptions{Length: n, Adjacency: k})).Loss
			require.LessOrEqual(t, loss, epsilon*(1+1e-12), "%s on %v", mode, space.next)
			audits, closest[mode] = audits+1, max(closest[mode], loss/epsilon)
		}
	}
	require.Greater(t, audits, 600)
	require.Greater(t, closest[Offline], 0.9)
	require.InDelta(t, 1, closest[Online], 1e-9)
}

// Every two inputs of a length are compared, with unknown symbols among them.
func TestByDefaultEpsilonCoversAWholeWord(t *testing.T) {
	const epsilon = 2
	for _, space := range []*Space{must(Alphabet([]string{"a", "b"})), chainOf("a:bc b:b c:abc"), afterA("a:ab b:c c:ab")} {
		for _, mode := range []Mode{Offline, Online} {
			m := must(New(space, Options{Mode: mode, Epsilon: epsilon}))
			for n := 1; n <= 4; n++ {
				var laws []Law
				for _, x := range must(Alphabet(append(space.Symbols(), "?"))).words(n) {
					for t := range x {
						x[t]-- // The question mark sorts first, and so becomes Unknown.
					}
					laws = append(laws, must(m.Law(t.Context(), x)))
				}
				worst := 0.0
				for _, y := range space.words(n) {
					low, high := math.Inf(1), math.Inf(-1)
					for _, law := range laws {
						low, high = min(low, law(y)), max(high, law(y))
					}
					worst = max(worst, high-low)
				}
				require.LessOrEqual(t, worst, epsilon+1e-12, "%s, %d symbols", mode, n)
				require.Greater(t, worst, epsilon/4.0)
			}
		}
	}
}

// plainLaw adapts a function that gives P(y | x).
func plainLaw(chance func(x, y Word) float64) func(context.Context, Word) (Law, error) {
	return func(_ context.Context, x Word) (Law, error) {
		return func(y Word) float64 { return math.Log(chance(x, y)) }, nil
	}
}

func TestAuditCatchesACopiedFirstState(t *testing.T) {
	space := chainOf("a:ab b:ab")
	copied := plainLaw(func(x, y Word) float64 {
		if y[0] != x[0] {
			return 0
		}
		rest := must(New(must(space.After(space.symbols[x[0]])), Options{Mode: Offline, Epsilon: 1}))
		return math.Exp(must(rest.Law(t.Context(), x[1:]))(y[1:]))
	})
	require.True(t, math.IsInf(must(Audit(t.Context(), space, copied, AuditOptions{Length: 3})).Loss, 1))
}

func TestAuditCatchesTauFromTheTrueState(t *testing.T) {
	space := afterA("a:abc b:ab c:abc")
	const weight = 0.5 // ε = ln 2.
	wrong := plainLaw(func(x, y Word) float64 {
		p, last := 1.0, space.start()
		for t := range y {
			choices, tau := float64(len(space.next[last])), 1/(1+float64(len(space.next[x[t]])-1)*weight)
			switch {
			case int(x[t]) >= len(space.next[last]): // Only c after b.
				p /= choices
			case y[t] == x[t]:
				p *= tau
			default:
				p *= (1 - tau) / (choices - 1)
			}
			last = y[t]
		}
		return p
	})
	require.InDelta(t, 3, math.Exp(must(Audit(t.Context(), space, wrong, AuditOptions{Length: 2, Adjacency: 1})).Loss), 1e-12, "2 is allowed")
}

func TestAuditCatchesADroppedFactorOfTwo(t *testing.T) {
	space := afterA("a:bc b:b c:abc")
	doubled := must(New(space, Options{Mode: Offline, Epsilon: 2 * math.Ln2, Adjacency: 1}))
	worst := must(Audit(t.Context(), space, doubled.Law, AuditOptions{Length: 4, Adjacency: 1, PathsOnly: true}))
	require.InDelta(t, 124.0/43, math.Exp(worst.Loss), 1e-12, "2 is allowed")
}

func TestAuditCatchesUniformEdges(t *testing.T) {
	space := must(Alphabet([]string{"a", "b"}))
	m := must(New(space, Options{Mode: Offline, Epsilon: -2 * math.Log(0.9), Adjacency: 1}))
	edges := plainLaw(func(x, y Word) float64 {
		left := Distance(x, y)
		p := must(m.Distances(t.Context(), x))[left]
		for t := range y {
			if 0 < left && left < len(y)-t { // Both edges lead somewhere.
				p /= 2
			}
			left -= mismatch(x[t], y[t])
		}
		return p
	})
	require.InDelta(t, 20.0/9, math.Exp(must(Audit(t.Context(), space, edges, AuditOptions{Length: 3, Adjacency: 1})).Loss), 1e-12, "100/81 is allowed")
}

func TestAuditRefuses(t *testing.T) {
	space := afterA("a:abc b:abc c:abc")
	half := plainLaw(func(_, _ Word) float64 { return 1.0 / 6 })
	for want, o := range map[string]AuditOptions{
		"length is 0": {}, "adjacency is -1": {Length: 1, Adjacency: -1}, "past the limit": {Length: 20},
		"at most 64": {Length: math.MaxInt}, "sum to 0.5": {Length: 1},
	} {
		_, err := Audit(t.Context(), space, half, o)
		require.ErrorContains(t, err, want)
		require.True(t, fault.IsInput(err))
	}
}
