package fl

import (
	"cmp"
	"context"
	"errors"

	"github.com/gauntlet/gauntlet/dp"
	"github.com/gauntlet/gauntlet/internal/backend"
	"github.com/gauntlet/gauntlet/internal/rng"
	"github.com/gauntlet/gauntlet/internal/setting"
	"github.com/gauntlet/gauntlet/robust"
)

// ledger is the releases that were really made. It is zero without an accountant.
type ledger struct {
	Rate      float64 `json:"rate"`
	Noise     float64 `json:"noise"`
	Simulated bool    `json:"simulated"`
	Releases  int     `json:"releases"`
}

func (l ledger) mechanism() dp.SampledGaussian {
	return dp.SampledGaussian{SamplingRate: l.Rate, NoiseMultiplier: l.Noise}
}

// noise is the account of the noise that goes on the aggregate.
type noise struct {
	Privacy
	perRound   int
	ledger     ledger
	accountant dp.Accountant
}

func newNoise(p plan) (n noise, err error) {
	c := p.settings.Clients
	n = noise{Privacy: p.settings.Defense.Privacy, perRound: c.PerRound}
	if n.noisy() && n.Statistics == "" && p.model.Len() > p.model.Size() {
		return n, setting.Errorf(privacyKey+"statistics", "must be set for a model with BatchNorm: noise would make its variances negative, "+
			"and without noise they void the privacy; choose frozen, or clipped and no ε")
	}
	if !n.Accounted() {
		return n, nil
	}
	n.ledger = ledger{Rate: c.rate(), Noise: n.NoiseMultiplier, Simulated: n.Random != system}
	if n.Epsilon > 0 {
		if n.ledger.Noise, err = dp.NoiseFor(dp.Guarantee{Epsilon: n.Epsilon, Delta: n.Delta}, c.rate(), p.settings.Rounds); err != nil {
			return n, setting.Wrap(privacyKey+"epsilon", err)
		}
	}
	return n, setting.Wrap(privacyKey+"noise_multiplier", n.accountant.Spend(n.ledger.mechanism(), 0))
}

// deviation is that of the noise on the aggregate.
func (n *noise) deviation() float64 {
	if !n.Accounted() {
		return n.Sigma
	}
	return n.ledger.Noise * n.Bound / float64(n.perRound)
}

// restore goes on with the saved noise multiplier, wherever that meets the target.
// One seeded round makes all the later ones' ε a simulated one.
func (n *noise) restore(saved ledger) error {
	// The search for the multiplier may end a little apart on another machine.
	if n.Epsilon > 0 && saved.Noise >= n.ledger.Noise*(1-1e-4) {
		n.ledger.Noise = saved.Noise
	}
	if n.ledger.Rate != saved.Rate || n.ledger.Noise != saved.Noise {
		return errors.New("its rounds had other sampling or noise, so no ε could be given")
	}
	if !n.Accounted() {
		return nil
	}
	n.ledger.Releases, n.ledger.Simulated = saved.Releases, saved.Simulated || n.ledger.Simulated
	return n.accountant.Spend(saved.mechanism(), saved.Releases)
}

// addNoise returns the aggregate with its noise, and pays for the release.
func (r *round) addNoise(ctx context.Context, aggregate *robust.Vector) (noisy *robust.Vector, err error) {
	t, n := r.t, &r.t.guard.noise
	switch n.Random {
	case "":
		return aggregate, nil
	case seeded:
		normal := t.space.Random(backend.Random{Stream: rng.New(t.settings.Seed, "privacy noise").At(r.Number, 0), Normal: true, Scale: 1})
		noisy = aggregate.AddScaled(n.deviation(), (*robust.Vector)(normal))
	default:
		noisy, err = r.addSystemNoise(ctx, aggregate)
	}
	if err != nil || !n.Accounted() {
		return noisy, err
	}
	n.ledger.Releases++
	spendErr := n.accountant.Spend(n.ledger.mechanism(), 1)
	g, err := n.accountant.Guarantee(n.Delta)
	r.Privacy = &Spent{Epsilon: g.Epsilon, Delta: g.Delta, NoiseMultiplier: n.ledger.Noise, SamplingRate: n.ledger.Rate, Simulated: n.ledger.Simulated}
	return noisy, cmp.Or(spendErr, err)
}
