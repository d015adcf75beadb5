package fl

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/gauntlet/gauntlet/fl/secagg"
	"github.com/gauntlet/gauntlet/internal/backend"
	"github.com/gauntlet/gauntlet/internal/passes"
	"github.com/gauntlet/gauntlet/internal/rng"
	"github.com/gauntlet/gauntlet/internal/setting"
	"github.com/gauntlet/gauntlet/robust"
)

const (
	defaultRange = 64
	// loneChance is the greatest chance that a training may have of a round with one
	// client. One that does not say how many rounds it takes is taken to have manyRounds.
	loneChance, manyRounds = 0.02, 1000
)

// Secure hides each update from the server, which learns only their sum.
type Secure struct {
	Enabled bool `yaml:"enabled,omitempty"`
	// Range is the largest magnitude that a client can send. The default is 64.
	Range float64 `yaml:"range,omitempty"`
	// Dropout is each client's chance of vanishing after it has shared its keys.
	Dropout float64 `yaml:"dropout,omitempty"`
}

func (s Secure) resolve(d Defense, c Clients, notes notices) (Secure, error) {
	const key, hidden = "defense.secure.", "needs single updates, but under secure aggregation the server sees only their sum"
	s.Range = optional(notes, key+"range", s.Range, defaultRange, s.Enabled, "with defense.secure.enabled")
	s.Dropout = optional(notes, key+"dropout", s.Dropout, 0, s.Enabled, "with defense.secure.enabled")
	switch {
	case !s.Enabled:
		return s, nil
	case d.Rule != "mean":
		return s, setting.Errorf("defense.rule", "%s %s; use mean", d.Rule, hidden)
	case len(d.Pre) > 0:
		return s, setting.Errorf("defense.pre", "%s %s; clients can clip their own with defense.privacy.bound", d.Pre[0].Name, hidden)
	case d.Detector.Name != "":
		return s, setting.Errorf("defense.detector.name", "the detector %s %s", d.Detector.Name, hidden)
	}
	return s, cmp.Or(
		checkSecureSize(c.PerRound, c.most(c.Count)),
		setting.Between(key+"range", s.Range, 1e-30, maxRate),
		setting.Require(0 <= s.Dropout && s.Dropout < 1, key+"dropout", s.Dropout, "a fraction below 1"),
	)
}

func checkSecureSize(perRound, most int) error {
	if perRound < 2 || most > secagg.MaxClients {
		return setting.Errorf("clients.per_round", "secure aggregation takes 2 to %d clients, and a round may have %d", secagg.MaxClients, most)
	}
	return nil
}

// checkLoneRounds refuses Poisson sampling that is likely to draw one client alone,
// whose update the sum would then be.
func (s Settings) checkLoneRounds() error {
	c, rounds := s.Clients, cmp.Or(s.Rounds, manyRounds)
	if !s.Defense.Secure.Enabled || !c.poisson() {
		return nil
	}
	chance := func(c Clients) float64 { return c.chanceOfOne(c.Count, rounds) }
	enough := c
	for enough.PerRound < c.Count && chance(enough) > loneChance {
		enough.PerRound++
	}
	if enough == c {
		return nil
	}
	return setting.Errorf("clients.per_round", "with poisson, the chance is %.0f%% that one of %d rounds has a single client, whom secure aggregation cannot hide; set it to at least %d",
		100*chance(c), rounds, enough.PerRound)
}

// chanceOfOne is the chance that any of the rounds draws just one of a population.
func (c Clients) chanceOfOne(population, rounds int) float64 {
	once := float64(population) * c.rate() * math.Pow(1-c.rate(), float64(population-1))
	return 1 - math.Pow(1-once, float64(rounds))
}

// warnOfLoneRounds stands in for a refusal where the number of clients is a secret,
// which a refusal would tell.
func (p plan) warnOfLoneRounds(notes notices) {
	s, clients := p.settings, len(p.holdings.clients)
	if !p.isolated || !s.Defense.Secure.Enabled {
		return
	}
	if chance := s.Clients.chanceOfOne(clients, cmp.Or(s.Rounds, manyRounds)); chance > loneChance {
		notes.printf("with %d natural clients, the chance is %.0f%% that a round has a single one, whose update the server then sees; "+
			"ε still holds for the model, and a lower clients.count or a higher clients.per_round makes it rarer", clients, 100*chance)
	}
}

// groupSum is a secure sum that may be past the range of one.
type groupSum struct {
	fixed     []int64
	step      float64
	overflows int
}

// sumInGroups runs the protocol in as few groups of about equal size as the capacity
// allows. Clients can drop out only if there is one group.
func sumInGroups(ctx context.Context, o secagg.Options, read func(row int, dst []float32) error) (groupSum, error) {
	sum, rows := groupSum{fixed: make([]int64, o.Length)}, o.Clients
	for first, left := 0, (rows+o.Capacity-1)/o.Capacity; left > 0; first, left = first+o.Clients, left-1 {
		o.Clients = (rows - first) / left
		part, err := secagg.Sum(ctx, o, func(client int, dst []float32) error { return read(first+client, dst) })
		if sum.step, sum.overflows = part.Step, sum.overflows+part.Overflows; err != nil {
			return sum, err
		}
		for i, fixed := range part.Fixed {
			sum.fixed[i] += int64(fixed)
		}
	}
	return sum, nil
}

// SecureSum counts what secure aggregation lost.
type SecureSum struct {
	// Dropouts is how many clients vanished.
	Dropouts int `json:"dropouts"`
	// Overflows is how many values were cut to the fixed-point range.
	Overflows int `json:"overflows"`
}

func (s SecureSum) plus(other *SecureSum) *SecureSum {
	if other != nil {
		s.Dropouts, s.Overflows = s.Dropouts+other.Dropouts, s.Overflows+other.Overflows
	}
	return &s
}

// sumSecurely finishes [round.average] by the protocol. Each client multiplies its
// own update by its factor, and one that is not kept sends zeros. The mean of the
// running statistics is left in the first row of merged.
func (r *round) sumSecurely(ctx context.Context, result robust.Result, factors []float64) (robust.Result, error) {
	t, s, size := r.t, r.t.settings, r.t.model.Size()
	if len(r.ids) == 1 {
		// Were the round skipped under an ε, one client's presence could switch another's on.
		if !s.Defense.Privacy.Accounted() {
			r.Secure, r.Notes = new(SecureSum), append(r.Notes, "a sum of one client would hide nothing, so the server took no step")
			return robust.Result{}, nil
		}
		r.Notes = append(r.Notes, "the secure sum was of one client")
	}
	o := secagg.Options{Clients: len(r.ids), Capacity: t.most(), Length: t.model.Len(), Range: s.Defense.Secure.Range}
	if t.isolated {
		// The rounding must not depend on how many clients the data has.
		o.Capacity = secagg.MaxClients
	}
	if s.Defense.Privacy.Statistics == frozen {
		o.Length = size
	}
	luck := rng.New(s.Seed, "dropouts").At(r.Number, 0).Rand()
	o.Dropped = slices.DeleteFunc(passes.Count(o.Clients), func(int) bool { return luck.Float64() >= s.Defense.Secure.Dropout })
	result.Kept = slices.DeleteFunc(result.Kept, func(row int) bool { return slices.Contains(o.Dropped, row) })
	total := 0.0
	for _, row := range result.Kept {
		total += r.weight(r.ids[row])
	}
	sum, err := sumInGroups(ctx, o, func(row int, dst []float32) error {
		if clear(dst); !slices.Contains(result.Kept, row) {
			return nil
		} else if s.Defense.Privacy.exact() {
			return r.readClipped(ctx, dst, row)
		}
		return r.readUpdate(ctx, dst, row, factors[row])
	})
	r.Secure = &SecureSum{Dropouts: len(o.Dropped), Overflows: sum.overflows}
	if errors.Is(err, secagg.ErrTooFew) {
		r.Notes = append(r.Notes, "too many clients dropped out to remove the masks, so the server took no step")
		return robust.Result{}, nil
	} else if err != nil {
		return result, err
	}
	if sum.overflows > 0 {
		r.Notes = append(r.Notes, "values overflowed defense.secure.range, and were cut to it")
	}
	if s.Defense.Privacy.exact() {
		for _, fixed := range sum.fixed {
			r.steps = append(r.steps, t.guard.noise.inSteps(float64(fixed)*sum.step))
		}
	}
	mean, divisor := make([]float32, o.Length), max(1, s.divisor(len(result.Kept)))
	for i, fixed := range sum.fixed {
		if i == size {
			divisor = total
		}
		mean[i] = float32(float64(fixed) * sum.step / divisor)
	}
	if o.Length > size {
		backend.Upload(t.backend, t.merged.Row(0), mean[size:])
	}
	result.Vector = (*robust.Vector)(t.space.FromHost(mean[:size]))
	return result, nil
}

// readUpdate copies a multiple of a client's update to the host and, if there is
// room, its weighted statistics.
func (r *round) readUpdate(ctx context.Context, dst []float32, row int, factor float64) error {
	t, size := r.t, r.t.model.Size()
	defer t.space.Scope()()
	if err := (*passes.Vector)(r.sent.Row(row).Scale(factor)).Read(ctx, dst[:size]); err != nil || len(dst) == size {
		return err
	}
	t.backend.Map(backend.Map{Dst: t.merged.Row(0), Formula: backend.Scale, Alpha: r.weight(r.ids[row]), A: r.statistics().Row(row)})
	return backend.Download(t.backend, dst[size:], t.merged.Row(0))
}
