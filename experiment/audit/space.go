package audit

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/gauntlet/gauntlet/robust/attack"
)

// point holds the parameters of the composite attack that are not at their
// defaults. A number is a float64.
type point map[string]any

// defaults has every parameter.
var defaults = func() point {
	p := point{}
	for _, param := range attack.Attacks().Entry(composite).Params {
		p[param.Name] = param.Default
		if whole, ok := param.Default.(int); ok {
			p[param.Name] = float64(whole)
		}
	}
	return p
}()

// The parameters, by the side of the attack that they decide.
var (
	weights   = []string{"mean", "sign", "std", "constant", "random", "client", "rewind", "erase", "last"}
	direction = append([]string{"memory", "inertia", "prior", "power", "tilt"}, weights...)
	support   = []string{"layer", "share", "pick"}
	size      = []string{"origin", "size", "probe", "scan", "draws", "margin"}
	team      = []string{"jitter", "teams", "split", "stagger", "decoys", "reach"}
	timing    = []string{"start", "stop", "period", "burst"}
)

func (p point) number(name string) float64 {
	if value, ok := p[name].(float64); ok {
		return value
	}
	return defaults[name].(float64)
}

func (p point) probes() bool { return p["probe"] == true }

// tidy rounds the numbers and removes what has no effect, so that two points that
// describe the same attack by m attackers are equal.
func (p point) tidy(m int) point {
	largest := 0.0
	for _, name := range weights {
		largest = max(largest, math.Abs(p.number(name)))
	}
	if largest == 0 {
		p["sign"], largest = 1.0, 1
	}
	for _, name := range weights {
		p[name] = math.Round(20*p.number(name)/largest) / 20
	}
	p["prior"], p["size"] = max(-1e6, min(p.number("prior")/largest, 1e6)), min(p.number("size"), 1e30)
	for _, name := range []string{"prior", "inertia", "size"} {
		p[name], _ = strconv.ParseFloat(strconv.FormatFloat(p.number(name), 'g', 3, 64), 64)
	}
	p["decoys"] = min(p.number("decoys"), float64(m-1))
	pushers := float64(m) - p.number("decoys")
	p["teams"] = min(p.number("teams"), pushers)
	for name, inert := range map[string]bool{
		"memory": p.number("mean") == 0 && p.number("sign") == 0 && p.number("std") == 0 && p.number("tilt") == 0 && p.number("share") == 1,
		"prior":  p.number("inertia") == 0,
		"pick":   p.number("share") == 1, "size": p.probes(), "draws": !p.probes(), "margin": !p.probes(),
		"split": p.number("teams") == 1, "stagger": pushers == 1, "reach": p.number("decoys") == 0,
		"stop":   p.number("stop") <= p.number("start"),
		"period": p.number("burst") >= p.number("period"), "burst": p.number("burst") >= p.number("period"),
	} {
		if inert {
			delete(p, name)
		}
	}
	maps.DeleteFunc(p, func(name string, value any) bool { return value == defaults[name] })
	return p
}

// scanningAll returns a probing point that tries every size in every round. That pays
// where the push is jagged, but takes too long for all of a search.
func (p point) scanningAll() point {
	q := maps.Clone(p)
	q["scan"] = 16.0
	return q
}

// move is one kind of change to a point, with how often it is made.
type move struct {
	odds  float64
	apply func(v variation)
}

// variation is a point that is being changed.
type variation struct {
	point
	random    *rand.Rand
	donor     point
	attackers float64
}

// choose sets a parameter to one of some numbers.
func (v variation) choose(name string, values ...float64) {
	v.point[name] = values[v.random.IntN(len(values))]
}

func (v variation) scale(name string, deviation float64) {
	v.point[name] = v.number(name) * math.Exp(deviation*v.random.NormFloat64())
}

// borrow takes one side of the attack from the donor.
func (v variation) borrow(side []string) {
	for _, name := range side {
		if delete(v.point, name); v.donor[name] != nil {
			v.point[name] = v.donor[name]
		}
	}
}

func (v variation) pick(names []string) string { return names[v.random.IntN(len(names))] }

var moves = []move{
	{4, func(v variation) {
		name := v.pick(weights)
		v.point[name] = v.number(name) + 0.6*v.random.NormFloat64()
	}},
	{2, func(v variation) {
		for _, name := range weights {
			v.scale(name, 0.6)
		}
	}},
	{2, func(v variation) { delete(v.point, v.pick(slices.Sorted(maps.Keys(v.point)))) }},
	{1.5, func(v variation) {
		for _, name := range weights {
			v.point[name] = v.number(name) + 0.6*v.donor.number(name)
		}
	}},
	{1.5, func(v variation) { v.choose("memory", 0, 0.5, 0.8, 0.9, 0.97) }},
	{1, func(v variation) { v.choose("inertia", 0, 0.5, 0.8, 0.9, 0.97, 1) }},
	{2, func(v variation) {
		v.point["inertia"] = math.Pow(v.number("inertia"), math.Exp(0.4*v.random.NormFloat64()))
	}},
	{2.5, func(v variation) {
		if v.scale("prior", 0.6); v.number("prior") == 0 || v.random.IntN(4) == 0 {
			v.choose("prior", -3, -1, 1, 3)
			v.point["inertia"] = max(v.number("inertia"), 0.85)
		}
	}},
	{1.5, func(v variation) { v.choose("power", 0, 0, 0.5, 1, 2) }},
	{2, func(v variation) { v.choose("tilt", -1, -0.5, 0, 0.5, 1) }},
	{1, func(v variation) { v.choose("layer", 0, 0, 1, 1, 2, 3, -1, -2, -2, -4) }},
	{1, func(v variation) {
		v.choose("share", 1, 1, 0.7, 0.5, 0.2, 0.05, 0.005, 0)
		v.point["pick"] = v.pick([]string{"top", "top", "noisy", "quiet", "fixed", "fresh"})
	}},
	{2, func(v variation) { v.choose("origin", 1, 1, 0.5, 0, 0, -0.5, -1, 2) }},
	{4, func(v variation) {
		if !v.probes() {
			v.scale("size", []float64{0.15, 0.4, 1.5}[v.random.IntN(3)])
		} else if v.random.IntN(3) == 0 {
			v.choose("margin", 0, 0.02, 0.08, 0.2, 0.35)
			v.choose("draws", 1, 1, 2)
		}
	}},
	{1, func(v variation) {
		v.point["probe"] = !v.probes()
		v.choose("size", 0.5, 0.7, 1, 1.4, 2, 4, 30, 1000)
	}},
	{1, func(v variation) { v.choose("jitter", 0, 0, 0.2, 0.5, 1, -0.5, -1) }},
	{1, func(v variation) {
		v.choose("teams", 1, 2, 3, v.attackers)
		v.choose("split", 1, 0.6, 0.3, 0.1)
	}},
	{0.7, func(v variation) { v.choose("stagger", 0, 0.2, 0.5, 0.8) }},
	{1, func(v variation) {
		v.choose("decoys", 0, 1, 1, 2, 3, math.Floor(v.attackers/2))
		v.choose("reach", 1000, 100, 10, 3, 0.5, -1, -10)
	}},
	{0.7, func(v variation) {
		v.choose("start", 0, 0, 0.1, 0.3, 0.6, 0.9)
		v.choose("stop", 1, 1, 1, 1, 0.5)
	}},
	{0.5, func(v variation) {
		v.choose("period", 1, 2, 3, 5, 10)
		v.choose("burst", 1, max(1, v.number("period")-1))
	}},
	{2.5, func(v variation) {
		v.borrow([][]string{direction, direction, support, size, team, team, timing}[v.random.IntN(7)])
	}},
}

// vary returns a point near p. It probes the rule only if that is allowed.
func (p point) vary(random *rand.Rand, donor point, attackers int, probes bool) point {
	total := 0.0
	for _, m := range moves {
		total += m.odds
	}
	v := variation{maps.Clone(p), random, donor, float64(attackers)}
	for again := true; again; again = random.IntN(5) < 2 {
		draw := total * random.Float64()
		moves[slices.IndexFunc(moves, func(m move) bool { draw -= m.odds; return draw <= 0 })].apply(v)
		if !probes {
			delete(v.point, "probe")
		}
		v.tidy(attackers)
	}
	return v.point
}
