package dp

import (
	"math"
	"math/cmplx"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
)

// The functions here find ε or δ with no grid of losses and no transform.

// gaussianEpsilon is the exact ε of a unit normal shifted by mu (Balle and Wang, 2018).
func gaussianEpsilon(mu, delta float64) float64 {
	return largest(0, mu*(mu/2+40), func(epsilon float64) bool {
		first := logNormalCDF(mu/2 - epsilon/mu)
		return first+math.Log(-math.Expm1(epsilon+logNormalCDF(-mu/2-epsilon/mu)-first)) > math.Log(delta)
	})
}

// attackEpsilon is a lower bound on ε. An event with the probability P with the
// participant and Q without shows that e^ε ≥ (P − δ)/Q. The events tried are that the
// largest output, or the sum of all, passes a threshold.
func attackEpsilon(m SampledGaussian, releases int, delta float64) (epsilon float64) {
	q, shift, n := m.SamplingRate, 1/m.NoiseMultiplier, float64(releases)
	try := func(logP, logQ float64) {
		if logP > math.Log(delta)+1e-6 {
			epsilon = max(epsilon, logP+math.Log(-math.Expm1(math.Log(delta)-logP))-logQ-1e-12)
		}
	}
	for t := 0.0; t < shift+38; t += 0.05 {
		one := (1-q)*distuv.UnitNormal.CDF(-t) + q*distuv.UnitNormal.CDF(shift-t)
		if one > 1e-300 {
			try(math.Log(-math.Expm1(n*math.Log1p(-one))), math.Log(n)+logNormalCDF(-t))
		}
	}
	if releases > 1e6 || q == 1 {
		return epsilon
	}
	// Leaving out unlikely numbers of joins only lowers P.
	var joins, logChances []float64
	spread := 12*math.Sqrt(n*q*(1-q)) + 30
	for k := max(0, math.Floor(n*q-spread)); k <= min(n, n*q+spread); k++ {
		joins, logChances = append(joins, k), append(logChances, distuv.Binomial{N: n, P: q}.LogProb(k))
	}
	logs := make([]float64, len(joins))
	for above := 0.0; above < 12; above += 0.5 {
		t := shift*q*math.Sqrt(n) + above*math.Sqrt(1+shift*shift*q*(1-q))
		for i, k := range joins {
			logs[i] = logChances[i] + logNormalCDF(k*shift/math.Sqrt(n)-t)
		}
		try(floats.LogSumExp(logs), logNormalCDF(-t))
	}
	return epsilon
}

// eachOutput visits the nodes of the trapezoid rule for the first neighbor's output,
// with the loss at each.
func eachOutput(m SampledGaussian, d direction, reach, width float64, visit func(weight, loss float64)) {
	q, shift := m.SamplingRate, 1/m.NoiseMultiplier
	for i := 0.0; i*width < shift+2*reach; i++ {
		t := i*width - reach
		weight, ratio := width*distuv.UnitNormal.Prob(t), 1-q+q*math.Exp(shift*(t-shift/2))
		if d == removal {
			weight *= ratio
		}
		visit(weight, float64(d)*math.Log(ratio))
	}
}

// deltaOfOne is the exact δ of one release, at an ε of either sign.
func deltaOfOne(m SampledGaussian, d direction, epsilon float64) float64 {
	q, z, phi := m.SamplingRate, m.NoiseMultiplier, distuv.UnitNormal.CDF
	t := z*math.Log(max(0, math.Exp(float64(d)*epsilon)-1+q)/q) + 1/(2*z)
	if d == removal {
		return q*phi(1/z-t) + (1-q-math.Exp(epsilon))*phi(-t)
	}
	return phi(t) - math.Exp(epsilon)*((1-q)*phi(t)+q*phi(t-1/z))
}

// deltaOfTwo averages the δ of the second release over the loss of the first.
func deltaOfTwo(first, second SampledGaussian, d direction, epsilon float64) (delta float64) {
	eachOutput(first, d, 16, 1e-3, func(weight, loss float64) { delta += weight * deltaOfOne(second, d, epsilon-loss) })
	return delta
}

// deltaOfMany inverts the Laplace transform of δ, which is M(s)^T/(s(s+1)) for the
// moment function M of one loss, along the vertical line through its saddle point.
func deltaOfMany(m SampledGaussian, d direction, releases int, epsilon float64) float64 {
	logIntegrand := func(s complex128) complex128 {
		var moment complex128
		eachOutput(m, d, 14, 0.125, func(weight, loss float64) { moment += complex(weight, 0) * cmplx.Exp(s*complex(loss, 0)) })
		return complex(float64(releases), 0)*cmplx.Log(moment) - s*complex(epsilon, 0) - cmplx.Log(s*(s+1))
	}
	saddle := 1e-3
	for real(logIntegrand(complex(saddle*1.05, 0))) < real(logIntegrand(complex(saddle, 0))) {
		saddle *= 1.05
	}
	width, peak := saddle/100, real(cmplx.Exp(logIntegrand(complex(saddle, 0))))
	sum := peak / 2
	for i := 1.0; ; i++ {
		term := cmplx.Exp(logIntegrand(complex(saddle, i*width)))
		if sum += real(term); !(cmplx.Abs(term) > 1e-12*peak) {
			return sum * width / math.Pi
		}
	}
}
