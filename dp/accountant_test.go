package dp

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gauntlet/gauntlet/internal/fault"
)

func expenses(t testing.TB, m SampledGaussian, releases int) []expense {
	t.Helper()
	var a Accountant
	require.NoError(t, a.Spend(m, releases))
	return a.spent
}

func epsilonOf(t testing.TB, a Accountant, delta float64) float64 {
	t.Helper()
	g, err := a.Guarantee(delta)
	require.NoError(t, err)
	return g.Epsilon
}

func spent(t testing.TB, m SampledGaussian, releases int, delta float64) float64 {
	t.Helper()
	return epsilonOf(t, Accountant{expenses(t, m, releases)}, delta)
}

// testdata/peers.py writes the figures, with the versions that gave them.
func TestAccountantMatchesItsPeers(t *testing.T) {
	var peers struct {
		Cases []struct {
			Rate, Noise, Delta float64
			Releases           int
			DPAccounting       float64 `json:"dp_accounting"`
			OpacusLower        float64 `json:"opacus_lower"`
			OpacusUpper        float64 `json:"opacus_upper"`
		}
		Noises []struct {
			Rate, Epsilon, Delta float64
			Releases             int
			DPAccounting         float64 `json:"dp_accounting"`
		}
	}
	raw, err := os.ReadFile("testdata/peers.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(raw, &peers))
	require.NotEmpty(t, peers.Cases)
	require.NotEmpty(t, peers.Noises)
	for _, c := range peers.Cases {
		epsilon := spent(t, SampledGaussian{c.Rate, c.Noise}, c.Releases, c.Delta)
		t.Logf("%+v: %.6g", c, epsilon)
		slack := 0.001
		if c.Releases >= 1e5 {
			slack = 0.007
		}
		assert.InEpsilon(t, c.DPAccounting, epsilon, slack, "%+v", c)
		if c.Rate == 1 {
			assert.GreaterOrEqual(t, epsilon, gaussianEpsilon(math.Sqrt(float64(c.Releases))/c.Noise, c.Delta), "%+v", c)
		}
		if c.OpacusUpper > 0 {
			assert.GreaterOrEqual(t, epsilon, c.OpacusLower, "%+v", c)
			assert.LessOrEqual(t, epsilon, c.OpacusUpper*1.001, "%+v", c)
		}
	}
	for _, c := range peers.Noises {
		noise, err := NoiseFor(Guarantee{c.Epsilon, c.Delta}, c.Rate, c.Releases)
		require.NoError(t, err)
		t.Logf("%+v: %.6g", c, noise)
		assert.InEpsilon(t, c.DPAccounting, noise, 0.001, "%+v", c)
	}
}

func logUniform(random *rand.Rand, low, high float64) float64 {
	return low * math.Pow(high/low, random.Float64())
}

func TestEpsilonLiesBetweenAnAttackAndTheRenyiBound(t *testing.T) {
	check := func(m SampledGaussian, releases int, delta float64) {
		a := Accountant{expenses(t, m, releases)}
		epsilon, name := epsilonOf(t, a, delta), fmt.Sprint(m, releases, delta)
		assert.GreaterOrEqual(t, epsilon, attackEpsilon(m, releases, delta), name)
		assert.LessOrEqual(t, epsilon, renyiEpsilon(a.spent, delta), name)
		assert.Less(t, epsilon, math.Inf(1), name)
	}
	for _, rate := range []float64{5e-324, 1e-9, 1 - 1e-16, 1} {
		for _, noise := range []float64{minNoise, 1, maxNoise} {
			for _, releases := range []int{1, 1e6, math.MaxInt} {
				for _, delta := range []float64{5e-324, 1e-150, 0.999} {
					check(SampledGaussian{rate, noise}, releases, delta)
				}
			}
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		m := SampledGaussian{logUniform(random, 1e-6, 1), logUniform(random, 0.05, 100)}
		check(m, int(logUniform(random, 1, 1e6)), logUniform(random, 1e-20, 0.1))
	}
}

func TestEpsilonIsMonotone(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 30 {
		q, z := logUniform(random, 1e-3, 0.9), logUniform(random, 0.4, 50)
		releases, delta := int(logUniform(random, 1, 1e4)), logUniform(random, 1e-12, 1e-5)
		epsilon, name := spent(t, SampledGaussian{q, z}, releases, delta), fmt.Sprint(q, z, releases, delta)
		assert.Greater(t, spent(t, SampledGaussian{q, z}, releases+1, delta), epsilon, name)
		assert.Greater(t, spent(t, SampledGaussian{q * 1.01, z}, releases, delta), epsilon, name)
		assert.Less(t, spent(t, SampledGaussian{q, z * 1.01}, releases, delta), epsilon, name)
		assert.Less(t, spent(t, SampledGaussian{q, z}, releases, delta*1.1), epsilon, name)
	}
}

func TestGuaranteeDependsOnlyOnWhatWasSpent(t *testing.T) {
	mechanisms := []SampledGaussian{{0.1, 1}, {0.02, 3}, {0.1, 0.8}}
	var stepwise, atOnce Accountant
	before := 0.0
	for round := range 30 {
		require.NoError(t, stepwise.Spend(mechanisms[round%3], 1))
		epsilon := epsilonOf(t, stepwise, 1e-5)
		assert.Greater(t, epsilon, 0.999*before)
		before = epsilon
	}
	for _, i := range []int{2, 0, 1} {
		require.NoError(t, atOnce.Spend(mechanisms[i], 10))
	}
	assert.Equal(t, before, epsilonOf(t, atOnce, 1e-5))
}

// Gaussian releases add up to one whose 1/z² is the sum of theirs.
func TestMixedReleasesCompose(t *testing.T) {
	for kinds, slack := range map[int]float64{2: 1.002, 20: 1.002, pldMaxMechanisms + 1: 1.1} {
		var a Accountant
		precision := 0.0
		for i := range kinds {
			noise := 3 + float64(i)
			require.NoError(t, a.Spend(SampledGaussian{1, noise}, 1+i%3))
			precision += float64(1+i%3) / (noise * noise)
		}
		exact := gaussianEpsilon(math.Sqrt(precision), 1e-5)
		assert.GreaterOrEqual(t, epsilonOf(t, a, 1e-5), exact)
		assert.Less(t, epsilonOf(t, a, 1e-5), exact*slack)
	}
}

func TestWhatRevealsNothingCostsNothing(t *testing.T) {
	assert.Zero(t, spent(t, SampledGaussian{0.5, 1}, 0, 1e-5))
	assert.Zero(t, spent(t, SampledGaussian{0, 1}, 10, 1e-5))
	// The participant joins at all with a probability just below δ, then just above.
	assert.Zero(t, spent(t, SampledGaussian{1e-6, minNoise}, 9, 1e-5))
	assert.Greater(t, spent(t, SampledGaussian{1e-6, minNoise}, 11, 1e-5), 4000.0)
}

func TestNoiseForIsTheLeastThatSuffices(t *testing.T) {
	for _, c := range []struct {
		target   Guarantee
		rate     float64
		releases int
	}{
		{Guarantee{0.1, 1e-6}, 0.1, 300}, {Guarantee{50, 1e-6}, 0.1, 300}, {Guarantee{1, 1e-5}, 1, 1},
		{Guarantee{1e-4, 1e-3}, 0.01, 10}, {Guarantee{2, 1e-30}, 1e-3, 1e6}, {Guarantee{2, 1e-250}, 0.5, 10},
	} {
		noise, err := NoiseFor(c.target, c.rate, c.releases)
		require.NoError(t, err)
		assert.LessOrEqual(t, spent(t, SampledGaussian{c.rate, noise}, c.releases, c.target.Delta), c.target.Epsilon, "%+v", c)
		assert.Greater(t, spent(t, SampledGaussian{c.rate, noise * 0.99999}, c.releases, c.target.Delta), c.target.Epsilon, "%+v", c)
	}
	noise, err := NoiseFor(Guarantee{1e9, 1e-5}, 0.1, 10)
	require.NoError(t, err)
	assert.InEpsilon(t, minNoise, noise, 2e-6)
}

func TestAccountantRefusesBadInput(t *testing.T) {
	var a Accountant
	for _, m := range []SampledGaussian{{-0.1, 1}, {1.1, 1}, {math.NaN(), 1}, {0.1, 0}, {0.1, math.NaN()}, {0.1, math.Inf(1)}} {
		assert.True(t, fault.IsInput(a.Spend(m, 1)), "%+v", m)
	}
	require.ErrorContains(t, a.Spend(SampledGaussian{0.1, 1}, -1), "cannot be -1")
	require.NoError(t, a.Spend(SampledGaussian{0.1, 1}, math.MaxInt))
	require.ErrorContains(t, a.Spend(SampledGaussian{0.1, 1}, 1), "cannot exceed")
	for _, g := range []Guarantee{{1, 0}, {1, 1}, {1, math.NaN()}, {0, 1e-5}, {math.NaN(), 1e-5}, {1e-6, 1e-9}} {
		_, err := NoiseFor(g, 0.1, 10)
		assert.True(t, fault.IsInput(err), "%+v", g)
	}
}

func BenchmarkAccountant(b *testing.B) {
	for _, c := range []struct {
		SampledGaussian
		releases int
	}{{SampledGaussian{0.1, 1}, 100}, {SampledGaussian{0.04, 1.5}, 2250}, {SampledGaussian{0.001, 0.8}, 1e4}, {SampledGaussian{0.01, 5}, 1e6}} {
		a := Accountant{expenses(b, c.SampledGaussian, c.releases)}
		target := Guarantee{epsilonOf(b, a, 1e-5), 1e-5}
		name := fmt.Sprintf("q=%v,z=%v,T=%v", c.SamplingRate, c.NoiseMultiplier, c.releases)
		b.Run("Guarantee/"+name, func(b *testing.B) {
			for b.Loop() {
				epsilonOf(b, a, 1e-5)
			}
		})
		b.Run("NoiseFor/"+name, func(b *testing.B) {
			for b.Loop() {
				_, err := NoiseFor(target, c.SamplingRate, c.releases)
				require.NoError(b, err)
			}
		})
	}
}
