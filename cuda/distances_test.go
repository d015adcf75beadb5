//go:build gpu

package cuda

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTilesFitABlockAndHaveEachNewPairOnce(t *testing.T) {
	for n := 1; n <= 200; n++ {
		for _, known := range []int{0, 1, n / 2, n * 4 / 5, n - 1, n} {
			met := make([]int, n*n)
			for _, tile := range tilesOf(n, known) {
				require.LessOrEqual(t, tile.threads(), blockSize)
				require.LessOrEqual(t, roundUp(tile.aCount, patchRows)+roundUp(tile.bCount, patchRows), tileSlots)
				for i := range tile.aCount {
					for j := range tile.width(i) {
						met[(tile.a+i)*n+tile.other(j)]++
					}
				}
			}
			for at, times := range met {
				if a, b := at/n, at%n; times != flag(a >= known && b < a) {
					t.Fatalf("%d rows, %d known: rows %d and %d meet %d times", n, known, a, b, times)
				}
			}
		}
	}
	assert.Len(t, tilesOf(80, 0), 1)
	assert.Len(t, tilesOf(100, 0), 2)
	assert.Len(t, tilesOf(100, 80), 1)
}
