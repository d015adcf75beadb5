package dp

import (
	"math"
	"math/bits"
	"math/cmplx"

	"gonum.org/v1/gonum/dsp/fourier"
)

// vanished is the log of a modulus below which a coefficient is charged as error
// and not computed.
const vanished = -60

// tiltedSum is the distribution of a sum, tilted and wrapped around a circle. Up to
// rounding, the probability of the grid point k is at most
// mass[k mod len(mass)]·e^(logScale + θ(top−k)): what wraps around only adds to it.
type tiltedSum struct {
	mass     []float64
	logScale float64
	top      int64
	// err bounds the Euclidean norm of the transforms' error in mass.
	err float64
}

// convolve raises the transform of each term to its count, and transforms back.
func (s lossSum) convolve(w window) tiltedSum {
	stages := bits.Len64(uint64(w.high - w.low))
	n := 1 << stages
	fft := fourier.NewFFT(n)
	// Each stage of a transform adds a few roundings of the input's total, which is 1.
	// The extra stages pay for the logarithms and exponentials of a power.
	slip := 0x1p-50 * float64(stages+4)

	t := tiltedSum{mass: make([]float64, n)}
	// A coefficient of the sum is e^logs, and its error at most reach·growth.
	logs, spectrum := make([]complex128, n/2+1), make([]complex128, n/2+1)
	logReach, growth := make([]float64, n/2+1), make([]float64, n/2+1)
	for _, term := range s.terms {
		count, logTotal := float64(term.count), math.Log(term.tiltedMass(w.tilt))
		t.logScale += count * logTotal
		t.top += term.count * term.last()
		clear(t.mass)
		for i, mass := range term.mass {
			k := term.first + int64(i)
			t.mass[k&int64(n-1)] += mass * math.Exp(w.tilt*float64(k-term.last())-logTotal)
		}
		small := math.Exp(vanished/count) - slip
		for j, c := range fft.Coefficients(spectrum, t.mass) {
			modulus := math.Sqrt(real(c)*real(c) + imag(c)*imag(c))
			if modulus < small {
				logReach[j] = math.Inf(-1)
				continue
			}
			logs[j] += complex(count*math.Log(modulus), count*cmplx.Phase(c))
			logReach[j] += count * math.Log(modulus+slip)
			growth[j] += count * slip / (modulus + slip)
		}
	}

	squares := 0.0
	dropped := 2 * math.Exp(vanished)
	for j := range spectrum {
		err := dropped
		if spectrum[j] = 0; logReach[j] > vanished {
			spectrum[j] = cmplx.Exp(logs[j]) / complex(float64(n), 0)
			// The last slip is that of the inverse transform.
			err = math.Exp(logReach[j]) * (growth[j] + slip)
		}
		squares += 2 * err * err
	}
	t.err = math.Sqrt(squares / float64(n))
	fft.Sequence(t.mass, spectrum)
	return t
}

// epsilon returns the least ε in the window at which a bound on the sum's δ is at
// most delta, or +Inf. That δ is the mean of max(0, 1 − e^(ε−loss)).
func (s lossSum) epsilon(w window, delta float64) float64 {
	budget, drift := delta-w.beyond, 0.0
	for _, term := range s.terms {
		budget -= float64(term.count) * term.infinite
		drift += float64(term.count) * term.drift
	}
	if !(budget > 0) {
		return math.Inf(1)
	}
	t := s.convolve(w)
	// The relative rounding of the tilted masses compounds over the releases. That of
	// the sums below does not.
	logBudget := math.Log(budget) - t.logScale - 0x1p-38*s.releases - 0x1p-30

	// With ε at a grid point, the mass d points above it counts e^(−θd)·(1 − e^(−d·step)).
	// The transforms' error adds at most its norm times the norm of these weights.
	ratio, gap := math.Exp(-w.tilt), -math.Expm1(-s.step)
	squares := 0.0
	for d, decay := int64(1), ratio; d <= w.high-w.low && decay > 1e-100; d, decay = d+1, decay*ratio {
		weight := decay * min(1, float64(d)*s.step)
		squares += weight * weight
	}
	noise := 2 * t.err * math.Sqrt(squares)

	// above is the mass over point k, and owed is its part of δ. Both are tilted.
	var above, owed, before float64
	for k := w.high; k >= w.low; k-- {
		used := (owed + noise) * math.Exp(w.tilt*float64(t.top-k)-logBudget)
		if !(used <= 1) {
			if k == w.high {
				return math.Inf(1)
			}
			// δ is convex in e^ε, so the chord between two grid points lies above it.
			return float64(k+1)*s.step + math.Log1p(-gap*(1-before)/(used-before)) + drift
		}
		above += max(0, t.mass[k&int64(len(t.mass)-1)])
		above, owed, before = ratio*above, ratio*((1-gap)*owed+gap*above), used
	}
	return float64(w.low)*s.step + drift
}
