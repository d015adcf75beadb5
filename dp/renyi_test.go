package dp

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/floats"
)

// The figure is from opacus/tests/accountants_test.py at 06cfae2.
func TestRenyiMatchesOpacus(t *testing.T) {
	assert.InEpsilon(t, 7.32911117143, renyiEpsilon(expenses(t, SampledGaussian{0.04, 1.5}, 2250), 1e-5), 1e-8)
}

// The figures are from rdp_privacy_accountant_test.py of dp_accounting at 0b109e9.
func TestRenyiMatchesGoogle(t *testing.T) {
	m := SampledGaussian{SamplingRate: 0.01, NoiseMultiplier: 2.5}
	for order, want := range map[float64]float64{2.5: 1.08548710e-03, 5: 2.18075656e-03, 50: 2.38460375e-02, 100: 1.67416308e02} {
		assert.InEpsilon(t, want, 50*m.renyi(order), 1e-3, "order %v", order)
	}
	// At order 1.5 its figure is 3% above the integral, and TensorFlow Privacy's is 0.00065.
	assert.InDelta(t, 0.00065, 50*m.renyi(1.5), 1e-6)
	assert.Less(t, 50*m.renyi(1.5), 6.70579741e-04)

	assert.InEpsilon(t, 1.32783806176, epsilonAt(32, 1.1, 1e-5), 1e-10)
	assert.InEpsilon(t, 1, renyiEpsilon(expenses(t, SampledGaussian{1, 4.530877117}, 1), 1e-6), 1e-3)
}

// integrated is the definition of the divergence, by the trapezoid rule.
func integrated(m SampledGaussian, order float64) float64 {
	var logs []float64
	variance, step := m.NoiseMultiplier*m.NoiseMultiplier, min(m.NoiseMultiplier, m.NoiseMultiplier*m.NoiseMultiplier)/8
	for i := 0.0; i*step < order+24*m.NoiseMultiplier; i++ {
		x := i*step - 12*m.NoiseMultiplier
		ratio := floats.LogSumExp([]float64{math.Log1p(-m.SamplingRate), math.Log(m.SamplingRate) + (2*x-1)/(2*variance)})
		logs = append(logs, order*ratio-x*x/(2*variance))
	}
	return (floats.LogSumExp(logs) + math.Log(step/math.Sqrt(2*math.Pi*variance))) / (order - 1)
}

func TestDivergenceMatchesItsIntegral(t *testing.T) {
	for _, rate := range []float64{1e-4, 0.01, 0.1, 0.5, 0.99, 1} {
		for _, noise := range []float64{0.1, 0.7, 2.5, 30, 1e3} {
			for _, order := range []float64{1.1, 1.5, 2, 3.7, 10.9, 32, 256} {
				m := SampledGaussian{SamplingRate: rate, NoiseMultiplier: noise}
				want := integrated(m, order)
				assert.InDelta(t, want, m.renyi(order), 1e-6*math.Abs(want)+1e-10, "%+v at order %v", m, order)
			}
		}
	}
}
