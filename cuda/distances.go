//go:build gpu

package cuda

import (
	"slices"

	"github.com/gauntlet/gauntlet/internal/backend"
)

// These match kernels/distances.cu.
const (
	tileRows  = 64
	chunkCols = 32
)

const (
	// mostSlabs is enough blocks for one tile to occupy a large GPU.
	mostSlabs = 256
	// narrowestSlab is enough columns to pay for writing a slab's sums.
	narrowestSlab = 256
	// mostPartialSums limits the scratch of one launch to 128 MiB.
	mostPartialSums = 16 << 20
)

// tile is the rows from a against the rows from b. If a is b, it has only the
// pairs below the diagonal.
type tile struct{ a, aCount, b, bCount int }

// width returns the number of pairs in row i of the tile.
func (t tile) width(i int) int {
	if t.a == t.b {
		return i
	}
	return t.bCount
}

func (t tile) pairs() int { return t.aCount * (t.width(0) + t.width(t.aCount-1)) / 2 }

// tilesOf covers every pair of n rows, except those among the first known.
func tilesOf(n, known int) (tiles []tile) {
	for a := known; a < n; a += tileRows {
		count := min(tileRows, n-a)
		for b := 0; b < a; b += tileRows {
			tiles = append(tiles, tile{a, count, b, min(tileRows, a-b)})
		}
		if count > 1 {
			tiles = append(tiles, tile{a, count, a, count})
		}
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
	perLaunch := mostPartialSums / (ceilDiv(d, slabWidth) * tileRows * tileRows)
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
		fields = append(fields, t.a, t.aCount, t.b, t.bCount, pairs)
		pairs += t.pairs()
	}
	partial := scratch[float64](g, slabs*pairs)
	g.launch("distance_tiles", grid{blocks: slabs * len(tiles), threads: blockSize},
		partial, pairs, x.Matrix.Data, stageRows(g, x), x.Cols(), slabWidth, stageInts(g, fields), uint32(len(tiles)))
	g.sumSlabs(partial, pairs, func(sums []float64) {
		for _, t := range tiles {
			for i := range t.aCount {
				for j, sum := range sums[:t.width(i)] {
					op.Dst[(t.a+i)*n+t.b+j], op.Dst[(t.b+j)*n+t.a+i] = sum, sum
				}
				sums = sums[t.width(i):]
			}
		}
	})
}
