package fl

import (
	"context"
	"errors"
	"io"

	"github.com/gauntlet/gauntlet/data"
	"github.com/gauntlet/gauntlet/internal/access"
	"github.com/gauntlet/gauntlet/internal/backend"
	"github.com/gauntlet/gauntlet/internal/engine"
	"github.com/gauntlet/gauntlet/internal/passes"
	"github.com/gauntlet/gauntlet/nn"
	"github.com/gauntlet/gauntlet/tensor"
)

var errClosed = errors.New("the training has been closed")

// Options is everything that a [Training] is made of.
type Options struct {
	Settings
	// Data must not change while it is in use.
	Data  *data.Set
	Model *nn.Model
	// Weights, if not nil, is a safetensors file that holds the model to start
	// from, with PyTorch's names and layouts.
	Weights  []byte
	Registry Registry
	// Log receives notices and progress. It may be nil.
	Log io.Writer
}

// Training is a global model and the clients who train it. All its large memory
// is allocated by the end of the first round.
type Training struct {
	plan
	backend backend.Backend
	arena   *backend.Arena
	space   *passes.Space

	trainer     *engine.Trainer
	train, test *engine.Samples
	clients     *population
	global      global
	trusted     *trusted
	guard       guard
	// updates has what the clients of a round send, with spare rows for the attack.
	updates backend.Matrix
	// merged is scratch for their running statistics.
	merged backend.Matrix
	// probes are the seen and the held-out triggers. Each may be nil, and so may the
	// planter.
	probes  [2]*engine.Samples
	planter *planter

	rounds int
	// broken is why no more rounds can be taken.
	broken error
}

// New sets up a training, or refuses one that cannot run or does not fit in the
// device's memory. If the perturbation is "auto", it chooses one. Close the
// result when done.
func New(ctx context.Context, d *tensor.Device, o Options) (*Training, error) {
	b := access.Backend(d)
	p, err := newPlan(b, o, nil)
	if err != nil {
		return nil, err
	}
	if p.settings.Attack.Perturbation == autoPerturbation {
		if p.settings.Attack.Perturbation, err = p.choosePerturbation(ctx, b); err != nil {
			return nil, err
		}
	}
	return p.start(b)
}

// start allocates the training and initializes its model.
func (p plan) start(b backend.Backend) (*Training, error) {
	t := &Training{plan: p, backend: b, arena: backend.NewArena(b), space: passes.NewSpace(b, p.model.Size())}
	if err := t.allocate(); err != nil {
		t.Close()
		return nil, err
	}
	if p.initial != nil {
		backend.Upload(b, t.global.weights, p.initial)
	} else {
		p.model.Init(b, t.global.weights, p.settings.Seed)
	}
	t.initial = nil
	return t, nil
}

func (t *Training) allocate() (err error) {
	size := t.model.Size()
	if t.guard, err = newGuard(t.plan); err != nil {
		return err
	}
	if t.train, err = t.upload(t.data.Train); err != nil {
		return err
	}
	if t.test, err = t.upload(t.data.Test); err != nil {
		return err
	}
	if t.trainer, err = engine.NewTrainer(t.arena, t.model, t.trainerOptions()); err != nil {
		return err
	}
	if t.global, err = newGlobal(t.arena, t.model, t.settings.Server); err != nil {
		return err
	}
	if t.updates, err = t.arena.Matrix(t.updateRows(), t.model.Len()); err != nil {
		return err
	}
	if t.merged, err = t.arena.Matrix(mergeRows, t.model.Len()-size); err != nil {
		return err
	}
	if t.clients, err = newPopulation(t.arena, t.settings.Clients, t.holdings, t.settings.Seed, size); err != nil {
		return err
	}
	t.clients.secret = t.settings.Defense.Privacy.Random == system
	if t.trusted, err = newTrusted(t); err != nil {
		return err
	}
	if err := t.allocateBackdoor(); err != nil {
		return err
	}
	return t.reserve()
}

func (t *Training) upload(s data.Samples) (*engine.Samples, error) {
	return engine.Upload(t.arena, engine.HostSamples{
		Bytes: s.Bytes, Floats: s.Floats, Labels: s.Labels, Scale: t.data.Scale, Shift: t.data.Shift, Steps: s.Steps,
	})
}

// Close releases the training's device memory. It may be called again.
func (t *Training) Close() {
	if !t.closed() {
		t.space.Close()
		t.arena.Close()
		t.arena, t.broken = nil, errClosed
	}
}

func (t *Training) closed() bool { return t.arena == nil }

// Rounds returns how many rounds have been taken.
func (t *Training) Rounds() int { return t.rounds }

// Perturbation returns the attackers' direction, or "" if the attack has none.
func (t *Training) Perturbation() string { return t.settings.Attack.Perturbation }

// ServerStep returns η·n/N, the multiple of the aggregate that FedAvg's server
// adds to the model before any schedule. It is 0 for any other server.
func (t *Training) ServerStep() float64 {
	if !t.settings.averages() {
		return 0
	}
	return t.settings.rate()
}

// Score is how well the global model does.
type Score struct {
	// Accuracy is a fraction. A sample whose loss is NaN counts as wrong.
	Accuracy float64
	// Loss is the mean cross-entropy. It is not finite if the model diverged.
	Loss float64
}

// Evaluate scores the global model on the test samples.
func (t *Training) Evaluate(ctx context.Context) (Score, error) {
	if t.closed() {
		return Score{}, errClosed
	}
	s, err := t.trainer.Evaluate(ctx, t.global.weights, t.test, nil)
	return Score{Accuracy: s.Accuracy, Loss: s.Loss}, err
}
