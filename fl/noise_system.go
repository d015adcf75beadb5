package fl

import (
	"context"
	cryptorand "crypto/rand"
	"math"
	"math/rand/v2"

	"github.com/gauntlet/gauntlet/fl/internal/normal"
	"github.com/gauntlet/gauntlet/internal/passes"
	"github.com/gauntlet/gauntlet/robust"
)

// The low bits of a floating-point sum can tell what the noise was added to. So the
// system's noise is a whole number of steps, and is added to a whole number of them.
// The result is the Gaussian mechanism's own, rounded down to a step.

// systemRand returns a cryptographic generator under a fresh key, which is kept
// nowhere else.
func systemRand() *rand.Rand {
	var key [32]byte
	_, _ = cryptorand.Read(key[:]) // It never fails.
	return rand.New(rand.NewChaCha8(key))
}

// step is the unit of the noisy aggregate.
func (n *noise) step() float64 { return n.deviation() / normal.Deviation }

// inSteps converts a value of the sum of the updates.
func (n *noise) inSteps(x float64) float64 { return math.Trunc(x / (n.step() * float64(n.perRound))) }

// readClipped copies a client's update to the host, and clips it there. It leaves
// room under the bound for rounding to float32, and for cutting a sum to steps.
func (r *round) readClipped(ctx context.Context, dst []float32, row int) error {
	defer r.t.space.Scope()()
	if err := (*passes.Vector)(r.sent.Row(row)).Read(ctx, dst); err != nil {
		return err
	}
	n, square := &r.t.guard.noise, 0.0
	for _, v := range dst {
		square += float64(v) * float64(v)
	}
	room := 1e-6 + 2*math.Sqrt(float64(len(dst)))*n.ledger.Noise/normal.Deviation
	if factor := n.Bound * max(0, 1-room) / math.Sqrt(square); factor < 1 {
		for i, v := range dst {
			dst[i] = float32(factor * float64(v))
		}
	}
	return nil
}

// sumExactly finishes [round.average] on the host, and leaves the sum in steps.
func (r *round) sumExactly(ctx context.Context, result robust.Result) (robust.Result, error) {
	n, update := &r.t.guard.noise, make([]float32, r.t.model.Size())
	r.steps = make([]float64, len(update))
	for _, row := range result.Kept {
		if err := r.readClipped(ctx, update, row); err != nil {
			return result, err
		}
		for i, v := range update {
			r.steps[i] += n.inSteps(float64(v))
		}
	}
	result.Vector = (*robust.Vector)(r.t.space.Fill(0))
	return result, nil
}

// addSystemNoise takes the round's steps in place of the aggregate, if it has them.
func (r *round) addSystemNoise(ctx context.Context, aggregate *robust.Vector) (*robust.Vector, error) {
	values, step := make([]float32, aggregate.Len()), r.t.guard.noise.step()
	if r.steps == nil {
		if err := (*passes.Vector)(aggregate).Read(ctx, values); err != nil {
			return nil, err
		}
		r.steps = make([]float64, len(values))
		for i, v := range values {
			r.steps[i] = math.Trunc(float64(v) / step)
		}
	}
	source := systemRand()
	for i, steps := range r.steps {
		values[i] = float32((steps + float64(normal.Floor(source))) * step)
	}
	return (*robust.Vector)(r.t.space.FromHost(values)), nil
}
