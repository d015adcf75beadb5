package dp

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gauntlet/gauntlet/dp/internal/check"
	"github.com/gauntlet/gauntlet/dp/internal/secure"
	"github.com/gauntlet/gauntlet/internal/fault"
)

const (
	// sumTolerance is how far from 1 a probability vector may sum.
	sumTolerance = 1e-6
	// slack forgives the rounding of decimals in comparisons with η and η̄.
	slack = 1e-12
	// maxKappa keeps the beta functions accurate.
	maxKappa = 1e7
	// parts is the number of equal parts of 1 that a release is made of. One part is far
	// above the error of a draw, and below its deviation at the largest κ.
	parts = 1e6
)

// Dirichlet is the mechanism of Gohari, Wu, Hawkins, Hale and Topcu (2021). It
// releases a probability vector p as one draw of Dirichlet(κp), rounded to six
// decimals that sum to 1, because the last digits of a draw could reveal p.
//
// Two vectors are neighbors if one becomes the other by moving at most H/2
// between two protected entries. It is public which entries are zero, and they
// stay zero, and that the vector respects Eta and EtaBar. The guarantee depends
// on nothing else about p. An error says which of these conditions fails and
// where, but never quotes a value.
type Dirichlet struct {
	// Kappa is the concentration κ, at most 10⁷. Entry i of the release has
	// mean p[i] and variance p[i](1−p[i])/(κ+1).
	Kappa float64
	// Eta is η, a public lower bound on every protected entry.
	Eta float64
	// EtaBar is η̄, a public lower bound on the sum of the other entries.
	EtaBar float64
	// H is the L1 distance between neighbors.
	H float64
	// Gamma is γ: the guarantee writes off, as δ, the releases that have a
	// protected entry below it. It trades ε against δ and does not change the
	// draw. Set either it or Delta.
	Gamma float64
	// Delta asks for the largest γ whose δ is at most this.
	Delta float64
	// Protected lists the indices of the protected entries. Nil means all.
	Protected []int
	// Source replaces the cryptographic generator, for experiments. Anyone who
	// can predict it can undo the noise.
	Source rand.Source
}

// Guarantee returns what holds for a vector with the given number of protected
// entries that are not zero. Fewer than two have no neighbors and give (0, 0).
func (d Dirichlet) Guarantee(protected int) (Guarantee, error) {
	if err := d.check(); err != nil || protected < 2 {
		return Guarantee{}, err
	}
	w := float64(protected)
	if w*d.Eta+d.EtaBar >= 1 {
		return Guarantee{}, fault.Inputf("%d protected entries of at least eta = %g, with eta-bar = %g, leave nothing to vary", protected, d.Eta, d.EtaBar)
	}
	if d.Gamma > 1/w {
		return Guarantee{}, fault.Inputf("gamma is %g, but must be at most 1/%d with %[2]d protected entries", d.Gamma, protected)
	}
	// A union bound: an entry is likeliest to fall below γ when it starts at η.
	delta := func(gamma float64) float64 {
		return min(1, w*mathext.RegIncBeta(d.Kappa*d.Eta, d.Kappa*(1-d.Eta), gamma))
	}
	gamma := d.Gamma
	if gamma == 0 {
		gamma = math.Exp(largest(-700, -math.Log(w), func(x float64) bool { return delta(math.Exp(x)) <= d.Delta }))
		if delta(gamma) > d.Delta {
			return Guarantee{}, fault.Inputf("no gamma gives delta = %g: raise kappa or eta", d.Delta)
		}
	}
	return Guarantee{Epsilon: d.epsilon(math.Log1p(-(w-1)*gamma) - math.Log(gamma)), Delta: delta(gamma)}, nil
}

// epsilon bounds the log ratio of two neighbors' densities, at releases whose
// protected entries are within a factor exp(spread) of each other.
func (d Dirichlet) epsilon(spread float64) float64 {
	low, high := d.Eta, 1-d.EtaBar-d.Eta
	// The bound is concave in the mass that moves. The paper takes h/2, which
	// is the worst unless h is so large that the bound has begun to fall.
	moved := largest(0, min(d.H/2, high-low), func(x float64) bool {
		return mathext.Digamma(d.Kappa*(high-x))-mathext.Digamma(d.Kappa*(low+x))+spread >= 0
	})
	// The two logarithms nearly cancel, so their rounding is added to the bound.
	rounding := 0x1p-48 * (1 + d.Kappa) * (1 + math.Abs(math.Log(d.Kappa)) + math.Abs(math.Log(low)))
	return mathext.Lbeta(d.Kappa*low, d.Kappa*high) -
		mathext.Lbeta(d.Kappa*(low+moved), d.Kappa*(high-moved)) + d.Kappa*moved*spread + rounding
}

// largest returns the last point of [lo, hi] before holds turns false, or lo.
func largest(lo, hi float64, holds func(float64) bool) float64 {
	if holds(hi) {
		return hi
	}
	for range 64 {
		if mid := (lo + hi) / 2; holds(mid) {
			lo = mid
		} else {
			hi = mid
		}
	}
	return lo
}

func (d Dirichlet) check() error {
	if (d.Gamma == 0) == (d.Delta == 0) {
		return fault.Inputf("exactly one of gamma and delta must be set, to a value above 0")
	}
	if d.Kappa > maxKappa {
		return fault.Inputf("kappa is %g, but must be at most %g", d.Kappa, maxKappa)
	}
	tail := check.Fraction("gamma", d.Gamma)
	if d.Gamma == 0 {
		tail = check.Fraction("delta", d.Delta)
	}
	return cmp.Or(check.Positive("kappa", d.Kappa), check.Fraction("eta", d.Eta), check.Share("eta-bar", d.EtaBar),
		check.Positive("h", d.H), check.Positive("kappa times eta", d.Kappa*d.Eta), tail)
}

// Release returns a private copy of p, and its guarantee.
func (d Dirichlet) Release(p []float64) ([]float64, Guarantee, error) {
	rows, g, err := d.ReleaseRows([][]float64{p})
	if err != nil {
		return nil, g, err
	}
	return rows[0], g, nil
}

// ReleaseRows releases each row of a transition matrix independently. The
// guarantee is the weakest row's, and holds for matrices that differ in one
// row. A matrix in which no row has two protected entries is refused.
func (d Dirichlet) ReleaseRows(rows [][]float64) ([][]float64, Guarantee, error) {
	if err := d.check(); err != nil {
		return nil, Guarantee{}, err
	}
	var worst Guarantee
	most := 0
	for i, p := range rows {
		protected, err := d.admit(p)
		if err != nil {
			return nil, Guarantee{}, fmt.Errorf("row %d: %w", i+1, err)
		}
		g, err := d.Guarantee(protected)
		if err != nil {
			return nil, Guarantee{}, fmt.Errorf("row %d: %w", i+1, err)
		}
		worst = Guarantee{Epsilon: max(worst.Epsilon, g.Epsilon), Delta: max(worst.Delta, g.Delta)}
		most = max(most, protected)
	}
	if most < 2 {
		return nil, Guarantee{}, fault.Inputf("nothing would be protected: no row has two protected entries above 0")
	}
	random := secure.Rand(d.Source)
	released := make([][]float64, len(rows))
	for i, p := range rows {
		released[i] = apportion(d.draw(p, random))
	}
	return released, worst, nil
}

// admit checks that the guarantee covers p, and counts its protected entries.
func (d Dirichlet) admit(p []float64) (protected int, err error) {
	for _, i := range d.Protected {
		if i < 0 || i >= len(p) {
			return 0, fault.Inputf("protected index %d is outside the %d entries", i, len(p))
		}
	}
	mass := 0.0
	for i, v := range p {
		if check.Weight("probability", v) != nil {
			return 0, fault.Inputf("entry %d must be a finite number, at least 0", i+1)
		}
		if v == 0 || d.Protected != nil && !slices.Contains(d.Protected, i) {
			continue
		}
		if v < d.Eta-slack {
			return 0, fault.Inputf("entry %d is protected but below eta = %g", i+1, d.Eta)
		}
		protected++
		mass += v
	}
	sum := floats.Sum(p)
	if math.Abs(sum-1) > sumTolerance {
		return 0, fault.Inputf("the entries must sum to 1, within %g", sumTolerance)
	}
	if protected > 1 && mass/sum > 1-d.EtaBar+slack {
		return 0, fault.Inputf("the entries that are not protected sum to less than eta-bar = %g", d.EtaBar)
	}
	return protected, nil
}

// draw returns independent gamma variates over their largest. It keeps them as
// logarithms, because at a small shape they can all underflow.
func (d Dirichlet) draw(p []float64, random *rand.Rand) []float64 {
	y := make([]float64, len(p))
	for i, v := range p {
		y[i] = math.Inf(-1)
		if shape := d.Kappa * v; shape > 0 {
			y[i] = max(-math.MaxFloat64, math.Log(distuv.Gamma{Alpha: shape + 1, Beta: 1, Src: random}.Rand())-random.ExpFloat64()/shape)
		}
	}
	top := floats.Max(y)
	for i := range y {
		y[i] = math.Exp(y[i] - top)
	}
	return y
}

// apportion turns weights into shares that are whole parts and sum to 1. It rounds
// their running sums, so no share moves by more than a part and a zero stays zero.
// It sees only the draw, and so costs no privacy.
func apportion(weights []float64) []float64 {
	var total, sum, given float64
	// floats.Sum adds in another order, so the running sum might not end at its total.
	for _, w := range weights {
		total += w
	}
	shares := make([]float64, len(weights))
	for i, w := range weights {
		sum += w
		due := math.Round(sum / total * parts)
		shares[i], given = (due-given)/parts, due
	}
	return shares
}
