package robust

import (
	"bytes"
	"context"
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/floats"

	"github.com/gauntlet/gauntlet/internal/fault"
	"github.com/gauntlet/gauntlet/internal/passes"
	"github.com/gauntlet/gauntlet/robust/catalog"
)

const (
	// maxHistory bounds the values that FoolsGold keeps on the host, at 2 GiB.
	maxHistory = 1 << 29
	// historyBlock is how many bytes of them are on the device at a time.
	historyBlock = 16 << 20
)

func foolsGoldEntry() catalog.Entry[Rule] {
	return catalog.Entry[Rule]{
		Name: "foolsgold", Summary: "a mean that gives little weight to clients whose summed updates point the same way",
		Params: []catalog.Param{{Name: "kappa", Summary: "the confidence, which steepens the weights", Default: 1.0, Min: 0.001, Max: 1000}},
		New: func(v catalog.Values) (Rule, error) {
			return &foolsGold{kappa: v.Float("kappa"), history: map[int][]float32{}}, nil
		},
	}
}

type foolsGold struct {
	kappa float64
	// history is the sum of each client's updates.
	history map[int][]float32
	// spare has rows that nothing uses any more, for the next sums.
	spare hostRows
}

func (*foolsGold) Check(int, int) error { return nil }

func (*foolsGold) mindsTrials() {}

func (g *foolsGold) Aggregate(ctx context.Context, u *Updates, r Round) (Result, error) {
	sums, err := g.add(ctx, u)
	if err != nil {
		return Result{}, err
	}
	m, err := passes.Open(ctx, u.matrix().Space().Backend(), passes.Source{Rows: len(sums), Cols: u.Dim(), Read: sums.read, BlockBytes: historyBlock})
	if err != nil {
		return Result{}, err
	}
	defer m.Close()
	cosines, err := pairCosines(ctx, m)
	if err != nil {
		return Result{}, err
	}
	result, weights := Result{Kept: []int{}}, g.weights(cosines)
	for i, id := range u.matrix().Clients() {
		if weights[i] > 0 {
			result.Kept = append(result.Kept, i)
		}
		if !r.trial {
			g.history[id], sums[i] = sums[i], g.history[id]
		}
	}
	g.spare = sums
	if total := floats.Sum(weights); total > 0 {
		floats.Scale(1/total, weights)
	} else {
		result.Notes = []string{"foolsgold: no client earned any weight, so the aggregate is 0"}
	}
	result.Vector = u.WeightedSum(weights)
	return result, nil
}

// hostRows is a matrix on the host.
type hostRows [][]float32

func (x hostRows) read(dst []float32, lo, hi int) error {
	for i, row := range x {
		copy(dst[i*(hi-lo):], row[lo:hi])
	}
	return nil
}

// add returns the history of each row's client with the row added.
func (g *foolsGold) add(ctx context.Context, u *Updates) (hostRows, error) {
	ids, d, clients := u.matrix().Clients(), u.Dim(), len(g.history)
	for _, id := range ids {
		if _, known := g.history[id]; !known {
			clients++
		}
	}
	if clients > maxHistory/d {
		return nil, fault.Inputf("foolsgold remembers at most 2 GiB, and %d clients with %d values each take more", clients, d)
	}
	for _, past := range g.history {
		if len(past) != d {
			return nil, fault.Inputf("foolsgold remembers %d values, but the updates have %d", len(past), d)
		}
	}
	sums := make(hostRows, len(ids))
	copy(sums, g.spare)
	for i := range sums {
		if len(sums[i]) != d {
			sums[i] = make([]float32, d)
		}
	}
	return sums, u.Blocks(ctx, func(values []float32, lo, hi int) error {
		for i, id := range ids {
			sum, row := sums[i][lo:hi], values[i*(hi-lo):][:hi-lo]
			if past := g.history[id]; past == nil {
				copy(sum, row)
			} else {
				addSaturating(sum, past[lo:hi], row)
			}
		}
		return nil
	})
}

// addSaturating sets dst to a + b, or to the largest float32 where that overflows.
func addSaturating(dst, a, b []float32) {
	copy(dst, a)
	sum := blas32.Vector{N: len(dst), Inc: 1, Data: dst}
	blas32.Axpy(1, blas32.Vector{N: len(b), Inc: 1, Data: b}, sum)
	if passes.Finite(float64(blas32.Dot(sum, sum))) {
		return
	}
	for j, v := range dst {
		dst[j] = max(-math.MaxFloat32, min(v, math.MaxFloat32))
	}
}

// weights are from 0 to 1, and fall with a client's greatest cosine to another.
func (g *foolsGold) weights(cosines [][]float64) []float64 {
	greatest, weights := make([]float64, len(cosines)), make([]float64, len(cosines))
	for i, row := range cosines {
		row[i] = 0
		greatest[i] = slices.Max(row)
	}
	for i, row := range cosines {
		// A client is pardoned for resembling one that resembles others more.
		for j := range row {
			if greatest[i] < greatest[j] {
				row[j] *= greatest[i] / greatest[j]
			}
		}
		weights[i] = 1 - slices.Max(row)
	}
	// A difference below this is rounding.
	most := slices.Max(weights)
	if most < 1e-6 {
		return make([]float64, len(cosines))
	}
	for i, w := range weights {
		w = min(w/most, 0.99)
		weights[i] = max(0, min(g.kappa*(math.Log(w/(1-w))+0.5), 1))
	}
	return weights
}

// historyHeader precedes each client's id, length and values, little-endian.
const historyHeader = "foolsgold 1\n"

func (g *foolsGold) Save() (state []byte, err error) {
	state = []byte(historyHeader)
	for _, id := range slices.Sorted(maps.Keys(g.history)) {
		state = binary.LittleEndian.AppendUint64(state, uint64(id))
		state = binary.LittleEndian.AppendUint64(state, uint64(len(g.history[id])))
		if state, err = binary.Append(state, binary.LittleEndian, g.history[id]); err != nil {
			return nil, err
		}
	}
	return state, nil
}

func (g *foolsGold) Restore(state []byte) error {
	rest, ok := bytes.CutPrefix(state, []byte(historyHeader))
	history := map[int][]float32{}
	for ok && len(rest) >= 16 {
		id, length := int(binary.LittleEndian.Uint64(rest)), binary.LittleEndian.Uint64(rest[8:])
		if rest = rest[16:]; length > uint64(len(rest)/4) {
			return badState("foolsgold")
		}
		history[id] = make([]float32, length)
		read, err := binary.Decode(rest, binary.LittleEndian, history[id])
		rest, ok = rest[read:], err == nil
	}
	if !ok || len(rest) > 0 {
		return badState("foolsgold")
	}
	g.history = history
	return nil
}
