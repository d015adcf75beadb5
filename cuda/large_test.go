//go:build gpu

package cuda

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gauntlet/gauntlet/internal/backend"
	"github.com/gauntlet/gauntlet/internal/rng"
	"github.com/gauntlet/gauntlet/kernels"
)

// These tests reach sizes that the conformance suite has no room or time for.

// job has the means to run the same operations on either back end.
type job struct {
	backend.Backend
	t     *testing.T
	arena *backend.Arena
	// results gathers what is to be compared.
	results []float64
}

// matchesCPU runs work on both back ends.
func matchesCPU(t *testing.T, work func(j *job, onGPU bool)) {
	cpu, err := kernels.New(kernels.Options{})
	require.NoError(t, err)
	defer func() { require.NoError(t, cpu.Close()) }()
	var results [2][]float64
	for i, b := range []backend.Backend{cpu, backend.Checked(openGPU(t))} {
		j := &job{Backend: b, t: t, arena: backend.NewArena(b)}
		work(j, i == 1)
		results[i] = j.results
	}
	require.NotEmpty(t, results[0])
	require.Len(t, results[1], len(results[0]))
	for i, want := range results[0] {
		if !assert.InDelta(t, want, results[1][i], 1e-5*max(1, want, -want), "result %d", i) {
			return
		}
	}
}

func (j *job) vector(n int) backend.Vector {
	v, err := j.arena.Vector(n)
	require.NoError(j.t, err)
	return v
}

func (j *job) randomize(m backend.Matrix, purpose string) backend.Matrix {
	for i := range m.Rows {
		j.Random(backend.Random{Dst: m.Row(i), Stream: rng.New(uint64(i), purpose), Scale: 2, Shift: -1})
	}
	return m
}

func (j *job) keep(m backend.Matrix) {
	row := make([]float32, m.Cols)
	for i := range m.Rows {
		require.NoError(j.t, backend.Download(j, row, m.Row(i)))
		for _, v := range row {
			j.results = append(j.results, float64(v))
		}
	}
}

// repeated selects n rows from a few random ones.
func (j *job) repeated(n, cols int) backend.Selection {
	const distinct = 23
	s := backend.Selection{Matrix: j.randomize(backend.Packed(j.vector(distinct*cols), distinct, cols), "rows")}
	for random := rng.New(1, "index").Rand(); s.Len() < n; {
		s.Index = append(s.Index, random.IntN(distinct))
	}
	return s
}

func TestDistancesThatTakeSeveralLaunches(t *testing.T) {
	const n, d = 1100, mostSlabs * narrowestSlab
	require.Greater(t, len(tilesOf(n, n-2))*mostSlabs*tileRows*tileRows, mostPartialSums)
	matchesCPU(t, func(j *job, _ bool) {
		dst := make([]float64, n*n)
		require.NoError(t, j.Distances(backend.Distances{Dst: dst, X: j.repeated(n, d), Known: n - 2}))
		j.results = dst[(n-3)*n:]
	})
}

func TestSortThatReusesItsScratch(t *testing.T) {
	const n, d = sharedLimit/8 + 1, mostStrips*scratchWidth + 11
	matchesCPU(t, func(j *job, _ bool) {
		dst := j.vector(d)
		j.RankMeans(backend.RankMeans{X: j.repeated(n, d), Ranges: []backend.RankRange{{Dst: dst, Lo: 1000, Hi: 3000}}})
		j.keep(backend.AsRow(dst))
	})
}

// The last row of each matrix starts more than 2³² elements after the first.
func TestOffsetsBeyond32Bits(t *testing.T) {
	const n, d, far = 4, 70, 3 << 29
	if openGPU(t).Info().Available < 4*(n-1)*far+1<<20 {
		t.Skip("needs 20 GB on the GPU")
	}
	matchesCPU(t, func(j *job, onGPU bool) {
		stride := 2 * d
		if onGPU {
			stride = far
		}
		both := backend.Matrix{Data: j.vector((n-1)*stride + 2*d), Rows: n, Cols: 2 * d, Stride: stride}
		x, out := j.randomize(both.SliceCols(0, d), "x"), both.SliceCols(d, 2*d)
		updatePasses(j, x, out)
		trainingSteps(j, x, out)
	})
}

func updatePasses(j *job, x, out backend.Matrix) {
	n, all := x.Rows, x.All()
	j.results = make([]float64, n*n+n)
	require.NoError(j.t, j.Distances(backend.Distances{Dst: j.results[:n*n], X: all}))
	require.NoError(j.t, j.RowStats(backend.RowStats{Squares: j.results[n*n:], X: all}))

	many := backend.Selection{Matrix: x}
	for i := range 201 {
		many.Index = append(many.Index, i%n)
	}
	j.ColumnStats(backend.ColumnStats{Std: out.Row(0), X: all})
	j.Combine(backend.Combine{Dst: out.SliceRows(1, 2), X: all, Weights: []float64{1, 2, 3, 4}})
	j.RankMeans(backend.RankMeans{X: all, Ranges: []backend.RankRange{{Dst: out.Row(2), Lo: 1, Hi: 3}}})
	j.NearMedian(backend.NearMedian{Dst: out.Row(3), X: many, Keep: 120})
	j.keep(out)
	j.Combine(backend.Combine{Dst: out, X: all, Weights: []float64{1, 0, 0, 2, 0, 3, 0, 1, 1, 1, 1, 1, 0, 0, 0, -1}})
	j.keep(out)
	j.GatherColumns(backend.GatherColumns{Dst: out.SliceCols(0, 2), X: all, Columns: []int{69, 3}})
	j.keep(out.SliceCols(0, 2))
}

func trainingSteps(j *job, x, out backend.Matrix) {
	n, d := x.Rows, x.Cols
	numbers, err := backend.AllocFrom(j.arena, []int32{1, 0, 3, 2})
	require.NoError(j.t, err)
	square := j.randomize(backend.Packed(j.vector(d*d), d, d), "square")

	j.SumRows(backend.SumRows{Dst: out, X: x})
	j.keep(out)
	j.GatherSamples(backend.GatherSamples{Dst: out, Floats: square.Data, Index: numbers, Scale: x.Row(0), Shift: x.Row(3)})
	j.keep(out)
	j.CrossEntropy(backend.CrossEntropy{Grad: out, Logits: x, Labels: numbers, Weights: x.Row(0).Slice(0, n)})
	j.keep(out)
	j.Gemm(backend.Gemm{
		C: backend.Operand{Matrix: out}, A: backend.Operand{Matrix: x}, B: backend.Operand{Matrix: square},
		Batch: 1, ReLU: true,
	})
	j.keep(out)
	rowByRow := func(m backend.Matrix) backend.Operand {
		return backend.Operand{Matrix: backend.Matrix{Data: m.Data, Rows: 1, Cols: d, Stride: d}, Step: m.Stride}
	}
	j.Gemm(backend.Gemm{
		C: rowByRow(out), A: rowByRow(x), B: backend.Operand{Matrix: square, Transposed: true},
		Batch: n, Bias: x.Data, BiasStep: x.Stride, Gate: x.Data,
	})
	j.keep(out)
}
