package dp

import (
	"cmp"
	"math"

	"github.com/gauntlet/gauntlet/internal/fault"
)

const (
	// noiseTolerance is the relative width at which the search ends.
	noiseTolerance = 1e-6
	// maxSecants is the number of steps after which the search only bisects.
	maxSecants = 24
)

// NoiseFor returns the least noise multiplier, to one part in a million, with
// which an Accountant finds that many releases at a sampling rate to meet the target.
func NoiseFor(target Guarantee, rate float64, releases int) (float64, error) {
	if !(0 < target.Epsilon && target.Epsilon <= math.MaxFloat64) {
		return 0, fault.Inputf("ε must be finite and above 0, not %v", target.Epsilon)
	}
	cost := func(noise float64) (float64, error) {
		var a Accountant
		spendErr := a.Spend(SampledGaussian{SamplingRate: rate, NoiseMultiplier: noise}, releases)
		g, err := a.Guarantee(target.Delta)
		return g.Epsilon, cmp.Or(spendErr, err)
	}
	least, err := cost(maxNoise)
	if err != nil {
		return 0, err
	}
	if least > target.Epsilon {
		return 0, fault.Inputf("ε = %v is out of reach: the noise multiplier %v still gives %.3g", target.Epsilon, maxNoise, least)
	}

	// log ε is nearly linear in the log of the noise, which suits false position. An end
	// that stays twice in a row has its excess halved, so that both ends close in.
	low, high := minNoise, maxNoise
	lowExcess, highExcess := math.Inf(1), math.Log(least/target.Epsilon)
	sufficed := true
	for i := 0; high > low*(1+noiseTolerance); i++ {
		share := lowExcess / (lowExcess - highExcess)
		if !(0 < share && share <= 1) || i >= maxSecants {
			share = 0.5
		}
		const margin = 1 + noiseTolerance/2
		noise := min(max(low*math.Pow(high/low, share), low*margin), high/margin)
		epsilon, err := cost(noise)
		if err != nil {
			return 0, err
		}
		suffices := epsilon <= target.Epsilon
		if suffices == sufficed {
			lowExcess, highExcess = lowExcess/2, highExcess/2
		}
		if sufficed = suffices; suffices {
			high, highExcess = noise, math.Log(epsilon/target.Epsilon)
		} else {
			low, lowExcess = noise, math.Log(epsilon/target.Epsilon)
		}
	}
	return high, nil
}
