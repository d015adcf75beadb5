package secure

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat/distuv"
)

// Each rate has a false-alarm rate of 10⁻⁶.
func TestLaplaceHasItsLaw(t *testing.T) {
	const draws = 200_000
	random := rand.New(rand.NewPCG(1, 2))
	for _, rate := range [][2]uint64{{1, 1}, {3, 2}, {2, 7}, {1 << 45, 1<<49 - 1}} {
		ratio := math.Exp(-float64(rate[0]) / float64(rate[1]))
		edge := int64(-6 / math.Log(ratio))
		seen := map[int64]float64{}
		for range draws {
			seen[max(-edge, min(edge, Laplace(random, rate[0], rate[1])))]++
		}
		statistic := 0.0
		for z := -edge; z <= edge; z++ {
			expected := draws * math.Pow(ratio, math.Abs(float64(z))) / (1 + ratio)
			if z != edge && z != -edge {
				expected *= 1 - ratio
			}
			statistic += (seen[z] - expected) * (seen[z] - expected) / expected
		}
		require.Greater(t, distuv.ChiSquared{K: float64(2 * edge)}.Survival(statistic), 1e-6, "rate %v", rate)
	}
}
