package fl

import (
	"cmp"

	"github.com/gauntlet/gauntlet/data"
	"github.com/gauntlet/gauntlet/internal/setting"
)

const (
	privacyKey   = "defense.privacy."
	defaultDelta = 1e-5
	seeded       = "seeded"
	system       = "system"
	clipped      = "clipped"
	frozen       = "frozen"
	unprotected  = "unprotected"
)

// Privacy clips each client's update and adds Gaussian noise to the aggregate.
// At most one of Sigma, NoiseMultiplier and Epsilon is set.
type Privacy struct {
	// Bound, if not 0, is the greatest length of an update.
	Bound float64 `yaml:"bound,omitempty"`
	// Sigma is the deviation of the noise on the aggregate. No ε is claimed for it.
	Sigma float64 `yaml:"sigma,omitempty"`
	// NoiseMultiplier is the deviation of the noise on the sum, over Bound. Epsilon
	// asks for the least with which all the rounds cost that much. With either, the
	// rounds report their ε for Delta, whose default is 1e-5.
	NoiseMultiplier float64 `yaml:"noise_multiplier,omitempty"`
	Epsilon         float64 `yaml:"epsilon,omitempty"`
	Delta           float64 `yaml:"delta,omitempty"`
	// Random is "system", which draws the noise and the clients from a cryptographic
	// generator, or "seeded", which only simulates privacy. See [Privacy.For].
	Random string `yaml:"random,omitempty"`
	// Statistics says what becomes of BatchNorm's running statistics: each client's
	// are "clipped" to within Bound of the global ones, which is the default without
	// noise, or they are "frozen", or merged "unprotected". They never get noise.
	Statistics string `yaml:"statistics,omitempty"`
}

// Accounted reports whether the rounds have an ε.
func (p Privacy) Accounted() bool { return p.NoiseMultiplier > 0 || p.Epsilon > 0 }

func (p Privacy) noisy() bool  { return p.Sigma > 0 || p.Accounted() }
func (p Privacy) active() bool { return p.Bound > 0 || p.noisy() }

// exact reports whether the updates are summed without rounding.
func (p Privacy) exact() bool { return p.Accounted() && p.Random == system }

// For fills in the default that depends on the data: noise is seeded on public
// data, and the system's on any other.
func (p Privacy) For(set *data.Set) Privacy {
	if p.Random == "" && p.noisy() {
		if p.Random = system; set.Public {
			p.Random = seeded
		}
	}
	return p
}

func (p Privacy) resolve(notes notices) (Privacy, error) {
	if err := cmp.Or(
		setting.Between(privacyKey+"bound", p.Bound, 0, maxRate),
		setting.Between(privacyKey+"sigma", p.Sigma, 0, maxRate),
		setting.Between(privacyKey+"noise_multiplier", p.NoiseMultiplier, 0, maxRate),
		setting.Between(privacyKey+"epsilon", p.Epsilon, 0, maxRate),
		setting.Require(0 <= p.Delta && p.Delta < 1, privacyKey+"delta", p.Delta, "a fraction below 1"),
		setting.OneOf(privacyKey+"random", "source", cmp.Or(p.Random, seeded), []string{seeded, system}),
		setting.OneOf(privacyKey+"statistics", "treatment", cmp.Or(p.Statistics, frozen), []string{clipped, frozen, unprotected}),
		setting.Require(p.Statistics != clipped || p.Bound > 0, privacyKey+"bound", p.Bound, "above 0 for clipped statistics"),
		setting.Require(p.Sigma == 0 || !p.Accounted(), privacyKey+"sigma", p.Sigma, "0 when epsilon or noise_multiplier sets the noise"),
		setting.Require(p.NoiseMultiplier == 0 || p.Epsilon == 0, privacyKey+"noise_multiplier", p.NoiseMultiplier, "0 when epsilon sets the noise"),
		// Below this, the noise would vanish in float32.
		setting.Require(p.Bound >= 1e-20 || !p.Accounted(), privacyKey+"bound", p.Bound, "at least 1e-20 for an ε"),
	); err != nil {
		return p, err
	}
	p.Delta = optional(notes, privacyKey+"delta", p.Delta, defaultDelta, p.Accounted(), "with epsilon or noise_multiplier")
	p.Random = optional(notes, privacyKey+"random", p.Random, "", p.noisy(), "with noise")
	p.Statistics = optional(notes, privacyKey+"statistics", p.Statistics, "", p.active(), "with a bound or noise")
	return p, nil
}

// checkAccounting refuses what the accountant's theorem does not cover.
func (s Settings) checkAccounting(r Registry) error {
	d, c := s.Defense, s.Clients
	var why string
	switch sampled := c.PerRound < c.Count; {
	case !d.Privacy.Accounted():
		return nil
	case !d.sums():
		why = "one client can move another rule's result by more than the bound; use defense.rule mean with no defense.pre"
	case d.Detector.Name != "":
		why = "one client's score moves the threshold of defense.detector for all"
	case sampled && !c.poisson():
		why = "the accountant does not cover a fixed number of clients a round; set clients.sampling to poisson"
	case sampled && c.Momentum > 0:
		why = "clients.momentum carries over whether a client was sampled before"
	case s.Server.Weighted:
		why = "with server.weighted one client changes the weights of all"
	case d.Secure.Dropout > 0:
		why = "with defense.secure.dropout one client can decide whether a round's sum is lost"
	case d.Privacy.Statistics == unprotected || d.Privacy.Statistics == clipped:
		why = "BatchNorm statistics without noise would reveal the clients; set defense.privacy.statistics to frozen"
	case s.Attack.plants(r) && s.Attack.Clients > 0 && len(s.Backdoor.Rounds) > 0:
		why = "backdoor.rounds puts attackers in the place of sampled clients; leave it empty to attack whenever sampled"
	case s.Rounds < 1 && d.Privacy.Epsilon > 0:
		why = "the noise depends on the number of rounds, which is not set"
	default:
		return nil
	}
	return d.Privacy.void(why)
}

func (p Privacy) void(why string) error {
	key := "noise_multiplier"
	if p.Epsilon > 0 {
		key = "epsilon"
	}
	return setting.Errorf(privacyKey+key, "no ε would hold, because %s", why)
}

// Spent is the (ε, δ) that the global model has cost any one honest client, with
// the sampling and the noise that it is for.
type Spent struct {
	Epsilon         float64 `json:"epsilon"`
	Delta           float64 `json:"delta"`
	NoiseMultiplier float64 `json:"noise_multiplier"`
	SamplingRate    float64 `json:"sampling_rate"`
	// Simulated says that the noise came from the seed, so that whoever knows the
	// seed can remove it.
	Simulated bool `json:"simulated"`
}
