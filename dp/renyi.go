package dp

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

const (
	// A series ends once its terms are below e^negligible of the sum, or at maxTerms.
	negligible = -34
	maxTerms   = 20_000
)

// orders are the Rényi orders that are tried. They include the defaults of Opacus.
var orders = func() (all []float64) {
	for tenths := 11; tenths < 110; tenths++ {
		all = append(all, float64(tenths)/10)
	}
	for whole := 11; whole < 64; whole++ {
		all = append(all, float64(whole))
	}
	return append(all, 64, 80, 96, 128, 192, 256, 384, 512, 768, 1024)
}()

// renyiEpsilon returns the least ε that any order gives. It is looser than the
// privacy loss distribution's, but needs no grid and so holds at any scale.
func renyiEpsilon(spent []expense, delta float64) float64 {
	epsilon := math.Inf(1)
	for i, order := range orders {
		total := 0.0
		for _, e := range spent {
			total += float64(e.releases) * e.divergences[i]
		}
		epsilon = min(epsilon, epsilonAt(order, total, delta))
	}
	return epsilon
}

// divergences returns the divergence of one release at each of the orders.
func (m SampledGaussian) divergences() []float64 {
	all := make([]float64, len(orders))
	for i, order := range orders {
		all[i] = m.renyi(order)
	}
	return all
}

// renyi returns the Rényi divergence of one release, at an order α above 1.
//
// It is log(A)/(α−1), where A is the mean of (1 − q + q·e^((2x−1)/2σ²))^α over
// x ~ N(0, σ²) (Mironov, Talwar and Zhang, 2019).
func (m SampledGaussian) renyi(order float64) float64 {
	switch {
	case m.SamplingRate == 0:
		return 0
	case m.SamplingRate == 1:
		return order / (2 * m.NoiseMultiplier * m.NoiseMultiplier)
	case order == math.Trunc(order):
		return max(0, m.wholeMoment(order)/(order-1))
	}
	return max(0, m.fractionalMoment(order)/(order-1))
}

// logTerm is the log of the mean of (q·e^((2x−1)/2σ²))^k · (1−q)^(α−k).
func (m SampledGaussian) logTerm(order, k float64) float64 {
	return k*math.Log(m.SamplingRate) + (order-k)*math.Log1p(-m.SamplingRate) + k*(k-1)/(2*m.NoiseMultiplier*m.NoiseMultiplier)
}

// wholeMoment returns log A by the binomial theorem.
func (m SampledGaussian) wholeMoment(order float64) float64 {
	terms, logBinomial := make([]float64, int(order)+1), 0.0
	for i := range terms {
		k := float64(i)
		terms[i] = logBinomial + m.logTerm(order, k)
		logBinomial += math.Log((order - k) / (k + 1))
	}
	return floats.LogSumExp(terms)
}

// fractionalMoment returns log A by two binomial series, one on each side of the
// x at which the two summands are equal. Past α their terms alternate and shrink,
// so ending on a positive one errs upward.
func (m SampledGaussian) fractionalMoment(order float64) float64 {
	split := m.NoiseMultiplier*m.NoiseMultiplier*(math.Log1p(-m.SamplingRate)-math.Log(m.SamplingRate)) + 0.5
	// The sum so far is sum·e^scale.
	sum, scale := 0.0, math.Inf(-1)
	logBinomial, sign := 0.0, 1.0
	for k := 0.0; ; k++ {
		below := logBinomial + m.logTerm(order, k) + logNormalCDF((split-k)/m.NoiseMultiplier)
		above := logBinomial + m.logTerm(order, order-k) + logNormalCDF((order-k-split)/m.NoiseMultiplier)
		largest := max(below, above)
		if largest > scale {
			sum, scale = sum*math.Exp(scale-largest), largest
		}
		sum += sign * (math.Exp(below-scale) + math.Exp(above-scale))
		if k > order && sign > 0 && (largest-scale < negligible || k > maxTerms) {
			return scale + math.Log(sum)
		}
		logBinomial += math.Log(math.Abs(order-k) / (k + 1))
		if k > order {
			sign = -sign
		}
	}
}

// logNormalCDF is log Φ(x), also where Φ underflows.
func logNormalCDF(x float64) float64 {
	if x > -35 {
		return math.Log(math.Erfc(-x/math.Sqrt2) / 2)
	}
	r := 1 / (x * x)
	return -x*x/2 - math.Log(-x*math.Sqrt(2*math.Pi)) + math.Log1p(r*(-1+r*(3+r*(-15+r*105))))
}

// epsilonAt turns a Rényi divergence into the ε of a δ (Canonne, Kamath and
// Steinke, 2020).
func epsilonAt(order, divergence, delta float64) float64 {
	return max(0, divergence+math.Log1p(-1/order)-math.Log(delta*order)/(order-1))
}
