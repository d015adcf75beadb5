package normal

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

func TestFloorIsNormalDownToItsLowBits(t *testing.T) {
	const draws, perDeviation, reach = 2_000_000, 8, 4
	r := rand.New(rand.NewPCG(1, 2))
	// The first and the last cell take the tails.
	cells, low := make([]float64, 2*reach*perDeviation), make([]float64, 64)
	for range draws {
		v := Floor(r)
		cell := int(math.Floor(float64(v)/Deviation*perDeviation)) + len(cells)/2
		cells[max(0, min(cell, len(cells)-1))]++
		low[v&63]++
	}
	want, even, below := make([]float64, len(cells)), make([]float64, len(low)), 0.0
	for i := range want {
		above := distuv.UnitNormal.CDF(float64(i+1)/perDeviation - reach)
		if i == len(want)-1 {
			above = 1
		}
		want[i], even[i], below = draws*(above-below), draws/64, above
	}
	// Chance exceeds this once in a million tries.
	limit := distuv.ChiSquared{K: 63}.Quantile(1 - 1e-6)
	assert.Less(t, stat.ChiSquare(cells, want), limit)
	assert.Less(t, stat.ChiSquare(low, even), limit)
}
