package passes

import (
	"context"
	"math"

	"github.com/gauntlet/gauntlet/internal/backend"
	"github.com/gauntlet/gauntlet/internal/rng"
)

// Vector is one of the outputs of a recipe.
type Vector struct {
	space  *Space
	recipe *recipe
	output int
	// A weighted sum remembers its terms, which are the rows of a matrix or other
	// vectors, so that it can be measured without being computed.
	of      *Matrix
	terms   []*Vector
	weights []float64
}

type recipe struct {
	memo
	outputs int
	inputs  []*Vector
	fill    func(dst, in []backend.Vector) error
}

func (s *Space) derive(outputs int, inputs []*Vector, fill func(dst, in []backend.Vector) error) []*Vector {
	s.owns(inputs)
	r := &recipe{outputs: outputs, inputs: inputs, fill: fill}
	vectors := make([]*Vector, outputs)
	for i := range vectors {
		vectors[i] = &Vector{space: s, recipe: r, output: i}
	}
	return vectors
}

func (s *Space) owns(vectors []*Vector) {
	for _, v := range vectors {
		require(v == nil || v.space == s, "a vector belongs to other updates")
	}
}

// Derive returns the vector that fill writes, a block at a time, from the same
// block of each input. A nil input gives an empty block. Fill must not start a
// pass.
func (s *Space) Derive(fill func(dst backend.Vector, in []backend.Vector), inputs ...*Vector) *Vector {
	return s.derive(1, inputs, func(dst, in []backend.Vector) error {
		fill(dst[0], in)
		return nil
	})[0]
}

// Map applies op's formula to the operands.
func (s *Space) Map(op backend.Map, operands ...*Vector) *Vector {
	return s.Derive(func(dst backend.Vector, in []backend.Vector) {
		var abc [3]backend.Vector
		copy(abc[:], in)
		op.Dst, op.A, op.B, op.C = dst, abc[0], abc[1], abc[2]
		s.backend.Map(op)
	}, operands...)
}

// Fill returns a vector of equal values.
func (s *Space) Fill(value float64) *Vector {
	return s.Map(backend.Map{Formula: backend.Fill, Alpha: value})
}

// Random returns the vector that op draws, whatever the blocks. The same op gives
// the same vector.
func (s *Space) Random(op backend.Random) *Vector {
	key := draw{op.Stream, op.Normal, op.Scale, op.Shift}
	if s.drawn[key] == nil {
		s.drawn[key] = s.Derive(func(dst backend.Vector, _ []backend.Vector) {
			op.Dst, op.Offset = dst, s.lo
			s.backend.Random(op)
		})
	}
	return s.drawn[key]
}

// draw is all that a random vector depends on.
type draw struct {
	stream       rng.Stream
	normal       bool
	scale, shift float64
}

// FromHost returns a vector of values, which must not change while it is used.
func (s *Space) FromHost(values []float32) *Vector {
	require(len(values) == s.cols, "a vector has the wrong length")
	return s.Derive(func(dst backend.Vector, _ []backend.Vector) {
		backend.Upload(s.backend, dst, values[s.lo:s.hi])
	})
}

// FromDevice returns a vector of values, which must not change while it is used.
func (s *Space) FromDevice(values backend.Vector) *Vector {
	require(values.Len() == s.cols, "a vector has the wrong length")
	return s.Derive(func(dst backend.Vector, _ []backend.Vector) { s.copy(dst, values.Slice(s.lo, s.hi)) })
}

func (s *Space) copy(dst, src backend.Vector) {
	s.backend.Combine(backend.Combine{Dst: backend.AsRow(dst), X: backend.AsRow(src).All(), Weights: []float64{1}})
}

// Space returns the space that v is in.
func (v *Vector) Space() *Space { return v.space }

// Scale returns alpha·v.
func (v *Vector) Scale(alpha float64) *Vector {
	return v.space.Map(backend.Map{Formula: backend.Scale, Alpha: alpha}, v)
}

// Sign returns alpha·sign(v).
func (v *Vector) Sign(alpha float64) *Vector {
	return v.space.Map(backend.Map{Formula: backend.Sign, Alpha: alpha}, v)
}

// Axpby returns alpha·a + beta·b.
func Axpby(alpha float64, a *Vector, beta float64, b *Vector) *Vector {
	v := a.space.Map(backend.Map{Formula: backend.Axpby, Alpha: alpha, Beta: beta}, a, b)
	v.terms, v.weights = []*Vector{a, b}, []float64{alpha, beta}
	return v
}

// evaluate returns the current block of each vector.
func (s *Space) evaluate(vectors []*Vector) ([]backend.Vector, error) {
	s.owns(vectors)
	blocks := make([]backend.Vector, len(vectors))
	for i, v := range vectors {
		if v == nil {
			continue
		}
		if v.recipe.buffers == nil {
			if err := s.run(v.recipe); err != nil {
				return nil, err
			}
		}
		blocks[i] = v.recipe.buffers[v.output].Slice(s.span())
	}
	return blocks, nil
}

func (s *Space) run(r *recipe) error {
	in, err := s.evaluate(r.inputs)
	if err != nil {
		return err
	}
	return s.produce(r, func(dst []backend.Vector) error { return r.fill(dst, in) })
}

// produce keeps what fill writes as the current block of a recipe's outputs.
func (s *Space) produce(r *recipe, fill func(dst []backend.Vector) error) error {
	var buffers, dst []backend.Vector
	for range r.outputs {
		buffer, err := s.take(s.width)
		if err != nil {
			s.give(buffers...)
			return err
		}
		buffers, dst = append(buffers, buffer), append(dst, buffer.Slice(s.span()))
	}
	if err := fill(dst); err != nil {
		s.give(buffers...)
		return err
	}
	s.keep(&r.memo, buffers...)
	return nil
}

// among returns v's block from the outputs of its recipe, or none if v is nil.
func (v *Vector) among(outputs []backend.Vector) backend.Vector {
	if v == nil {
		return backend.Vector{}
	}
	return outputs[v.output]
}

// visit is a pass over some vectors.
func (s *Space) visit(ctx context.Context, vectors []*Vector, use func(in []backend.Vector) error) error {
	return s.pass(ctx, func() error {
		in, err := s.evaluate(vectors)
		if err != nil {
			return err
		}
		return use(in)
	})
}

// Compute computes the vectors now, unless the space is streamed.
func (s *Space) Compute(ctx context.Context, vectors ...*Vector) error {
	if s.Streamed() {
		return ctx.Err()
	}
	return s.visit(ctx, vectors, func([]backend.Vector) error { return nil })
}

// Device returns v's values in a space that is not streamed. They must not be
// changed, and last until [Space.Reset] or the end of the current scope.
func (v *Vector) Device(ctx context.Context) (values backend.Vector, err error) {
	require(!v.space.Streamed(), "a streamed vector is never on the device as a whole")
	err = v.space.visit(ctx, []*Vector{v}, func(in []backend.Vector) error {
		values = in[0]
		return nil
	})
	return values, err
}

// Read copies v to the host.
func (v *Vector) Read(ctx context.Context, dst []float32) error {
	s := v.space
	return s.visit(ctx, []*Vector{v}, func(in []backend.Vector) error {
		return backend.Download(s.backend, dst[s.lo:s.hi], in[0])
	})
}

// Measure returns ‖v - center‖² and ⟨v - center, direction⟩. Either may be nil.
func (v *Vector) Measure(ctx context.Context, center, direction *Vector) (square, dot float64, err error) {
	total := newMeasures(1)
	err = v.space.visit(ctx, []*Vector{v, center, direction}, func(in []backend.Vector) error {
		return total.add(v.space.backend, backend.AsRow(in[0]).All(), in[1], in[2])
	})
	return total.Squares[0], total.Dots[0], err
}

// MaxAbs returns the largest magnitude in the vectors, or NaN if they hold one.
func MaxAbs(ctx context.Context, vectors ...*Vector) (largest float64, err error) {
	s := vectors[0].space
	err = s.visit(ctx, vectors, func(in []backend.Vector) error {
		for _, block := range in {
			value, err := s.backend.MaxAbs(block)
			if err != nil {
				return err
			}
			largest = max(largest, value)
		}
		return nil
	})
	return largest, err
}

// Finite reports whether x is neither NaN nor infinite.
func Finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }
