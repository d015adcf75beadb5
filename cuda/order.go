//go:build gpu

package cuda

import (
	"slices"
	"strconv"

	"github.com/gauntlet/gauntlet/internal/backend"
)

// These match kernels/order.cu.
const (
	columnsPerBlock = 64
	runLength       = 16
)

// networkSizes are the numbers of rows that have a kernel of their own.
var networkSizes = []int{8, 16, 32, 48, 64, 80, 104, 128}

const (
	// scratchWidth is the columns of a strip in scratch: one 32-byte sector.
	scratchWidth = 8
	// mostStrips and mostStripValues limit that scratch.
	mostStrips      = 256
	mostStripValues = 32 << 20
)

func (g *gpu) RankMeans(op backend.RankMeans) { g.order(op.X, op.Ranges, -1) }

func (g *gpu) NearMedian(op backend.NearMedian) {
	upper := op.X.Len() / 2
	if op.Lower {
		upper = (op.X.Len() - 1) / 2
	}
	g.order(op.X, []backend.RankRange{{Dst: op.Dst, Hi: op.Keep}}, upper)
}

// order sorts the columns and averages the ranges. If upper is a rank, the first
// range slides up to the median.
func (g *gpu) order(x backend.Selection, ranges []backend.RankRange, upper int) {
	g.begin()
	defer g.end()
	var (
		dst    [backend.MaxRanges]backend.Vector
		bounds []int
	)
	for k, r := range ranges {
		dst[k], bounds = r.Dst, append(bounds, r.Lo, r.Hi)
	}
	n, d := x.Len(), x.Cols()
	network, _ := slices.BinarySearch(networkSizes, n)
	height := roundUp(n, runLength)
	if network < len(networkSizes) {
		height = networkSizes[network]
	}
	x.Index = slices.Concat(x.Index, slices.Repeat(x.Index[n-1:], height-n))
	args := []any{x.Matrix.Data, stageRows(g, x), int32(n), d, dst[0], dst[1], dst[2], dst[3], stageInts(g, bounds), int32(upper)}

	if network < len(networkSizes) {
		shape := grid{blocks: ceilDiv(d, columnsPerBlock), threads: columnsPerBlock, shared: 4 * height * columnsPerBlock}
		g.launch("order_"+strconv.Itoa(height), shape, args...)
		return
	}
	for width := warpSize; width > 1; width /= 2 {
		if shared := 4 * height * width; shared <= sharedLimit {
			// A step of the network has a merge for every two runs.
			threads := min(blockSize, roundUp(ceilDiv(height, 2*runLength)*width, warpSize))
			g.launch("order_shared", grid{blocks: ceilDiv(d, width), threads: threads, shared: shared}, append(args, int32(width))...)
			return
		}
	}
	size := height * scratchWidth
	strips := min(ceilDiv(d, scratchWidth), mostStrips, ceilDiv(mostStripValues, size))
	g.launch("order_scratch", grid{blocks: strips, threads: blockSize},
		append(args, int32(scratchWidth), scratch[float32](g, strips*size), size)...)
}
