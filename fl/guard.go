package fl

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/gauntlet/gauntlet/internal/passes"
	"github.com/gauntlet/gauntlet/internal/setting"
	"github.com/gauntlet/gauntlet/robust"
)

// guard is what stands around the rule: the detector, clipping and noise, and
// secure aggregation.
type guard struct {
	detector detector
	noise    noise
}

// checkCrafting refuses the settings in which attackers cannot make up updates.
func (p plan) checkCrafting() error {
	switch s := p.settings; {
	case !p.crafts() || p.mostAttackers() == 0:
	case s.Defense.Privacy.Accounted():
		return s.Defense.Privacy.void("a crafted update depends on other clients, so one client could move several")
	case s.Clients.poisson():
		return setting.Errorf("clients.sampling", "the attack %s needs a fixed number of clients a round", s.Attack.Name)
	}
	return nil
}

func newGuard(p plan) (g guard, err error) {
	g.detector.Detector = p.settings.Defense.Detector
	g.noise, err = newNoise(p)
	return g, err
}

// guarded reports whether there is anything around the rule.
func (d Defense) guarded() bool {
	return d.Detector.Name != "" || d.Privacy.active() || d.Secure.Enabled
}

// sums reports whether the rule needs nothing but the sum of the updates.
func (d Defense) sums() bool { return d.Rule == "mean" && len(d.Pre) == 0 }

// DefenseRound is what the detector, the accountant and secure aggregation have
// to say about a round. Each is nil if it did not run.
type DefenseRound struct {
	// Clients is how many took part under Poisson sampling.
	Clients   *int       `json:"clients,omitempty"`
	Detection *Detection `json:"detection,omitempty"`
	// Privacy covers all rounds so far.
	Privacy *Spent     `json:"privacy,omitempty"`
	Secure  *SecureSum `json:"secure,omitempty"`
}

// DefenseSummary totals the rounds of a training.
type DefenseSummary struct {
	// SelectionRate is the share of the attackers' updates that a rule which
	// selects, such as Krum, kept.
	SelectionRate *float64   `json:"selection_rate,omitempty"`
	Detection     *Alarms    `json:"detection,omitempty"`
	Privacy       *Spent     `json:"privacy,omitempty"`
	Secure        *SecureSum `json:"secure,omitempty"`
}

// Add counts one more round.
func (s *DefenseSummary) Add(r DefenseRound) {
	if r.Detection != nil {
		s.Detection = r.Detection.plus(s.Detection)
	}
	if r.Privacy != nil {
		s.Privacy = r.Privacy
	}
	if r.Secure != nil {
		s.Secure = r.Secure.plus(s.Secure)
	}
}

// defend turns what was sent into the aggregate. The result has no vector if the
// server is to take no step.
func (r *round) defend(ctx context.Context) (result robust.Result, err error) {
	t, d := r.t, r.t.settings.Defense
	if err := r.clipStatistics(); err != nil {
		return result, err
	}
	dropped, err := r.detect(ctx)
	if err != nil {
		return result, err
	}
	poisson := t.settings.Clients.poisson()
	if poisson {
		r.Clients = new(len(r.ids))
	}
	switch left := len(r.ids) - len(dropped); {
	case len(r.ids) == 0:
		result.Vector = (*robust.Vector)(t.space.Fill(0))
	case len(dropped) > 0 && robust.Check(t.rule, left, max(0, r.Byzantine-len(dropped))) != nil:
		r.Notes = append(r.Notes, "the detector left too few updates for the rule, so the server took no step")
	case d.sums() && (d.guarded() || poisson):
		result, err = r.average(ctx, dropped)
	default:
		result, err = robust.Aggregate(ctx, t.rule, r.sent, robust.Round{
			Byzantine: r.Byzantine, Seed: t.settings.Seed, Number: r.Number, Server: t.trusted.server, Excluded: dropped,
		})
	}
	if err != nil || result.Vector == nil {
		return result, err
	}
	result.Vector, err = r.addNoise(ctx, result.Vector)
	return result, err
}

// average is the mean of the clipped updates, without the dropped rows and those
// that are not finite.
func (r *round) average(ctx context.Context, dropped []int) (result robust.Result, err error) {
	s := r.t.settings
	squares, err := r.sent.SquaredNorms(ctx)
	if err != nil {
		return result, err
	}
	factors := make([]float64, len(squares))
	result.Kept = []int{}
	for i, square := range squares {
		if !passes.Finite(square) {
			result.Rejected = append(result.Rejected, i)
		} else if !slices.Contains(dropped, i) {
			result.Kept, factors[i] = append(result.Kept, i), 1
			if bound := s.Defense.Privacy.Bound; bound > 0 {
				factors[i] = min(1, bound/math.Sqrt(square))
			}
		}
	}
	if len(result.Kept) == 0 && !s.Defense.Privacy.Accounted() {
		return result, robust.ErrNonFinite
	}
	if s.Defense.Secure.Enabled {
		return r.sumSecurely(ctx, result, factors)
	} else if s.Defense.Privacy.exact() {
		return r.sumExactly(ctx, result)
	}
	for i := range factors {
		factors[i] /= s.divisor(len(result.Kept))
	}
	result.Vector = r.sent.WeightedSum(factors)
	return result, nil
}

// divisor turns the sum of n updates into their mean. Where one client's presence
// must not change the others' weight, it is the expected number.
func (s Settings) divisor(n int) float64 {
	if s.Clients.poisson() || s.Defense.Privacy.Accounted() {
		n = s.Clients.PerRound
	}
	return float64(n)
}

// normBound returns the length up to which the coming round's defense neither
// shortens an update nor raises an alarm for its length. It is 0 if none is known.
func (t *Training) normBound() (float64, error) {
	d := t.settings.Defense
	alarm, err := t.alarmingNorm()
	bounds := []float64{alarm, d.Privacy.Bound}
	if norm, ok := d.Params["norm"].(float64); ok && d.Rule == "norm-clipping" {
		bounds = append(bounds, norm)
	}
	for _, stage := range d.Pre {
		if norm, ok := stage.Params["norm"].(float64); ok && stage.Name == "clip" {
			bounds = append(bounds, norm)
		}
	}
	if bounds = slices.DeleteFunc(bounds, func(b float64) bool { return b <= 0 }); len(bounds) == 0 {
		return 0, err
	}
	// An update of just this length must still pass once it is rounded to float32.
	return slices.Min(bounds) * (1 - 1e-5), err
}

const guardVersion = 1

type guardState struct {
	Version int         `json:"version"`
	Scores  [][]float64 `json:"scores"`
	Ledger  ledger      `json:"ledger"`
}

func (g *guard) Save() ([]byte, error) {
	return json.Marshal(guardState{guardVersion, g.detector.history, g.noise.ledger})
}

func (g *guard) Restore(state []byte) error {
	var s guardState
	if json.Unmarshal(state, &s) != nil || s.Version != guardVersion || slices.ContainsFunc(s.Scores, func(x []float64) bool { return len(x) == 0 }) {
		return errors.New("it holds no state of the detector and the accountant")
	}
	g.detector.history = s.Scores
	return g.noise.restore(s.Ledger)
}
