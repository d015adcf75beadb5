package passes

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/gauntlet/gauntlet/internal/backend"
	"github.com/gauntlet/gauntlet/internal/fault"
)

// model gives a matrix's n×n numbers from those of another.
type model interface {
	distances(ctx context.Context) ([]float64, error)
	squares(ctx context.Context) ([]float64, error)
	sampled(ctx context.Context, s Sample) ([]float64, error)
}

// selection is the model of some rows of a matrix that has one.
type selection struct {
	of   *Matrix
	rows []int
}

func (s selection) distances(ctx context.Context) ([]float64, error) {
	all, err := s.of.Distances(ctx)
	if err != nil {
		return nil, err
	}
	return Submatrix(all, s.of.Len(), s.rows), nil
}

func (s selection) squares(ctx context.Context) ([]float64, error) {
	all, err := s.of.Squares(ctx)
	if err != nil {
		return nil, err
	}
	return Pick(all, s.rows), nil
}

func (s selection) sampled(ctx context.Context, sample Sample) ([]float64, error) {
	all, err := s.of.SampledDistances(ctx, sample)
	if err != nil {
		return nil, err
	}
	return Submatrix(all, s.of.Len(), s.rows), nil
}

// Submatrix returns the given rows and columns of an n×n matrix.
func Submatrix(a []float64, n int, rows []int) []float64 {
	sub := make([]float64, 0, len(rows)*len(rows))
	for _, i := range rows {
		for _, j := range rows {
			sub = append(sub, a[i*n+j])
		}
	}
	return sub
}

// Distances returns the n×n squared distances between the rows. One that
// overflows float32 is +Inf.
func (m *Matrix) Distances(ctx context.Context) (_ []float64, err error) {
	if m.distances != nil {
		return m.distances, nil
	}
	switch err = m.CheckSquare(); {
	case err != nil:
	case m.model != nil:
		m.distances, err = m.model.distances(ctx)
	case m.selected != nil && m.parent.distances != nil:
		m.distances = Submatrix(m.parent.distances, m.parent.Len(), m.selected)
	default:
		m.distances, err = m.measureDistances(ctx)
	}
	return m.distances, err
}

// maxSquare is the most rows for which n×n numbers are formed. The few such
// matrices that are on the host at once then take about 3 GB.
const maxSquare = 10_000

// CheckSquare fails if there are too many rows for n×n numbers.
func (m *Matrix) CheckSquare() error {
	if m.Len() > maxSquare {
		return fault.Inputf("%d updates are too many for a method that relates each to every other: the limit is %d (is there one row for each client?)",
			m.Len(), maxSquare)
	}
	return nil
}

// inherits reports whether m starts with rows whose distances are known. A
// distance's bits depend on its two rows alone, so reuse changes no result.
func (m *Matrix) inherits() bool {
	return m.appended != nil && m.parent.distances != nil && m.parent.model == nil
}

func (m *Matrix) measureDistances(ctx context.Context) ([]float64, error) {
	rows := firsts(m.slots)
	n := len(rows)
	total, part := make([]float64, n*n), make([]float64, n*n)
	var known []int
	if m.inherits() {
		known = firsts(m.parent.slots)
		for a, i := range known {
			for b, j := range known {
				total[a*n+b] = m.parent.distances[i*m.parent.Len()+j]
			}
		}
	}
	if err := m.pass(ctx, nil, func(x backend.Selection, _ []backend.Vector) error {
		err := m.space.backend.Distances(backend.Distances{Dst: part, X: narrow(x, rows), Known: len(known)})
		floats.Add(total, part)
		return err
	}); err != nil {
		return nil, err
	}
	// Other rows that are appended to the same ones then inherit these.
	if m.appended != nil && m.parent.distances == nil && m.parent.model == nil {
		m.parent.distances = Submatrix(total, n, m.parent.slots)
	}
	if n == m.Len() {
		return total, nil
	}
	return Submatrix(total, n, m.slots), nil
}

// DistancesFrom returns the squared distances from one row to all.
func (m *Matrix) DistancesFrom(ctx context.Context, row int) ([]float64, error) {
	if m.model != nil {
		all, err := m.Distances(ctx)
		if err != nil {
			return nil, err
		}
		return all[row*m.Len():][:m.Len()], nil
	}
	if m.anchor == nil || m.anchorRow != row {
		m.anchor, m.anchorRow = m.Row(row), row
	}
	measures, err := m.Measure(ctx, m.anchor, nil)
	return measures.Squares, err
}
