package synthetic

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gauntlet/gauntlet/dp/symbolic"
)

func TestTheBudgetAddsUpToEpsilon(t *testing.T) {
	for _, epsilon := range []float64{minEpsilon, 0.1, 1, math.Pi, maxEpsilon} {
		b := must(newBudget(epsilon))
		spent := float64(b.cases+b.strays+b.threshold+b.lengths+b.counts) / one
		require.LessOrEqual(t, spent, epsilon)
		require.Greater(t, spent, 0.99*epsilon)
	}
	require.Equal(t, must(newBudget(maxEpsilon)), must(newBudget(math.MaxFloat64)))
}

// With Laplace noise, this bounds the exact loss of all three kinds of count.
func TestOneCaseMovesTheCountsNoMoreThanTheSensitivity(t *testing.T) {
	random := seeded(1)
	chain := must(symbolic.Chain([]symbolic.Edge{{From: "a", To: "b"}, {From: "b", To: "b"}, {From: "b", To: "c"}}))
	attained := 0
	for trial := range 600 {
		g := must(newGrid([]*symbolic.Space{alphabet("abc"), chain, must(chain.After("a"))}[trial%3]))
		words := make([]symbolic.Word, 1+random.IntN(4))
		for i := range words {
			for range []int{0, 1, 2, 13, 24, 25, 1000, 7001}[random.IntN(8)] {
				words[i] = append(words[i], random.Int32N(6)-2)
			}
		}
		bound := []int{1, 2, 12, 24, 100}[random.IntN(5)]
		with, straysWith := g.project(words)
		without, straysWithout := g.project(words[1:])
		require.Contains(t, []int{0, 1}, len(with)-len(without))
		require.Contains(t, []int64{0, 1}, straysWith-straysWithout)
		moved, before := 0, g.count(without, bound)
		for cell, count := range g.count(with, bound) {
			moved += int(max(count-before[cell], before[cell]-count))
		}
		require.LessOrEqual(t, moved, sensitivity(bound))
		if moved == sensitivity(bound) {
			attained++
		}
	}
	require.Positive(t, attained)
}

// The mean size of Laplace noise is 1/sinh(rate). The tolerance is over 6 standard errors.
func TestEveryCountGetsTheNoiseThatItsShareBuys(t *testing.T) {
	const draws = 8000
	g, b, random := must(newGrid(alphabet("ab"))), must(newBudget(1)), seeded(1)
	sizes := make([]float64, 2+g.cells())
	for range draws {
		m := must(measure(t.Context(), g, nil, b, random))
		sizes[0] += math.Abs(float64(m.cases)) * math.Sinh(0.05)
		sizes[1] += math.Abs(float64(m.strays)) * math.Sinh(0.025)
		for cell, count := range m.counts {
			sizes[2+cell] += math.Abs(float64(count)) * math.Sinh(0.825/float64(sensitivity(m.bound)))
		}
	}
	for _, size := range sizes {
		require.InDelta(t, 1, size/draws, 0.07)
	}
}

// boundLaw is the exact law of chooseBound on its first rungs, which are 1, 2, 3 and so on.
func boundLaw(cases []symbolic.Word, long int64, rate float64, rungs int) []float64 {
	ratio, law := math.Exp(-rate), make([]float64, rungs)
	atMost := func(z float64) float64 {
		if z < 0 {
			return math.Pow(ratio, -z) / (1 + ratio)
		}
		return 1 - math.Pow(ratio, z+1)/(1+ratio)
	}
	for z := -200.0; z <= 200; z++ {
		chance := math.Pow(ratio, math.Abs(z)) * (1 - ratio) / (1 + ratio)
		for rung := range law {
			longer := slices.DeleteFunc(slices.Clone(cases), func(w symbolic.Word) bool { return len(w)-1 <= rung+1 })
			stop := atMost(float64(long) + z - float64(len(longer)))
			law[rung], chance = law[rung]+chance*stop, chance*(1-stop)
		}
	}
	return law
}

func TestTheBoundIsChosenWithinItsShare(t *testing.T) {
	const epsilon, rungs, long, draws = 10, 9, 4, 40_000
	b, random := must(newBudget(epsilon)), seeded(1)
	var cases []symbolic.Word
	for _, n := range []int{2, 3, 3, 4, 5, 5, 6, 7, 7, 9, 12} {
		cases = append(cases, make(symbolic.Word, n))
	}
	law, worst := boundLaw(cases, long, epsilon/20.0, rungs), 0.0
	for n := 1; n < 2*rungs; n++ {
		for rung, chance := range boundLaw(append(slices.Clone(cases), make(symbolic.Word, n)), long, epsilon/20.0, rungs) {
			worst = max(worst, math.Abs(math.Log(chance/law[rung])))
		}
	}
	require.LessOrEqual(t, worst, epsilon/10.0)

	// The sampler has that law, at a false-alarm rate of 10⁻⁶.
	seen, rest, statistic := make([]float64, rungs+1), 1.0, 0.0
	for range draws {
		seen[min(chooseBound(cases, long, b, random), rungs+1)-1]++
	}
	for _, chance := range law {
		rest -= chance
	}
	for rung, chance := range append(law, rest) {
		gap := seen[rung] - draws*chance
		statistic += gap * gap / (draws * chance)
	}
	require.Greater(t, distuv.ChiSquared{K: rungs}.Survival(statistic), 1e-6)
}

// provenLoss is a lower bound on the loss of an event that was seen so often under
// each of two inputs. By Clopper and Pearson's limits, it is too high with
// probability under 4·10⁻⁸.
func provenLoss(a, b, draws float64) float64 {
	if a, b = max(a, b), min(a, b); b == draws || a == 0 {
		return 0
	}
	const tail = 1e-8
	return math.Log(distuv.Beta{Alpha: a, Beta: draws - a + 1}.Quantile(tail) / distuv.Beta{Alpha: b + 1, Beta: draws - b}.Quantile(1-tail))
}

// traits lists what an observer could tell from a release.
func traits(c *Chain, words []symbolic.Word, rare [2]int32) []string {
	shown, longest := 0, 0
	for _, w := range words {
		longest = max(longest, len(w))
		for t := 1; t < len(w); t++ {
			if [2]int32{w[t-1], w[t]} == rare {
				shown++
			}
		}
	}
	inChain := slices.ContainsFunc(c.Steps(), func(s Step) bool { return [2]int32{s.From, s.To} == rare })
	return []string{
		fmt.Sprint("step in the chain ", inChain), fmt.Sprint("step shown ", shown > 0), fmt.Sprint("step shown often ", shown > 20),
		fmt.Sprint("bound ", c.Bound), fmt.Sprint("cases ", len(words)/20), fmt.Sprint("longest ", longest/20),
		fmt.Sprint("strays ", c.Strays > 0), fmt.Sprint("noise ", int(4*c.Noise)),
	}
}

// There are under 1,000 traits in all, so the false-alarm rate is under 10⁻⁴.
func TestNeighborsCannotBeToldApart(t *testing.T) {
	const epsilon, draws = 1, 2000
	space := alphabet("abcd")
	crowd := slices.Repeat([]symbolic.Word{spell(space, "ab"), spell(space, "abcb"), spell(space, "acccb")}, 40)
	long := slices.Repeat(spell(space, "d"), 400)
	observe := func(words []symbolic.Word, seed uint64) map[string]float64 {
		seen, random := map[string]float64{}, seeded(seed)
		for range draws {
			c := must(Learn(t.Context(), space, words, Options{Epsilon: epsilon, Source: random}))
			for _, trait := range traits(c, must(c.Sample(t.Context())), [2]int32{3, 3}) {
				seen[trait]++
			}
		}
		return seen
	}
	loss := func(a, b map[string]float64) (worst float64) {
		for _, seen := range []map[string]float64{a, b} {
			for trait := range seen {
				worst = max(worst, provenLoss(a[trait], b[trait], draws))
			}
		}
		return worst
	}
	alone, empty := observe(crowd, 1), observe(nil, 2)
	require.LessOrEqual(t, loss(alone, observe(append(slices.Clone(crowd), long), 3)), float64(epsilon), "a long case with a step of its own")
	require.LessOrEqual(t, loss(empty, observe([]symbolic.Word{long}, 4)), float64(epsilon), "the only case")
	require.LessOrEqual(t, loss(empty, observe([]symbolic.Word{spell(space, "a??")}, 5)), float64(epsilon), "unknown symbols")
	require.Greater(t, loss(alone, observe(append(slices.Repeat([]symbolic.Word{long}, 8), crowd...), 6)), float64(epsilon),
		"the test can tell eight such cases")
}

func TestTheDefaultSourceIsFresh(t *testing.T) {
	words := shapes[0].log(seeded(1))
	learn := func() []Step { return must(Learn(t.Context(), numbered(6), words, Options{Epsilon: 1})).Steps() }
	first := learn()
	require.NotEqual(t, first, learn())
}
