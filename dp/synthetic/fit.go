package synthetic

import (
	"math"
	"slices"
)

const (
	// odds is how much more common a noisy count must be than noise alone would
	// make it, for its step to be kept.
	odds = 2.5
	// busy is the flow through a state, in scales of the noise, above which it is
	// taken to occur.
	busy = 10
	// sweeps is the number of rounds of balancing.
	sweeps = 300
	// trace is the least flow, in steps, that is not taken for none.
	trace = 1e-3
)

// flow is a step with an estimate of its count, and the scale of the noise in that.
type flow struct {
	from, to     int32
	count, scale float64
}

// fit estimates the steps' counts from the noisy ones. Like all else that comes
// after [measure], it cannot spend ε. Every flow that it returns lies on a way
// from the start to the end.
func (g *grid) fit(m measurement, b budget) []flow {
	scale := float64(sensitivity(m.bound)) * one / float64(b.counts)
	rimUnit := float64(unit * stress(m.bound))
	var flows []flow
	keep := func(first, end int, unit float64, least int) {
		floor := noiseFloor(m.counts[first:end], scale, least)
		for cell := first; cell < end; cell++ {
			if m.counts[cell] >= floor {
				from, to := g.step(cell)
				flows = append(flows, flow{from, to, float64(m.counts[cell]) / unit, scale / unit})
			}
		}
	}
	keep(0, g.firstStart(), unit, 0)
	keep(g.firstStart(), g.firstEnd(), rimUnit, 1)
	keep(g.firstEnd(), g.cells(), rimUnit, 1)
	flows = g.connect(flows, scale/rimUnit, busy*scale/unit)
	g.balance(flows)
	flows = slices.DeleteFunc(flows, func(f flow) bool { return f.count < trace })
	started, ending := g.linked(flows)
	return slices.DeleteFunc(flows, func(f flow) bool { return !started[f.from] || !ending[f.to] })
}

// noiseFloor returns the lowest count to keep: where the number kept is farthest
// ahead of the number that empty cells would give. The floor so rises by itself
// in a large, sparse grid. It keeps the least so many, if they are above 0.
func noiseFloor(counts []int64, scale float64, least int) int64 {
	positive := slices.DeleteFunc(slices.Clone(counts), func(count int64) bool { return count <= 0 })
	slices.Sort(positive)
	slices.Reverse(positive)
	// Noise takes half of the empty cells below 0.
	empty := float64(min(len(counts), 2*(len(counts)-len(positive))))
	floor, best := int64(math.MaxInt64), 0.0
	for i, count := range positive {
		if lead := float64(i+1) - odds*empty*math.Exp(-float64(count)/scale)/2; lead > best || i < least {
			floor, best = count, lead
		}
	}
	return floor
}

// connect gives an empty start or end to each busy state that the floor has cut
// off from one, for balance to fill. A state with no more flow than noise could
// give it is left to be dropped.
func (g *grid) connect(flows []flow, scale, noise float64) []flow {
	traffic := make([]float64, len(g.next))
	for _, f := range flows {
		traffic[f.from] += f.count
		if f.to != f.from {
			traffic[f.to] += f.count
		}
	}
	started, ending := g.linked(flows)
	for state := range g.rim() {
		if _, allowed := g.cell(g.rim(), state); allowed && traffic[state] > noise && !started[state] {
			flows = append(flows, flow{from: g.rim(), to: state, scale: scale})
		}
		if traffic[state] > noise && !ending[state] {
			flows = append(flows, flow{from: state, to: g.rim(), scale: scale})
		}
	}
	return flows
}

// linked reports which states the start leads to, and which lead to the end.
func (g *grid) linked(flows []flow) (started, ending []bool) {
	after, before := make([][]int32, len(g.next)), make([][]int32, len(g.next))
	for _, f := range flows {
		after[f.from], before[f.to] = append(after[f.from], f.to), append(before[f.to], f.from)
	}
	search := func(links [][]int32) []bool {
		seen := make([]bool, len(links))
		seen[g.rim()] = true
		for queue := []int32{g.rim()}; len(queue) > 0; queue = queue[1:] {
			for _, state := range links[queue[0]] {
				if !seen[state] {
					seen[state], queue = true, append(queue, state)
				}
			}
		}
		return seen
	}
	return search(after), search(before)
}

// balance moves the counts, by least squares, toward leaving each state as often
// as it is entered, as true counts do. A chain reproduces only balanced counts.
// The method is gradient ascent on the constraints' multipliers.
func (g *grid) balance(flows []flow) {
	pressure, surplus, give := make([]float64, len(g.next)), make([]float64, len(g.next)), make([]float64, len(g.next))
	moved := func(f flow) float64 {
		return max(0, f.count+f.scale*f.scale*(pressure[f.from]-pressure[f.to]))
	}
	for _, f := range flows {
		give[f.from] += f.scale * f.scale
		give[f.to] += f.scale * f.scale
	}
	for range sweeps {
		clear(surplus)
		for _, f := range flows {
			count := moved(f)
			surplus[f.to] += count
			surplus[f.from] -= count
		}
		for state := range pressure {
			if give[state] > 0 {
				pressure[state] += surplus[state] / (2 * give[state])
			}
		}
	}
	for i, f := range flows {
		flows[i].count = moved(f)
	}
}
