package dp

import (
	"cmp"
	"math"
	"slices"

	"github.com/gauntlet/gauntlet/internal/fault"
)

// The range of noise multipliers in which the accountant is accurate.
const (
	minNoise = 0.01
	maxNoise = 1e4
)

// SampledGaussian is one release of a sum with Gaussian noise. Each participant
// joins it independently and in secret, and adds a vector no longer than S.
type SampledGaussian struct {
	// SamplingRate is each participant's probability of joining.
	SamplingRate float64
	// NoiseMultiplier is the deviation of the noise on the sum over S, from 0.01 to 10,000.
	NoiseMultiplier float64
}

func (m SampledGaussian) check() error {
	if !(0 <= m.SamplingRate && m.SamplingRate <= 1) {
		return fault.Inputf("the sampling rate must be from 0 to 1, not %v", m.SamplingRate)
	}
	if !(minNoise <= m.NoiseMultiplier && m.NoiseMultiplier <= maxNoise) {
		return fault.Inputf("the noise multiplier must be from %v to %v, not %v", minNoise, maxNoise, m.NoiseMultiplier)
	}
	return nil
}

// Accountant adds up the privacy that releases cost, where neighbors differ by
// one participant's presence. The zero value has spent nothing.
type Accountant struct {
	// spent is sorted by mechanism, so that the order of spending changes no digit.
	spent []expense
}

// expense is all releases of a mechanism, with the Rényi divergence of one at each order.
type expense struct {
	mechanism   SampledGaussian
	releases    int
	divergences []float64
}

// Spend records a number of releases.
func (a *Accountant) Spend(m SampledGaussian, releases int) error {
	if releases < 0 {
		return fault.Inputf("the number of releases cannot be %d", releases)
	}
	if err := m.check(); err != nil || releases == 0 || m.SamplingRate == 0 {
		return err
	}
	i, found := slices.BinarySearchFunc(a.spent, m, func(e expense, m SampledGaussian) int {
		return cmp.Or(cmp.Compare(e.mechanism.SamplingRate, m.SamplingRate), cmp.Compare(e.mechanism.NoiseMultiplier, m.NoiseMultiplier))
	})
	if !found {
		a.spent = slices.Insert(a.spent, i, expense{mechanism: m, divergences: m.divergences()})
	}
	if releases > math.MaxInt-a.spent[i].releases {
		return fault.Inputf("the number of releases cannot exceed %d", math.MaxInt)
	}
	a.spent[i].releases += releases
	return nil
}

// Guarantee returns an ε that holds for all releases so far, and is never below
// the true one. It is the lesser of the bounds from the privacy loss distribution
// and from Rényi divergences, and depends only on δ and on how often each
// mechanism was spent.
func (a *Accountant) Guarantee(delta float64) (Guarantee, error) {
	if !(0 < delta && delta < 1) {
		return Guarantee{}, fault.Inputf("δ must be above 0 and below 1, not %v", delta)
	}
	if len(a.spent) == 0 {
		return Guarantee{Delta: delta}, nil
	}
	return Guarantee{Epsilon: min(pldEpsilon(a.spent, delta), renyiEpsilon(a.spent, delta)), Delta: delta}, nil
}
