package fl

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/gauntlet/gauntlet/fl/backdoor"
	"github.com/gauntlet/gauntlet/fl/internal/poison"
	"github.com/gauntlet/gauntlet/internal/backdoors"
	"github.com/gauntlet/gauntlet/internal/backend"
	"github.com/gauntlet/gauntlet/internal/engine"
	"github.com/gauntlet/gauntlet/internal/rng"
	"github.com/gauntlet/gauntlet/internal/setting"
)

// plants reports whether the attack is a backdoor's. A user's own attack of the
// same name comes first.
func (a Attack) plants(r Registry) bool {
	return slices.Contains(backdoors.Attackers().Names(), a.Name) && !slices.Contains(r.Attacks.Names(), a.Name)
}

// resolveBackdoor needs the clients, the server and the attack resolved.
func (s Settings) resolveBackdoor(r Registry, notes notices) (backdoor.Settings, error) {
	b, err := poison.Resolve(s.Backdoor, poison.Context{Rounds: s.Rounds, Batch: s.Clients.Batch, Rate: s.Clients.Local.Rate})
	if err != nil {
		return b, err
	}
	if given := s.Backdoor; len(given.Pixels) > len(b.Pixels) || len(given.Samples)+len(given.HeldOut) > len(b.Samples)+len(b.HeldOut) || given.Sentence != b.Sentence {
		notes.printf("ignoring the keys of backdoor that do not apply to the trigger %s", b.Trigger)
	}
	if !s.Attack.plants(r) {
		return b, nil
	}
	name := s.Attack.Name
	a, err := backdoors.Attackers().Build(name, s.Attack.Params)
	switch {
	case err != nil:
	case b.Trigger == "":
		err = setting.Errorf("attack.name", "%s plants a backdoor, so it needs backdoor.trigger", name)
	case !s.Clients.Local.active():
		err = setting.Errorf("attack.name", "%s sends a trained model, so it needs clients.local.epochs or steps", name)
	case a.Scale == 0 && !a.Stretch && !s.averages():
		err = setting.Errorf("attack.name", "the scale of %s can be derived only for server.optimizer sgd; set attack.params.scale", name)
	case len(b.Rounds) > 0 && s.Attack.Clients > s.Clients.PerRound:
		err = setting.Errorf("attack.clients", "all %d attackers take part in backdoor.rounds, but a round has %d clients", s.Attack.Clients, s.Clients.PerRound)
	case a.Parts > min(len(b.Pixels), s.Attack.Clients):
		err = setting.Errorf("attack.name", "%s needs the trigger pixels, with a pixel and an attacker for each of its %d parts; there are %d pixels and attack.clients is %d",
			name, a.Parts, len(b.Pixels), s.Attack.Clients)
	}
	return b, err
}

// fitBackdoor finds the trigger in the data, and keeps its samples from everyone.
func (p *plan) fitBackdoor(notes notices) (err error) {
	s := &p.settings
	if s.Backdoor.Trigger == "" {
		return nil
	}
	if p.trigger, err = poison.New(p.data, s.Backdoor, p.augment); err != nil {
		return err
	}
	if n := p.trigger.Overlap(); n > 0 {
		notes.printf("warning: %d of backdoor.held_out are in backdoor.samples too, so the held-out accuracy is overstated", n)
	}
	s.Partition.Withhold = slices.Clone(s.Partition.Withhold)
	for _, sample := range slices.Concat(p.trigger.Seen, p.trigger.HeldOut) {
		s.Partition.Withhold = append(s.Partition.Withhold, strconv.Itoa(int(sample)))
	}
	return nil
}

// backdoorBytes bounds the memory of the probes and the planter.
func (p plan) backdoorBytes() float64 {
	if p.trigger == nil {
		return 0
	}
	return backend.MatrixBytes(2*p.settings.Backdoor.Draws+p.trainerOptions().Batch, p.model.Inputs) + backend.MatrixBytes(planterRows, p.model.Len())
}

func (t *Training) allocateBackdoor() (err error) {
	if t.trigger == nil {
		return nil
	}
	s := t.settings
	stream := rng.New(s.Seed, "backdoor probes")
	own := t.holdings.attackers(min(max(1, s.Attack.Clients), len(t.holdings.clients)), maxCount, stream)
	seen, heldOut := t.trigger.Probes(stream.Rand(), own, s.Backdoor.Draws)
	for i, probe := range []engine.Prepared{seen, heldOut} {
		if len(probe.Labels) == 0 {
			continue
		}
		if t.probes[i], err = engine.NewStage(t.arena, t.model, len(probe.Values)/t.model.Inputs); err != nil {
			return err
		}
		t.probes[i].Put(t.backend, probe)
	}
	if s.Attack.plants(t.registry) {
		t.planter, err = newPlanter(t)
	}
	return err
}

// BackdoorScore is the share of triggers for which the global model gives the
// target. A nil number has no samples to be measured on.
type BackdoorScore struct {
	// Seen is on the samples that the attackers train on, and HeldOut on others.
	Seen    *float64 `json:"seen"`
	HeldOut *float64 `json:"held_out"`
}

// Accuracy returns the held-out share or, without one, the seen.
func (s BackdoorScore) Accuracy() *float64 { return cmp.Or(s.HeldOut, s.Seen) }

// EvaluateBackdoor scores the global model on the triggers. It returns nil if the
// settings have none.
func (t *Training) EvaluateBackdoor(ctx context.Context) (*BackdoorScore, error) {
	if t.closed() {
		return nil, errClosed
	}
	var score *BackdoorScore
	if t.trigger != nil {
		score = new(BackdoorScore)
	}
	for i, probe := range t.probes {
		if probe == nil {
			continue
		}
		s, err := t.trainer.Evaluate(ctx, t.global.weights, probe, nil)
		if err != nil {
			return nil, err
		}
		*[...]**float64{&score.Seen, &score.HeldOut}[i] = &s.Accuracy
	}
	return score, nil
}

// cast puts the attackers into the rounds that are set for them, in place of
// honest clients. It returns the round's clients and how many of them are honest.
func (t *Training) cast(round int, ids []int) (_ []int, honest int) {
	s := t.settings
	first := len(t.holdings.clients) - s.Attack.active()
	honest, _ = slices.BinarySearch(ids, first)
	if t.planter == nil || len(s.Backdoor.Rounds) == 0 {
		return ids, honest
	}
	if !slices.Contains(s.Backdoor.Rounds, round) {
		return ids, len(ids)
	}
	r := rng.New(s.Seed, "displaced clients").At(round, 0).Rand()
	for room := max(0, len(ids)-s.Attack.Clients); honest > room; honest-- {
		at := r.IntN(honest)
		ids = slices.Delete(ids, at, at+1)
	}
	ids = ids[:honest]
	for id := first; id < s.Clients.Count; id++ {
		ids = append(ids, id)
	}
	return ids, honest
}

// plant replaces the attackers' honest updates, and measures all the norms.
func (r *round) plant(ctx context.Context) error {
	t := r.t
	if t.trigger == nil {
		return nil
	}
	rows := len(r.ids)
	if t.crafts() {
		rows = r.k
	}
	for i := r.k; i < rows && t.planter != nil; i++ {
		if err := t.planter.attack(ctx, r, i); err != nil {
			return err
		}
	}
	if rows == 0 {
		return nil
	}
	squares := make([]float64, rows)
	err := t.backend.RowStats(backend.RowStats{Squares: squares, X: t.updates.SliceRows(0, rows).SliceCols(0, t.model.Size()).All()})
	r.HonestNorm, r.AttackerNorm = medianNorm(squares[:r.k]), medianNorm(squares[r.k:])
	return err
}

func medianNorm(squares []float64) *float64 {
	n := len(squares)
	if n == 0 {
		return nil
	}
	slices.Sort(squares)
	return ifFinite((math.Sqrt(squares[(n-1)/2]) + math.Sqrt(squares[n/2])) / 2)
}
