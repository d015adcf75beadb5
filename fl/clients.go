package fl

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gauntlet/gauntlet/internal/backend"
	"github.com/gauntlet/gauntlet/internal/rng"
	"github.com/gauntlet/gauntlet/internal/setting"
)

// maxCount bounds every count, far from where a product of two could overflow.
const maxCount = 10_000_000

// Clients says how many clients there are and how they train.
type Clients struct {
	Count int `yaml:"count"`
	// PerRound of them are drawn afresh for each round. At 0, all take part.
	PerRound int `yaml:"per_round"`
	// Sampling is "fixed" (the default) or "poisson", in which each client takes part
	// with the probability PerRound/Count, whatever the others do.
	Sampling string `yaml:"sampling,omitempty"`
	// Batch is how many of its samples a client draws for a gradient. A client
	// that has fewer uses them all.
	Batch int `yaml:"batch"`
	// Momentum is β: each client sends u = βu + (1-β)g, with u starting at 0.
	Momentum float64 `yaml:"momentum,omitempty"`
	// Reshuffle makes the gradients of consecutive rounds go through a client's
	// samples in shuffled passes. Otherwise each round draws afresh.
	Reshuffle bool  `yaml:"reshuffle,omitempty"`
	Local     Local `yaml:"local,omitempty"`
}

func (c Clients) check() error {
	return cmp.Or(
		setting.Between("clients.count", c.Count, 1, maxCount),
		setting.Between("clients.per_round", c.PerRound, 1, c.Count),
		setting.OneOf("clients.sampling", "sampling", cmp.Or(c.Sampling, "fixed"), []string{"fixed", "poisson"}),
		setting.Between("clients.batch", c.Batch, 1, maxCount),
		checkMomentum("clients.momentum", c.Momentum),
	)
}

func (c Clients) poisson() bool { return c.Sampling == "poisson" }

// rate is each client's probability of taking part in a round.
func (c Clients) rate() float64 { return float64(c.PerRound) / float64(c.Count) }

// most returns how many of a population a round has room for. By Chernoff's bound,
// Poisson sampling draws more with a probability below e⁻⁶⁰.
func (c Clients) most(population int) int {
	if c.PerRound == c.Count {
		return population
	} else if !c.poisson() {
		return c.PerRound
	}
	n := (population*c.PerRound + c.Count - 1) / c.Count
	for all, mean := float64(population), float64(population)*c.rate(); n < population; n++ {
		if k := float64(n); k*math.Log(k/mean)+(all-k)*math.Log((all-k)/(all-mean)) > 60 {
			break
		}
	}
	return n
}

func checkMomentum(key string, beta float64) error {
	return setting.Require(0 <= beta && beta < 1, key, beta, "at least 0 and less than 1")
}

// population is every client's data and memory.
type population struct {
	Clients
	backend backend.Backend
	samples [][]int32
	keys    []int
	// velocity has a row for each client, or none without momentum.
	velocity backend.Matrix

	sampling, batching, rebatching rng.Stream
	// noise keys dropout and augmentation.
	noise rng.Stream
	// secret says that Poisson sampling must not follow from the seed.
	secret bool
}

func newPopulation(a *backend.Arena, c Clients, h holdings, seed uint64, size int) (p *population, err error) {
	p = &population{
		Clients: c, backend: a.Backend(), samples: h.clients, keys: h.keys,
		sampling: rng.New(seed, "clients"), batching: rng.New(seed, "batches"), rebatching: rng.New(seed, "second batches"),
		noise: rng.New(seed, "training noise"),
	}
	if c.Momentum > 0 {
		if p.velocity, err = a.Matrix(len(p.samples), size); err != nil {
			return nil, err
		}
		p.backend.Map(backend.Map{Dst: p.velocity.Data, Formula: backend.Fill})
	}
	return p, nil
}

// choose returns the clients of a round in rising order, which puts the
// attackers last.
func (p *population) choose(round int) []int {
	r := p.sampling.At(round, 0).Rand()
	if !p.poisson() && p.PerRound < p.Count {
		return slices.Sorted(slices.Values(r.Perm(p.Count)[:p.PerRound]))
	}
	if p.secret {
		r = systemRand()
	}
	var ids []int
	for id := range p.samples {
		if r.IntN(p.Count) < p.PerRound {
			ids = append(ids, id)
		}
	}
	return ids
}

// stream returns a client's part of a stream for a round or a pass.
func (p *population) stream(s rng.Stream, round, id int) rng.Stream {
	if p.keys != nil {
		id = p.keys[id]
	}
	return s.At(round, id)
}

// batches returns what a client trains on in a round.
func (p *population) batches(round, id int) [][]int32 {
	samples := p.samples[id]
	if perPass := len(samples) / p.Batch; p.Reshuffle && perPass > 0 {
		pass, start := (round-1)/perPass, (round-1)%perPass*p.Batch
		return [][]int32{shuffle(p.stream(p.batching, pass, id).Rand(), samples, start+p.Batch)[start:]}
	}
	return p.drawBatches(p.stream(p.batching, round, id), samples)
}

// drawBatches returns a round's batches of some samples.
func (c Clients) drawBatches(stream rng.Stream, samples []int32) [][]int32 {
	if c.Local.active() {
		return c.passes(stream, samples)
	}
	return [][]int32{draw(stream, samples, c.Batch)}
}

// secondBatches draws again for the same client. If a batch takes all its
// samples, they are drawn with replacement, or the two would be the same.
func (p *population) secondBatches(round, id int) [][]int32 {
	stream, samples := p.rebatching.At(round, id), p.samples[id]
	if len(samples) > p.Batch {
		return p.drawBatches(stream, samples)
	}
	r, batch := stream.Rand(), make([]int32, len(samples))
	for i := range batch {
		batch[i] = samples[r.IntN(len(samples))]
	}
	return p.drawBatches(stream, batch)
}

// draw picks up to n samples without replacement.
func draw(stream rng.Stream, samples []int32, n int) []int32 {
	if len(samples) <= n {
		return samples
	}
	return shuffle(stream.Rand(), samples, n)
}

// shuffle returns the first n of the samples in a random order.
func shuffle(r *rand.Rand, samples []int32, n int) []int32 {
	s := slices.Clone(samples)
	for i := range n {
		j := i + r.IntN(len(s)-i)
		s[i], s[j] = s[j], s[i]
	}
	return slices.Clone(s[:n])
}

// accelerate turns the clients' gradients into the updates that they send. If
// remember is false, their momentum stays as it was.
func (p *population) accelerate(rows backend.Matrix, ids []int, remember bool) {
	if p.Momentum == 0 {
		return
	}
	g, u := rows.All(), backend.Selection{Matrix: p.velocity, Index: ids}
	p.backend.MapRows(backend.MapRows{Dst: g, Alpha: slices.Repeat([]float64{p.Momentum}, len(ids)), A: u, Beta: 1 - p.Momentum, B: g})
	if remember {
		copyRows(p.backend, u, g)
	}
}

func copyRows(b backend.Backend, dst, src backend.Selection) {
	b.MapRows(backend.MapRows{Dst: dst, A: src, Alpha: slices.Repeat([]float64{1}, dst.Len())})
}

func copyVector(b backend.Backend, dst, src backend.Vector) {
	b.Map(backend.Map{Dst: dst, Formula: backend.Scale, Alpha: 1, A: src})
}
