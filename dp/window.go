package dp

import "math"

// lossSum is the total loss of many releases, whose grids have the same step.
type lossSum struct {
	terms          []lossTerm
	step, releases float64
}

// lossTerm is a loss that the sum holds count independent copies of.
type lossTerm struct {
	lossGrid
	count int64
}

// window says which part of a sum is computed, and how.
type window struct {
	// low and high are the first and last grid points that are needed.
	low, high int64
	// tilt is θ. The mass at point k is computed times e^(θk), which moves the bulk
	// to the losses that decide δ, so that a tiny δ is not lost in rounding.
	tilt float64
	// beyond bounds the probability of the finite losses above high.
	beyond float64
}

const (
	// lowTail and highTail are the masses that may lie outside a window. They affect
	// only how tight ε is.
	lowTail  = 1e-4
	highTail = 1e-7
	// maxTilt leaves nothing of a point beside the next one.
	maxTilt = 50
)

// window chooses the tilt and the range by Chernoff bounds.
func (s lossSum) window(delta float64) window {
	leastTilt := 0.01 / (s.releases * maxPoints)
	tilt, _ := minimize(leastTilt, maxTilt, func(t float64) float64 {
		// This is the Rényi bound of the order 1 + t/step, in steps.
		return (s.cumulant(t)-math.Log(delta)-math.Log1p(t/s.step))/t - math.Log1p(s.step/t)/s.step
	})
	_, below := minimize(leastTilt, maxTilt, func(t float64) float64 {
		return (s.cumulant(-t) - math.Log(lowTail*(1-delta))) / t
	})
	level := s.cumulant(tilt) + math.Log(highTail) - math.Log1p(tilt/s.step)
	further, above := minimize(leastTilt, maxTilt, func(t float64) float64 { return (s.cumulant(tilt+t) - level) / t })
	w := window{low: int64(math.Floor(-below)) - 1, high: int64(math.Ceil(above)), tilt: tilt}
	// The factor 2 covers the rounding of the cumulant.
	w.beyond = 2 * math.Exp(s.cumulant(tilt+further)-(tilt+further)*float64(w.high))
	return w
}

// cumulant is the log of the mean of e^(tk), over the finite grid points k of the sum.
func (s lossSum) cumulant(t float64) (total float64) {
	for _, term := range s.terms {
		end := term.last()
		if t < 0 {
			end = term.first
		}
		total += float64(term.count) * (math.Log(term.tiltedMass(t)) + t*float64(end))
	}
	return total
}

// tiltedMass sums the masses times e^(tk), scaled so that the largest factor is 1.
func (g lossGrid) tiltedMass(t float64) (sum float64) {
	ratio := math.Exp(-math.Abs(t))
	if t < 0 {
		for i := len(g.mass) - 1; i >= 0; i-- {
			sum = sum*ratio + g.mass[i]
		}
		return sum
	}
	for _, mass := range g.mass {
		sum = sum*ratio + mass
	}
	return sum
}

// minimize finds the valley of f between two positive numbers, by golden sections
// of their logarithms.
func minimize(low, high float64, f func(float64) float64) (at, value float64) {
	near, far := math.Log(low), math.Log(high)
	best := near + (far-near)/math.Phi
	value = f(math.Exp(best))
	for range 22 {
		// The best point is always closer to far, so the trial goes on near's side.
		trial := near + (best-near)/math.Phi
		if v := f(math.Exp(trial)); v < value {
			far, best, value = best, trial, v
		} else {
			near, far = far, trial
		}
	}
	return math.Exp(best), value
}
