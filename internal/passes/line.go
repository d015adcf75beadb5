package passes

import (
	"context"
	"math"
	"slices"

	"github.com/gauntlet/gauntlet/internal/backend"
)

// Quadratics holds the squared distance from each row to the points of a line:
// Squares[i] - 2γ·Dots[i] + γ²·A.
type Quadratics struct {
	Measures
	A float64
}

// extend returns the rows' distances together with those of copies of a point.
// All is nil, or an earlier result for the same rows to write over.
func (q Quadratics) extend(all, distances []float64, gamma float64, copies int) []float64 {
	k := len(q.Squares)
	n := k + copies
	if len(all) != n*n {
		all = make([]float64, n*n)
		for i := range k {
			copy(all[i*n:], distances[i*k:][:k])
		}
	}
	for i := range k {
		d := max(0, q.Squares[i]-2*gamma*q.Dots[i]+gamma*gamma*q.A)
		for j := k; j < n; j++ {
			all[i*n+j], all[j*n+i] = d, d
		}
	}
	return all
}

// Line is the points origin + γ·direction, as seen from the rows of a matrix.
type Line struct {
	Quadratics
	// OriginSquare is ‖origin‖², and originDot is ⟨origin, direction⟩.
	OriginSquare, originDot float64

	rows              *Matrix
	origin, direction *Vector
	samples           map[Sample]sampledLine
	// last is the latest probe.
	last *Matrix
}

type sampledLine struct {
	Quadratics
	distances []float64
}

// lineSums measures the distinct rows along a line, its origin along its
// direction, and the direction itself.
type lineSums struct{ rows, origin, direction Measures }

func newLineSums(rows int) lineSums {
	return lineSums{newMeasures(rows), newMeasures(1), newMeasures(1)}
}

// addEnds measures one block of the origin and the direction.
func (l lineSums) addEnds(b backend.Backend, origin, direction backend.Vector) error {
	if err := l.origin.add(b, backend.AsRow(origin).All(), backend.Vector{}, direction); err != nil {
		return err
	}
	return l.direction.add(b, backend.AsRow(direction).All(), backend.Vector{}, backend.Vector{})
}

// NewLine measures a line in one pass over rows, which must be finite, unless
// [Matrix.Survey] has.
func NewLine(ctx context.Context, rows *Matrix, origin, direction *Vector) (*Line, error) {
	sums, ok := rows.surveyed[[2]*Vector{origin, direction}]
	if !ok {
		b, distinct := rows.space.backend, firsts(rows.slots)
		sums = newLineSums(len(distinct))
		if err := rows.pass(ctx, []*Vector{origin, direction}, func(x backend.Selection, in []backend.Vector) error {
			if err := sums.addEnds(b, in[0], in[1]); err != nil {
				return err
			}
			return sums.rows.add(b, narrow(x, distinct), in[0], in[1])
		}); err != nil {
			return nil, err
		}
	}
	return &Line{
		Quadratics:   Quadratics{sums.rows.pick(rows.slots), sums.direction.Squares[0]},
		OriginSquare: sums.origin.Squares[0], originDot: sums.origin.Dots[0],
		rows: rows, origin: origin, direction: direction, samples: map[Sample]sampledLine{},
	}, nil
}

// Direction returns the direction.
func (l *Line) Direction() *Vector { return l.direction }

// At returns the point at γ.
func (l *Line) At(gamma float64) *Vector { return Axpby(1, l.origin, gamma, l.direction) }

// Probe returns the rows followed by the point at γ for each of the clients.
// Its distances and norms come from the quadratics, so a rule that needs no
// more than those runs on it without a pass. They leave out the rounding of the
// point to float32.
//
// It takes over the memory of the last probe's distances and neighbors, so
// slices that the last probe returned must not be used again.
func (l *Line) Probe(gamma float64, ids []int) *Matrix {
	m := l.rows.extend(slices.Repeat([]*Vector{l.At(gamma)}, len(ids)), ids)
	if last := l.last; last != nil {
		m.tables = last.tables
		last.tables, last.distances, last.neighbors = tables{}, nil, nil
	}
	m.model, m.finite, l.last = probe{l, gamma, len(ids), &m.tables}, true, m
	return m
}

type probe struct {
	*Line
	gamma  float64
	copies int
	tables *tables
}

func (p probe) distances(ctx context.Context) ([]float64, error) {
	known, err := p.rows.Distances(ctx)
	if err != nil {
		return nil, err
	}
	p.tables.distances = p.extend(p.tables.distances, known, p.gamma, p.copies)
	return p.tables.distances, nil
}

func (p probe) squares(ctx context.Context) ([]float64, error) {
	known, err := p.rows.Squares(ctx)
	square := max(0, p.OriginSquare+2*p.gamma*p.originDot+p.gamma*p.gamma*p.A)
	return slices.Concat(known, slices.Repeat([]float64{square}, p.copies)), err
}

func (p probe) sampled(ctx context.Context, sample Sample) ([]float64, error) {
	s, ok := p.samples[sample]
	if !ok {
		b := p.rows.space.backend
		if err := p.rows.gather(ctx, sample, []*Vector{p.origin, p.direction}, func(x backend.Selection, in []backend.Vector) (err error) {
			total, ofDirection := newMeasures(x.Len()), newMeasures(1)
			if err := total.add(b, x, in[0], in[1]); err != nil {
				return err
			}
			if err := ofDirection.add(b, backend.AsRow(in[1]).All(), backend.Vector{}, backend.Vector{}); err != nil {
				return err
			}
			s.Quadratics = Quadratics{total.pick(p.rows.slots), ofDirection.Squares[0]}
			s.distances, err = p.rows.distancesOf(x)
			return err
		}); err != nil {
			return nil, err
		}
		p.samples[sample] = s
	}
	return s.extend(nil, s.distances, p.gamma, p.copies), nil
}

// Deviation returns the distance from v to the mean of the line's rows. If v is
// an average of the rows of a probe whose distances are known, that takes no
// pass.
func (l *Line) Deviation(ctx context.Context, v *Vector) (float64, error) {
	if m := v.of; m != nil && m.parent == l.rows && m.model != nil && m.distances != nil && sumsToOne(v.weights) {
		// For weights u that sum to 0, ‖Σ u_i x_i‖² = -½ Σ u_i u_j D_ij.
		n, k := m.Len(), l.rows.Len()
		u := slices.Clone(v.weights)
		for i := range k {
			u[i] -= 1 / float64(k)
		}
		sum := 0.0
		for i, a := range u {
			for j, b := range u[:i] {
				sum -= a * b * m.distances[i*n+j]
			}
		}
		if Finite(sum) {
			return math.Sqrt(max(0, sum)), nil
		}
	}
	square, _, err := v.Measure(ctx, l.rows.Mean(), nil)
	return math.Sqrt(square), err
}
