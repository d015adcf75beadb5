package dp

import "math"

// direction is the order of two neighbors. Its value is the sign with which the
// privacy loss grows with the output.
type direction float64

const (
	// removal compares the output with a participant to the output without.
	removal direction = 1
	// addition compares them the other way around.
	addition direction = -1
)

// leastMass is added to every mass, which covers whatever underflows.
const leastMass = 1e-250

// lossGrid is the distribution of one release's privacy loss, on the multiples
// of a step. It gives at least the true δ at every ε, also under composition.
type lossGrid struct {
	// mass[i] is the probability of the loss (first+i)·step.
	mass  []float64
	first int64
	// infinite is the probability of an infinite loss.
	infinite float64
	// drift bounds how far rounding has moved any loss.
	drift float64
}

func (g lossGrid) last() int64 { return g.first + int64(len(g.mass)) - 1 }

// lossAt is the loss of removal at an output t, in deviations of the noise:
// log(1 − q + q·e^(t/z − 1/2z²)).
func (m SampledGaussian) lossAt(t float64) float64 {
	shift := 1 / m.NoiseMultiplier
	return logAdd(math.Log1p(-m.SamplingRate), math.Log(m.SamplingRate)+shift*(t-shift/2))
}

func logAdd(a, b float64) float64 { return max(a, b) + math.Log1p(math.Exp(-math.Abs(a-b))) }

// lossSpan returns a range that holds 0, and that the loss leaves on either side
// with a probability of about tail at most.
func (m SampledGaussian) lossSpan(d direction, tail float64) (low, high float64) {
	// The normal tail beyond √(2·log(1/p)) is below p.
	reach := func(p float64) float64 { return math.Sqrt(max(0, -2*math.Log(p))) }
	t := reach(tail)
	if d == addition {
		return min(0, -m.lossAt(t)), max(0, -m.lossAt(-t))
	}
	return min(0, m.lossAt(-t)), max(0, m.lossAt(max(t, 1/m.NoiseMultiplier+reach(tail/m.SamplingRate))))
}

// lossVariance estimates the variance of the loss, as log(1 + q²(e^(1/z²) − 1)).
func (m SampledGaussian) lossVariance() float64 {
	x := 1 / (m.NoiseMultiplier * m.NoiseMultiplier)
	return logAdd(0, 2*math.Log(m.SamplingRate)+x+math.Log(-math.Expm1(-x)))
}

// discretize connects the dots (Doroshenko et al., 2022). The outputs whose loss
// lies between two grid points are shared between those two, so that both
// neighbors keep their total probability. Losses below the span move up to the
// first point, and those above it become infinite.
func (m SampledGaussian) discretize(d direction, step, tail float64) lossGrid {
	low, high := m.lossSpan(d, tail)
	first, last := int64(math.Floor(low/step)), int64(math.Floor(high/step))+1
	q, shift, sign := m.SamplingRate, 1/m.NoiseMultiplier, float64(d)
	logIn, logOut := math.Log(q), math.Log1p(-q)
	g := lossGrid{
		mass: make([]float64, last-first+1), first: first,
		drift: 0x1p-48 * (40 - logIn + high - low + step + shift*(40+shift)),
	}

	// The output is mirrored for addition, so that the loss always grows with it.
	output := func(loss float64) float64 {
		if loss *= sign; loss <= logOut {
			return math.Inf(-int(d))
		}
		return sign * ((loss-logIn+math.Log(-math.Expm1(logOut-loss)))/shift + shift/2)
	}
	// advance moves on to an output. Of the outputs that it passes, it bounds the first
	// neighbor's probability from above and the second's from below.
	out, in := cutNormal(math.Inf(-1), 0), cutNormal(math.Inf(-1), 0)
	advance := func(t float64) (above, below float64) {
		t = max(t, out.at)
		nextOut, nextIn := cutNormal(t, 0), cutNormal(t, sign*shift)
		outLow, outHigh := out.massUpTo(nextOut)
		inLow, inHigh := in.massUpTo(nextIn)
		out, in = nextOut, nextIn
		if d == addition {
			return outHigh, (1-q)*outLow + q*inLow
		}
		return (1-q)*outHigh + q*inHigh, outLow
	}

	g.mass[0], _ = advance(output(float64(first) * step))
	g.mass[0] += leastMass
	gap := -math.Expm1(-step)
	for i := range len(g.mass) - 1 {
		k := first + int64(i)
		mass, other := advance(output(float64(k+1) * step))
		// Both limits keep the product finite and accurate, and can only raise the share.
		kept := math.Exp(min(700, float64(k)*step)) * max(0, other-1e-300)
		up := min(mass, max(0, mass-kept)/gap)
		g.mass[i] += mass - up
		g.mass[i+1] = up + leastMass
	}
	g.infinite, _ = advance(math.Inf(1))
	return g
}

// normalCut is a point of the standard normal distribution, with the smaller of
// its two tails and a bound on that tail's rounding error.
type normalCut struct{ at, tail, err float64 }

func cutNormal(t, mean float64) normalCut {
	c := normalCut{at: t - mean}
	if x := math.Abs(c.at); !math.IsInf(x, 0) {
		c.tail = math.Erfc(x/math.Sqrt2) / 2
		c.err = 0x1p-49 * c.tail * (1 + x) * (1 + x + math.Abs(mean))
	}
	return c
}

// massUpTo brackets the probability between c and a later point.
func (c normalCut) massUpTo(next normalCut) (low, high float64) {
	mass, err := math.Abs(c.tail-next.tail), c.err+next.err
	if c.at < 0 && next.at > 0 {
		mass, err = 1-c.tail-next.tail, err+0x1p-51
	}
	return max(0, mass-err), mass + err
}
