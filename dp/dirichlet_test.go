package dp

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gauntlet/gauntlet/internal/fault"
)

var known = Dirichlet{Kappa: 24, Eta: 0.15, EtaBar: 0.15, H: 0.1, Gamma: 0.002, Protected: []int{0, 1}}

func TestKnownGuarantee(t *testing.T) {
	_, g, err := known.Release([]float64{0.2, 0.5, 0.3})
	require.NoError(t, err)
	require.InDelta(t, 9.191031, g.Epsilon, 1e-6)
	require.InDelta(t, 1.8e-6, g.Delta, 0.1e-6)

	byDelta := known
	byDelta.Gamma, byDelta.Delta = 0, g.Delta
	again, err := byDelta.Guarantee(2)
	require.NoError(t, err)
	require.InDelta(t, g.Epsilon, again.Epsilon, 1e-9)
	require.LessOrEqual(t, again.Delta, g.Delta)
}

// The densities are compared at the most lopsided releases that δ does not cover.
func TestEpsilonBoundsTheDensityRatio(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		d := Dirichlet{
			Kappa: 5 + 100*random.Float64(), Eta: 0.02 + 0.2*random.Float64(), EtaBar: 0.01 + 0.2*random.Float64(),
			H: 1.5 * random.Float64(), Gamma: 0.4 * math.Exp(-8*random.Float64()),
		}
		g, err := d.Guarantee(2)
		require.NoError(t, err)
		worst := 0.0
		for i := range 400 {
			// Half the trials are at the corner where the bound is attained.
			room := 1 - d.EtaBar - 2*d.Eta
			a, b := d.Eta, d.Eta+room
			if i%2 == 0 {
				a += room * random.Float64()
				b = d.Eta + (room-a+d.Eta)*random.Float64()
			}
			moved := min(d.H/2, b-d.Eta) * min(1, 1.2*random.Float64())
			y := []float64{d.Gamma, 1 - d.Gamma - 1e-12, 1e-12}
			if random.IntN(2) == 0 {
				y[0], y[1] = y[1], y[0]
			}
			density := func(a, b float64) float64 {
				sum, _ := math.Lgamma(d.Kappa)
				for i, p := range []float64{a, b, 1 - a - b} {
					logGamma, _ := math.Lgamma(d.Kappa * p)
					sum += (d.Kappa*p-1)*math.Log(y[i]) - logGamma
				}
				return sum
			}
			worst = max(worst, math.Abs(density(a, b)-density(a+moved, b-moved)))
		}
		require.LessOrEqual(t, worst, g.Epsilon+1e-7, "%+v", d)
		require.Greater(t, worst, 0.95*g.Epsilon, "%+v", d)
	}
}

// Each entry of a Dirichlet draw has a beta law. By the inequality of Dvoretzky,
// Kiefer and Wolfowitz, each comparison has a false-alarm rate under 10⁻⁶.
func TestDrawsHaveBetaMarginals(t *testing.T) {
	const draws = 20_000
	p := []float64{0.3, 0, 0.65, 0.05}
	limits := [...]float64{1e-4, 0.01, 0.03, 0.06, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.95}
	for _, kappa := range []float64{2, 24} {
		d := Dirichlet{Kappa: kappa, Eta: 0.05, H: 0.1, Gamma: 0.01, Source: rand.NewPCG(1, 2)}
		var below [4][len(limits)]float64
		for range draws {
			y, _, err := d.Release(p)
			require.NoError(t, err)
			require.Zero(t, y[1])
			require.InDelta(t, 1, floats.Sum(y), 1e-12)
			for i := range p {
				for j, limit := range limits {
					if y[i] < limit {
						below[i][j]++
					}
				}
			}
		}
		for _, i := range []int{0, 2, 3} {
			law := distuv.Beta{Alpha: kappa * p[i], Beta: kappa * (1 - p[i])}
			for j, count := range below[i] {
				require.InDelta(t, law.CDF(limits[j]), count/draws, math.Sqrt(math.Log(2e6)/(2*draws)))
			}
		}
	}
}

func TestTinyShapesStillGiveAProbabilityVector(t *testing.T) {
	y, _, err := Dirichlet{Kappa: 1e-6, Eta: 0.1, H: 0.1, Gamma: 0.1}.Release([]float64{0.5, 0.5})
	require.NoError(t, err)
	require.InDelta(t, 1, floats.Sum(y), 1e-12)
}

func TestAMatrixHasItsWeakestRowsGuarantee(t *testing.T) {
	d := Dirichlet{Kappa: 50, Eta: 0.1, H: 0.05, Gamma: 0.001}
	rows, g, err := d.ReleaseRows([][]float64{{0.5, 0.5, 0}, {0.2, 0.3, 0.5}, {0, 0, 1}})
	require.NoError(t, err)
	require.Equal(t, []float64{0, 0, 1}, rows[2])
	two, _ := d.Guarantee(2)
	three, _ := d.Guarantee(3)
	require.Equal(t, Guarantee{Epsilon: two.Epsilon, Delta: three.Delta}, g)
}

func TestDirichletRefuses(t *testing.T) {
	for want, change := range map[string]func(d *Dirichlet, p []float64){
		"kappa is NaN":       func(d *Dirichlet, _ []float64) { d.Kappa = math.NaN() },
		"eta is 0":           func(d *Dirichlet, _ []float64) { d.Eta = 0 },
		"h is -1":            func(d *Dirichlet, _ []float64) { d.H = -1 },
		"exactly one":        func(d *Dirichlet, _ []float64) { d.Delta = 0.1 },
		"at most 1/2":        func(d *Dirichlet, _ []float64) { d.Gamma = 0.6 },
		"outside the 3":      func(d *Dirichlet, _ []float64) { d.Protected = []int{0, 3} },
		"nothing would be":   func(d *Dirichlet, _ []float64) { d.Protected = []int{0, 0} },
		"below eta":          func(_ *Dirichlet, p []float64) { p[0], p[1] = 0.1, 0.6 },
		"less than eta-bar":  func(_ *Dirichlet, p []float64) { p[0], p[2] = 0.4, 0.1 },
		"must sum to 1":      func(_ *Dirichlet, p []float64) { p[2] = 0.4 },
		"3 must be a finite": func(_ *Dirichlet, p []float64) { p[2] = math.Inf(1) },
	} {
		d, p := known, []float64{0.2, 0.5, 0.3}
		change(&d, p)
		_, _, err := d.Release(p)
		require.ErrorContains(t, err, want)
		require.True(t, fault.IsInput(err))
	}
}

// For a small h, ε is κ·h/2 times the slope ln((1−η)/η) + ln((1−γ)/γ).
func TestRoundingNeverLowersEpsilon(t *testing.T) {
	for h := 1e-20; h < 1e-9; h *= 3 {
		g, err := Dirichlet{Kappa: 1e7, Eta: 0.1, H: h, Gamma: 0.05}.Guarantee(2)
		require.NoError(t, err)
		exact := 1e7 * h / 2 * math.Log(9*19)
		require.GreaterOrEqual(t, g.Epsilon, exact)
		require.Less(t, g.Epsilon, exact+2e-6)
	}
}

func TestReleasesAreWholeMillionthsThatSumToOne(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		p := make([]float64, 4+random.IntN(200))
		for i := 1; i < len(p)-1; i++ {
			if i < 3 || random.IntN(3) > 0 {
				p[i] = 1 + random.Float64()
			}
		}
		floats.Scale(1/floats.Sum(p), p)
		d := Dirichlet{Kappa: math.Pow(10, 9*random.Float64()-2), Eta: 1e-3, H: 0.01, Gamma: 1e-4, Source: random}
		y, _, err := d.Release(p)
		require.NoError(t, err)
		total := 0
		for i, v := range y {
			millionths := int(math.Round(v * 1e6))
			// The comparison is of bits, so that it also tells 0 from −0.
			require.Equal(t, math.Float64bits(float64(millionths)/1e6), math.Float64bits(v))
			require.True(t, millionths == 0 || millionths > 0 && p[i] > 0, "entry %d is %v", i, v)
			total += millionths
		}
		require.Equal(t, 1_000_000, total)
	}
}

func TestRoundingMovesNoEntryByMoreThanAMillionth(t *testing.T) {
	weights := slices.Repeat([]float64{1, 0, 2}, 777)
	for i, share := range apportion(weights) {
		require.InDelta(t, weights[i]/(3*777), share, 1e-6)
	}
}

func TestLowDigitsOfTheSecretDoNotReachTheRelease(t *testing.T) {
	release := func(seed uint64, moved float64) []float64 {
		d := known
		d.Source = rand.NewPCG(seed, 0)
		y, _, err := d.Release([]float64{0.2 + moved, 0.5 - moved, 0.3})
		require.NoError(t, err)
		return y
	}
	for seed := range uint64(200) {
		require.Equal(t, release(seed, 0), release(seed, 1e-13))
	}
}
