package fl

import (
	"context"

	"github.com/gauntlet/gauntlet/data"
	"github.com/gauntlet/gauntlet/internal/backend"
	"github.com/gauntlet/gauntlet/internal/engine"
	"github.com/gauntlet/gauntlet/internal/passes"
	"github.com/gauntlet/gauntlet/robust/attack"
)

const (
	// scratchVectors is an allowance for what a rule and an attack compute.
	scratchVectors = 16
	// squareBytes is an allowance for their n×n tables, for each pair of clients.
	squareBytes = 32
	// stepBytes is what listing one batch takes, besides its samples.
	stepBytes = 128
	// mergeRows is the scratch for merging running statistics.
	mergeRows = 3
)

func (p plan) trainerOptions() engine.Options {
	c := p.settings.Clients
	return engine.Options{
		Clients: c.PerRound, Batch: min(c.Batch, p.holdings.largest()), Local: c.Local.active(), Augment: p.augment, Precision: p.settings.precision(),
	}
}

// most bounds the number of clients in a round.
func (p plan) most() int { return p.settings.Clients.most(len(p.holdings.clients)) }

// mostAttackers bounds their number in a round.
func (p plan) mostAttackers() int {
	return min(p.settings.Attack.active(), p.settings.Clients.PerRound)
}

// crafts reports whether there is an attack that makes up its updates.
func (p plan) crafts() bool {
	_, relabels := p.attack.(attack.Relabeler)
	return p.attack != nil && !relabels
}

func (p plan) knowledge() attack.Knowledge { return attack.Knowledge(p.settings.Attack.Knowledge) }

// updateRows leaves room for everything that is sent. Attackers who cannot see
// the honest updates, or who may fill a whole round, also compute their own.
func (p plan) updateRows() int {
	n, m := p.most(), p.mostAttackers()
	if p.crafts() && (!p.knowledge().KnowsUpdates() || m == n) {
		return n + max(m, 2)
	}
	return n
}

// scratch is how many vectors the rule and the attack compute in a round. An attack
// that takes more than one for each attacker says so.
func (p plan) scratch() int {
	if a, ok := p.attack.(interface{ Vectors(attackers int) int }); ok {
		return scratchVectors + a.Vectors(p.mostAttackers())
	}
	return scratchVectors + p.mostAttackers()
}

// bytes estimates the most device memory that the training takes.
func (p plan) bytes(info backend.Info) float64 {
	s, size, rows := p.settings, p.model.Len(), p.updateRows()
	global := 1 + s.Server.optimizer().Vectors()
	vectors := rows + global + p.scratch()
	if s.Clients.Momentum > 0 {
		vectors += len(p.holdings.clients)
	}
	if d := s.Defense; len(d.Pre) > 0 || d.Privacy.Bound > 0 && !d.sums() {
		vectors += rows
	}
	if s.Server.Validation > 0 {
		vectors += global
	}
	o := p.trainerOptions()
	batches := float64(rows) * float64(s.Clients.steps(p.holdings.largest())) * (stepBytes + 4*float64(o.Batch))
	return backend.MatrixBytes(vectors, size) + backend.MatrixBytes(mergeRows, size-p.model.Size()) + squareBytes*float64(rows)*float64(rows) +
		batches + engine.TrainerBytes(info, p.model, o) + sampleBytes(p.data.Train) + sampleBytes(p.data.Test) + p.backdoorBytes()
}

func sampleBytes(s data.Samples) float64 { return float64(len(s.Bytes)) + 4*float64(len(s.Floats)) }

// reserve allocates the scratch vectors of a round full of attackers, because
// under sampling the first round may have none.
func (t *Training) reserve() error {
	if c := t.settings.Clients; c.PerRound == c.Count {
		return nil
	}
	defer t.space.Reset()
	vectors := make([]*passes.Vector, t.scratch())
	for i := range vectors {
		vectors[i] = t.space.Derive(func(backend.Vector, []backend.Vector) {})
	}
	return t.space.Compute(context.Background(), vectors...)
}
