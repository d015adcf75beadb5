package dp

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
)

var directions = []direction{removal, addition}

func TestWithoutSamplingEpsilonIsJustAboveTheExactOne(t *testing.T) {
	require.InDelta(t, 4.37718, gaussianEpsilon(1, 1e-5), 1e-5)
	require.InDelta(t, 33.1037, gaussianEpsilon(5, 1e-5), 1e-4)
	for _, noise := range []float64{minNoise, 0.2, 1, 30, maxNoise} {
		for releases, slack := range map[int]float64{1: 1.01, 50: 1.01, 1e6: 1.05} {
			for _, delta := range []float64{1e-5, 1e-14, 1e-100} {
				exact := gaussianEpsilon(math.Sqrt(float64(releases))/noise, delta)
				epsilon := pldEpsilon(expenses(t, SampledGaussian{1, noise}, releases), delta)
				assert.GreaterOrEqual(t, epsilon, exact, fmt.Sprint(noise, releases, delta))
				assert.Less(t, epsilon, exact*slack, fmt.Sprint(noise, releases, delta))
			}
		}
	}
}

// justAbove requires an ε to be at least the true one, and to exceed it by less than
// 0.001 plus the share slack of itself.
func justAbove(t *testing.T, epsilon, delta, slack float64, trueDelta func(epsilon float64) float64, name string) {
	t.Helper()
	assert.LessOrEqual(t, trueDelta(epsilon), delta, name)
	assert.Greater(t, trueDelta((1-slack)*epsilon-0.001), delta, name)
}

func TestEachDirectionOfOneAndTwoReleasesIsJustAboveTheExactOne(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 25 {
		first := SampledGaussian{logUniform(random, 1e-3, 1), logUniform(random, 0.4, 10)}
		second := SampledGaussian{logUniform(random, 1e-3, 1), logUniform(random, 0.4, 10)}
		delta := logUniform(random, 1e-13, 1e-5)
		// The ε of addition is the smaller one here, and only a few steps of its grid.
		for d, slack := range map[direction]float64{removal: 0.005, addition: 0.15} {
			name := fmt.Sprint(first, second, d, delta)
			one := []expense{{mechanism: first, releases: 1}}
			justAbove(t, directedEpsilon(one, d, 1, delta), delta, slack, func(e float64) float64 { return deltaOfOne(first, d, e) }, name)
			two := append(one, expense{mechanism: second, releases: 1})
			justAbove(t, directedEpsilon(two, d, 2, delta), delta, slack, func(e float64) float64 { return deltaOfTwo(first, second, d, e) }, name)
		}
	}
}

func TestEachDirectionOfManyReleasesIsJustAboveTheExactOne(t *testing.T) {
	for m, releases := range map[SampledGaussian]int{{0.04, 1.5}: 2250, {0.5, 2}: 200, {0.9, 30}: 5000, {0.01, 5}: 1e6} {
		for _, delta := range []float64{1e-3, 1e-12, 1e-40} {
			for _, d := range directions {
				epsilon := directedEpsilon([]expense{{mechanism: m, releases: releases}}, d, float64(releases), delta)
				justAbove(t, epsilon, delta, 0.02, func(e float64) float64 { return deltaOfMany(m, d, releases, e) }, fmt.Sprint(m, d, delta))
			}
		}
	}
}

// The grid is coarse and its tails are heavy, so that a mass in the wrong place shows.
func TestGridMeetsTheTrueDeltaAtItsPointsAndIsAboveItBetween(t *testing.T) {
	const step, tail = 0.125, 1e-3
	for _, m := range []SampledGaussian{{0.3, 0.7}, {1, 2}, {0.01, 0.5}} {
		for _, d := range directions {
			g := m.discretize(d, step, tail)
			assert.InDelta(t, 1+1e-12, floats.Sum(g.mass)+g.infinite, 1e-12)
			for k := float64(g.first); k <= float64(g.last()+2); k += 0.25 {
				delta := g.infinite
				for i, mass := range g.mass {
					delta += mass * max(0, -math.Expm1((k-float64(g.first)-float64(i))*step))
				}
				exact := deltaOfOne(m, d, k*step)
				assert.GreaterOrEqual(t, delta, exact, fmt.Sprint(m, d, k))
				if k == math.Trunc(k) {
					assert.InDelta(t, exact, delta, g.infinite+1e-12, fmt.Sprint(m, d, k))
				}
			}
		}
	}
}

// Direct convolution adds only positive numbers, so even its tiny masses are accurate.
func convolveDirectly(g lossGrid, count int) []float64 {
	sum := []float64{1}
	for range count {
		next := make([]float64, len(sum)+len(g.mass)-1)
		for i, mass := range g.mass {
			floats.AddScaled(next[i:i+len(sum)], mass, sum)
		}
		sum = next
	}
	return sum
}

func TestTransformsStayWithinTheirErrorBound(t *testing.T) {
	for _, count := range []int{1, 7, 200} {
		g := SampledGaussian{0.05, 1}.discretize(removal, 0.05, 1e-12)
		s := lossSum{[]lossTerm{{g, int64(count)}}, 0.05, float64(count)}
		w := s.window(1e-9)
		got := s.convolve(w)
		want := make([]float64, len(got.mass))
		for i, mass := range convolveDirectly(g, count) {
			k := g.first*int64(count) + int64(i)
			want[k&int64(len(want)-1)] += math.Exp(math.Log(mass) + w.tilt*float64(k-got.top) - got.logScale)
		}
		assert.Less(t, floats.Distance(want, got.mass, 2), got.err)
		assert.Less(t, got.err, 1e-11)
	}
}

func TestAPoorWindowNeverLowersEpsilon(t *testing.T) {
	const count, step, delta = 40, 0.05, 1e-22
	g := SampledGaussian{0.3, 1.5}.discretize(removal, step, 1e-30)
	s, masses := lossSum{[]lossTerm{{g, count}}, step, count}, convolveDirectly(g, count)
	exact := largest(0, 100, func(epsilon float64) bool {
		sum := 0.0
		for i, mass := range masses {
			sum += mass * max(0, -math.Expm1(epsilon-float64(g.first*count+int64(i))*step))
		}
		return sum > delta
	})
	good := s.window(delta)
	assert.InEpsilon(t, exact, s.epsilon(good, delta), 1e-3)
	// Too little tilt drowns δ in rounding, and a narrow window wraps around.
	for _, tilt := range []float64{0, 0.2, 1, 3} {
		for _, width := range []int64{15, 127, 511, 4095} {
			for _, high := range []int64{int64(exact/step) - 5, int64(exact/step) + 10, good.high} {
				w := window{low: high - width, high: high, tilt: tilt * good.tilt, beyond: floats.Sum(masses[high+1-g.first*count:])}
				assert.GreaterOrEqual(t, s.epsilon(w, delta), exact, "%+v", w)
			}
		}
	}
	assert.GreaterOrEqual(t, good.beyond, floats.Sum(masses[good.high+1-g.first*count:]))
}
