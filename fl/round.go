package fl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gauntlet/gauntlet/data"
	"github.com/gauntlet/gauntlet/internal/backend"
	"github.com/gauntlet/gauntlet/internal/engine"
	"github.com/gauntlet/gauntlet/internal/passes"
	"github.com/gauntlet/gauntlet/robust"
	"github.com/gauntlet/gauntlet/robust/attack"
)

// Round is what happened in one round. A nil number does not apply to it, or is
// not finite.
type Round struct {
	// Number counts from 1.
	Number int `json:"round"`
	// Byzantine is the f that the rule assumed.
	Byzantine     int `json:"byzantine"`
	AttackersSent int `json:"attackers_sent"`
	// AttackersKept is nil if the rule does not select whole updates.
	AttackersKept *int `json:"attackers_kept"`
	// Gamma is the attack's factor, and Capped says that only a cap limited it.
	Gamma  *float64 `json:"gamma"`
	Capped bool     `json:"capped,omitempty"`
	// MeanDistance is between the mean honest and the mean malicious update.
	MeanDistance *float64 `json:"mean_distance"`
	// HonestNorm and AttackerNorm are the median norms of each side's updates, as
	// sent. They are measured only with a backdoor.
	HonestNorm   *float64 `json:"honest_norm,omitempty"`
	AttackerNorm *float64 `json:"attacker_norm,omitempty"`
	// Rejected lists the clients whose updates held NaN or Inf.
	Rejected []int `json:"rejected,omitempty"`
	// Notes name the fallbacks that the attack, the rule or the server took.
	Notes []string `json:"notes,omitempty"`
	// Diverged says that the model, or the honest clients' gradients, are no
	// longer finite. More rounds will not mend that.
	Diverged bool `json:"diverged,omitempty"`
	DefenseRound
}

// Step takes one round and waits for the device to finish it. After an error,
// cancellation included, the training can be evaluated and closed but neither
// stepped nor saved.
func (t *Training) Step(ctx context.Context) (Round, error) {
	if err := cmp.Or(t.broken, ctx.Err()); err != nil {
		return Round{}, err
	}
	r := t.newRound()
	if err := r.play(ctx); err != nil {
		t.broken = fmt.Errorf("round %d did not finish: %w", r.Number, err)
		return Round{}, err
	}
	t.rounds++
	return r.Round, nil
}

// round is a round in progress.
type round struct {
	Round
	t *Training
	// ids lists the clients. The first k are honest.
	ids []int
	k   int
	// samples is how many they hold together.
	samples int
	// honest and malicious are nil without such clients, and sent is both.
	honest, malicious, sent *robust.Updates
	// common is the update that all attackers sent, if there is one.
	common *robust.Vector
	// steps is the aggregate in whole steps of the system's noise, if there is any.
	steps []float64
}

func (t *Training) newRound() *round {
	r := &round{Round: Round{Number: t.rounds + 1}, t: t}
	r.ids, r.k = t.cast(r.Number, t.clients.choose(r.Number))
	for _, id := range r.ids {
		r.samples += len(t.clients.samples[id])
	}
	r.AttackersSent = len(r.ids) - r.k
	r.Byzantine = t.settings.Defense.Byzantine.in(t.rule, len(r.ids), r.AttackersSent)
	return r
}

func (r *round) play(ctx context.Context) error {
	r.t.space.Reset()
	// Poisson sampling may draw nobody, and the noise is due all the same.
	if len(r.ids) == 0 {
		return r.aggregate(ctx)
	}
	if err := r.collect(ctx); errors.Is(err, robust.ErrNonFinite) {
		r.Diverged = true
		return nil
	} else if err != nil {
		return err
	}
	if err := r.aggregate(ctx); err != nil {
		return err
	}
	return r.measure(ctx)
}

// collect gathers the updates that the server is sent.
func (r *round) collect(ctx context.Context) error {
	t, n := r.t, len(r.ids)
	crafted := r.k < n && t.crafts()
	// Attackers compute honest gradients only if they have no others to look at.
	trainers := r.ids
	if crafted && r.k > 0 && t.knowledge().KnowsUpdates() {
		trainers = r.ids[:r.k]
	} else if crafted && r.AttackersSent == 1 {
		trainers = append(slices.Clip(r.ids), r.ids[r.k])
	}
	all, err := r.train(ctx, trainers)
	if err != nil {
		return err
	}
	r.honest, r.sent = part(all, 0, r.k), all
	if crafted {
		if err := r.craft(ctx, part(all, r.k, all.Len())); err != nil {
			return err
		}
	}
	r.malicious = part(r.sent, r.k, n)
	return nil
}

// part returns rows lo to hi-1, or nil if there are none.
func part(u *robust.Updates, lo, hi int) *robust.Updates {
	if lo == hi {
		return nil
	}
	return u.Select(passes.Count(hi)[lo:])
}

// train computes an update for each of the clients. One beyond the round's own
// is a lone attacker's second.
func (r *round) train(ctx context.Context, ids []int) (*robust.Updates, error) {
	t := r.t
	clients := make([][]engine.Batch, len(ids))
	for i, id := range ids {
		if i == len(r.ids) {
			clients[i] = work(t.clients.secondBatches(r.Number, id), t.clients.noise.At(r.Number, t.clients.Count))
			continue
		}
		clients[i] = work(t.clients.batches(r.Number, id), t.clients.stream(t.clients.noise, r.Number, id))
		if relabeler, ok := t.attack.(attack.Relabeler); ok && i >= r.k {
			if err := t.relabel(relabeler, clients[i]); err != nil {
				return nil, err
			}
		}
	}
	if err := t.compute(ctx, t.updates.SliceRows(0, len(ids)), clients); err != nil {
		return nil, err
	}
	if len(ids) < len(r.ids) {
		r.borrowStatistics()
	}
	updates := t.updates.SliceCols(0, t.model.Size())
	// A second update comes first, while the momentum is still last round's.
	own := min(len(ids), len(r.ids))
	t.clients.accelerate(updates.SliceRows(own, len(ids)), ids[own:], false)
	t.clients.accelerate(updates.SliceRows(0, own), ids[:own], true)
	scaled, weights := backend.Selection{Matrix: updates}, []float64{}
	for i, id := range ids {
		if weight := r.weight(id); weight != 1 {
			scaled.Index, weights = append(scaled.Index, i), append(weights, weight)
		}
	}
	t.backend.MapRows(backend.MapRows{Dst: scaled, A: scaled, Alpha: weights})
	if err := r.plant(ctx); err != nil {
		return nil, err
	}
	return (*robust.Updates)(t.space.Wrap(updates, len(ids)).WithClients(ids)), nil
}

// weight returns the factor of a client's update. The round's mean is 1.
func (r *round) weight(id int) float64 {
	if !r.t.settings.Server.Weighted {
		return 1
	}
	return float64(len(r.t.clients.samples[id])) * float64(len(r.ids)) / float64(r.samples)
}

func (t *Training) relabel(a attack.Relabeler, batches []engine.Batch) error {
	steps := max(1, t.data.Steps)
	for i := range batches {
		for _, sample := range batches[i].Index {
			for _, label := range t.data.Train.Labels[int(sample)*steps:][:steps] {
				if label != data.Padding {
					changed := a.Relabel(int(label), t.data.Classes)
					if changed < 0 || changed >= t.data.Classes {
						return fmt.Errorf("the attack returned the label %d, but there are %d classes", changed, t.data.Classes)
					}
					label = int32(changed)
				}
				batches[i].Labels = append(batches[i].Labels, label)
			}
		}
	}
	return nil
}

// craft runs the attack. Own, which may be nil, is from the attackers' data.
func (r *round) craft(ctx context.Context, own *robust.Updates) error {
	t, ids := r.t, r.ids[r.k:]
	result, err := attack.Run(ctx, t.attack, attack.Round{
		Honest: r.honest, Own: own, Attackers: len(ids), IDs: ids,
		Knowledge: t.knowledge(), Perturbation: attack.Perturbation(t.settings.Attack.Perturbation),
		Rule: t.rule, Byzantine: r.Byzantine, StandIn: t.trusted.standIn, Seed: t.settings.Seed, Number: r.Number,
		Training: attack.Training{Model: t.globalModel(), Layers: t.layers(), Rounds: t.settings.Rounds},
	})
	if err != nil {
		return err
	}
	r.Gamma, r.Capped, r.Notes = ifFinite(result.Gamma), result.Capped, result.Notes
	if r.honest != nil {
		r.sent = r.honest.Append(result.Vectors, ids)
	} else {
		r.sent = part(own.Append(result.Vectors, ids), own.Len(), own.Len()+len(ids))
		r.Notes = append(r.Notes, "no honest client took part, so the attackers saw only their own updates")
	}
	if first := result.Vectors[0]; !slices.ContainsFunc(result.Vectors, func(v *robust.Vector) bool { return v != first }) {
		r.common = first
	}
	return nil
}

// aggregate runs the rule and steps the global model.
func (r *round) aggregate(ctx context.Context) error {
	t := r.t
	result, err := r.defend(ctx)
	if errors.Is(err, robust.ErrNonFinite) {
		return r.skip(ctx)
	} else if err != nil || result.Vector == nil {
		return err
	}
	r.Notes = append(r.Notes, result.Notes...)
	if len(result.Rejected) > 0 {
		r.Rejected = passes.Pick(r.ids, result.Rejected)
	}
	if result.Kept != nil {
		honest, _ := slices.BinarySearch(result.Kept, r.k)
		r.AttackersKept = new(len(result.Kept) - honest)
	}
	grad, err := (*passes.Vector)(result.Vector).Device(ctx)
	if err != nil {
		return err
	}
	t.global.optimizer.Step(t.global.params, grad, t.settings.rateAt(r.Number))
	if err := r.mergeStatistics(result.Kept); err != nil {
		return err
	}
	largest, err := t.backend.MaxAbs(t.global.weights)
	r.Diverged = !passes.Finite(largest)
	if watcher, ok := t.attack.(attack.Watcher); ok && err == nil && !r.Diverged {
		err = watcher.Watch(ctx, attack.Broadcast{Number: r.Number, Model: t.globalModel(), Aggregate: result.Vector})
	}
	return err
}

// skip ends a round with too few finite updates for the rule. If they are all
// the attackers', the model is sound and the server just takes no step.
func (r *round) skip(ctx context.Context) error {
	bad, err := (*passes.Matrix)(r.sent).NonFinite(ctx)
	r.Rejected = passes.Pick(r.ids, bad)
	r.Diverged = len(bad) > 0 && bad[0] < r.k
	r.Notes = append(r.Notes, "too few updates were finite for the rule, so the server took no step")
	return err
}
