//go:build gpu

package cuda

import (
	"slices"

	"github.com/gauntlet/gauntlet/internal/backend"
)

// These match kernels/distances.cu.
const (
	tileSlots = 128
	patchRows = 4
	chunkCols = 32
)

const (
	// squareRows against as many others give each thread of a block a patch.
	squareRows = 64
	// mostSlabs is enough blocks for one tile to occupy a large GPU.
	mostSlabs = 256
	// narrowestSlab is enough columns to pay for writing a slab's sums.
	narrowestSlab = 256
	// mostPartialSums limits the scratch of one launch to 128 MiB.
	mostPartialSums = 16 << 20
)

// tile is each of the rows from a against the rows from b and, with a triangle, against
// the rows from a that come before it.
type tile struct {
	a, aCount, b, bCount int
	triangle             bool
}

// width returns the number of pairs in row i of the tile.
func (t tile) width(i int) int { return t.bCount + i*flag(t.triangle) }

// other returns the second row of a row's pair j.
func (t tile) other(j int) int {
	if j < t.bCount {
		return t.b + j
	}
	return t.a + j - t.bCount
}

func (t tile) pairs() int { return t.aCount * (t.width(0) + t.width(t.aCount-1)) / 2 }

func (t tile) threads() int {
	a, b := ceilDiv(t.aCount, patchRows), ceilDiv(t.bCount, patchRows)
	return a*b + flag(t.triangle)*a*(a+1)/2
}

// tilesOf covers every pair of n rows, except those among the first known. A block takes
// nearly as long for a few pairs as for many, so the tiles are few.
func tilesOf(n, known int) (tiles []tile) {
	for a := known; a < n; {
		last := tile{a: a, aCount: n - a, bCount: a, triangle: true}
		if roundUp(a, patchRows)+roundUp(n-a, patchRows) <= tileSlots {
			for last.threads() > blockSize {
				last.aCount = roundUp(last.aCount, patchRows) - patchRows
			}
		} else {
			last.aCount, last.bCount = min(squareRows, n-a), 0
			for b := 0; b < a; b += squareRows {
				tiles = append(tiles, tile{a: a, aCount: last.aCount, b: b, bCount: min(squareRows, a-b)})
			}
		}
		if last.pairs() > 0 {
			tiles = append(tiles, last)
		}
		a += last.aCount
	}
	return tiles
}

func (g *gpu) Distances(op backend.Distances) error {
	g.issueDistances(op)
	return g.Sync()
}

// issueDistances leaves its results to the next wait.
func (g *gpu) issueDistances(op backend.Distances) {
	n, d := op.X.Len(), op.X.Cols()
	for i := op.Known; i < n; i++ {
		op.Dst[i*n+i] = 0
	}
	// Slabs depend on d alone, so that the other rows cannot change a sum's order.
	slabWidth := max(narrowestSlab, roundUp(ceilDiv(d, mostSlabs), chunkCols))
	perLaunch := mostPartialSums / (ceilDiv(d, slabWidth) * squareRows * squareRows)
	for tiles := range slices.Chunk(tilesOf(n, op.Known), perLaunch) {
		g.sumTiles(op, tiles, slabWidth)
	}
}

func (g *gpu) sumTiles(op backend.Distances, tiles []tile, slabWidth int) {
	g.begin()
	defer g.end()
	var fields []int
	x, n := op.X, op.X.Len()
	pairs, slabs := 0, ceilDiv(x.Cols(), slabWidth)
	for _, t := range tiles {
		fields = append(fields, t.a, t.aCount, t.b, t.bCount, flag(t.triangle), pairs)
		pairs += t.pairs()
	}
	partial := scratch[float64](g, slabs*pairs)
	g.launch("distance_tiles", grid{blocks: slabs * len(tiles), threads: blockSize},
		partial, pairs, x.Matrix.Data, stageRows(g, x), x.Cols(), slabWidth, stageInts(g, fields), uint32(len(tiles)))
	g.sumSlabs(partial, pairs, func(sums []float64) {
		for _, t := range tiles {
			for i := range t.aCount {
				for j, sum := range sums[:t.width(i)] {
					op.Dst[(t.a+i)*n+t.other(j)], op.Dst[t.other(j)*n+t.a+i] = sum, sum
				}
				sums = sums[t.width(i):]
			}
		}
	})
}
