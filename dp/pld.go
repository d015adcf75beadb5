package dp

import "math"

const (
	// Beyond these limits only the Rényi bound is used.
	pldLeastDelta    = 1e-200
	pldMaxReleases   = 1e9
	pldMaxMechanisms = 128

	// The step is a deviation of one loss over stepsPerDeviation, as far as that
	// gives one release from minPoints to maxPoints, minPositive of them above 0, and
	// their sum at most maxWindow.
	stepsPerDeviation = 16
	minPoints         = 1 << 8
	minPositive       = 8
	maxPoints         = 1 << 13
	maxWindow         = 1 << 16
	leastStep         = 1e-12
	maxCoarsenings    = 8

	// tailShare is the part of δ that pays for the losses that are made infinite.
	tailShare = 1e-4
)

// pldEpsilon bounds ε by the privacy loss distribution of both directions. It is
// +Inf where that cannot be resolved.
func pldEpsilon(spent []expense, delta float64) float64 {
	// distance bounds the total variation, which is the δ of ε = 0. No loss of
	// addition exceeds ceiling.
	var releases, distance, ceiling float64
	for _, e := range spent {
		m, n := e.mechanism, float64(e.releases)
		releases += n
		distance += n * m.SamplingRate * math.Erf(1/(2*math.Sqrt2*m.NoiseMultiplier))
		ceiling -= n * math.Log1p(-m.SamplingRate)
	}
	const roundUp = 1 + 0x1p-40
	if delta < pldLeastDelta || releases > pldMaxReleases || len(spent) > pldMaxMechanisms {
		return math.Inf(1)
	}
	if distance*roundUp <= delta {
		return 0
	}
	epsilon := directedEpsilon(spent, removal, releases, delta)
	if ceiling *= roundUp; ceiling > epsilon {
		epsilon = max(epsilon, min(ceiling, directedEpsilon(spent, addition, releases, delta)))
	}
	return epsilon
}

// directedEpsilon bounds the ε of one direction, on the finest grid that fits.
func directedEpsilon(spent []expense, d direction, releases, delta float64) float64 {
	tail := tailShare * delta / releases
	var variance, widest, highest float64
	for _, e := range spent {
		low, high := e.mechanism.lossSpan(d, tail)
		widest, highest = max(widest, high-low), max(highest, high)
		variance += float64(e.releases) / releases * e.mechanism.lossVariance()
	}
	step := max(min(math.Sqrt(variance)/stepsPerDeviation, widest/minPoints, highest/minPositive), widest/maxPoints, leastStep)
	for range maxCoarsenings {
		sum := lossSum{step: step, releases: releases}
		for _, e := range spent {
			sum.terms = append(sum.terms, lossTerm{e.mechanism.discretize(d, step, tail), int64(e.releases)})
		}
		w := sum.window(delta)
		if w.high-w.low < maxWindow {
			return max(0, sum.epsilon(w, delta))
		}
		step *= 1.05 * float64(w.high-w.low) / maxWindow
	}
	return math.Inf(1)
}
