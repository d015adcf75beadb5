package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/gauntlet/gauntlet/internal/chart"
)

// unordered keys are numbers that name something.
var unordered = []string{"backdoor.target", "data.split_seed", "defense.params.trusted", "attack.params.row"}

// zeroIfAbsent keys are left out of a stored configuration when they are 0.
var zeroIfAbsent = []string{
	"clients.momentum", "clients.local.momentum", "clients.local.weight_decay", "server.momentum", "server.weight_decay",
	"data.crop", "defense.privacy.sigma", "defense.secure.dropout", "backdoor.training.noise",
}

// axis is a numeric key that varies.
type axis struct {
	role role
	key  string
}

// sample is one point of a line in a plot.
type sample struct {
	plot, line string
	x          float64
	estimate
}

// trends plots the results against each numeric key that varies.
func trends(tables []*table) (galleries []gallery) {
	var keys [roles]settings
	for r := range roles {
		keys[r] = settings{}
	}
	for _, t := range tables {
		for _, p := range slices.Concat([]*part{t.setup}, t.rows, t.columns) {
			for key, value := range p.shown {
				if _, numeric := p.shown.number(key); numeric && !slices.Contains(unordered, key) {
					keys[p.role][key] = value
				}
			}
		}
	}
	for r := range roles {
		for _, key := range keys[r].keys() {
			for _, g := range (axis{r, key}).galleries(tables) {
				if g.name = fmt.Sprint("trend", len(galleries)+1); len(g.charts) > 0 {
					galleries = append(galleries, g)
				}
			}
		}
	}
	return galleries
}

func (a axis) galleries(tables []*table) (galleries []gallery) {
	anyHas := func(m *measure) bool { return slices.ContainsFunc(tables, func(t *table) bool { return t.has(m) }) }
	private := under(a.key, "defense.privacy")
	var shown []*measure
	switch {
	case private:
		shown = []*measure{finalAccuracy, backdoorAccuracy}
	case anyHas(backdoorLifetime):
		shown = []*measure{backdoorAccuracy, finalAccuracy}
	case anyHas(impact):
		shown = []*measure{finalAccuracy, impact, attackersKept}
	default:
		shown = []*measure{finalAccuracy, attackersKept}
	}
	if a.role != attack && !private {
		m := finalAccuracy
		if anyHas(backdoorLifetime) {
			m = backdoorAccuracy
		}
		g := a.gallery(m, a.worstSamples(tables, m))
		g.Heading = "Worst of the attacks tried, by " + a.name()
		galleries = append(galleries, g)
	}
	for _, m := range shown {
		g := a.gallery(m, a.samples(tables, m))
		if g.Heading = m.title + " by " + a.name(); private {
			g.Heading = "Privacy trade-off: " + lower(g.Heading)
		}
		galleries = append(galleries, g)
	}
	return galleries
}

// accounted reports whether the key sets the noise of a run that has an ε.
func (a axis) accounted() bool {
	return a.key == "defense.privacy.noise_multiplier" || a.key == "defense.privacy.epsilon"
}

func (a axis) name() string {
	if a.accounted() {
		return "ε"
	} else if a.key == attackersKey {
		return "share of attackers"
	}
	return a.key
}

// x returns a cell's place on the axis, if it has one.
func (a axis) x(t *table, at place) (float64, bool) {
	s := [roles]*part{t.setup, at.row, at.column}[a.role].settings
	x, ok := s.number(a.key)
	switch _, set := s[a.key]; {
	case a.accounted():
		spent := t.estimate(at, epsilon)
		return spent.mean, ok && spent.n > 0
	case a.key == attackersKey:
		clients, _ := s.number("clients.count")
		return 100 * x / clients, ok && clients > 0
	case !set:
		return 0, slices.Contains(zeroIfAbsent, a.key)
	}
	return x, ok
}

// samples has a plot for each defense with a line for each attack, or the other
// way around if the axis is a key of the defense.
func (a axis) samples(tables []*table, m *measure) (samples []sample) {
	for _, t := range tables {
		t.each(func(at place, _ *cell) {
			plot, line := at.row.labelWithout(a.key), at.column.labelWithout(a.key)
			if at.column.harmless() {
				line = at.column.legend()
			}
			if a.role == defense {
				plot, line = line, plot
			}
			if x, ok := a.x(t, at); ok {
				samples = append(samples, sample{joinFacts(plot, t.setup.labelWithout(a.key)), line, x, t.estimate(at, m)})
			}
		})
	}
	return samples
}

func (a axis) worstSamples(tables []*table, m *measure) (samples []sample) {
	for _, t := range tables {
		for _, row := range t.rows {
			if x, ok := a.x(t, place{row: row}); ok {
				w := t.worst(row, m)
				samples = append(samples, sample{joinFacts("Worst tried", t.setup.labelWithout(a.key)), row.labelWithout(a.key), x, w.estimate})
			}
		}
	}
	return samples
}

// gallery draws the lines that have at least two points.
func (a axis) gallery(m *measure, samples []sample) gallery {
	g := gallery{Meaning: m.meaning}
	var plots, lines []string
	points := map[[2]string][]sample{}
	for _, s := range samples {
		plots, lines = append(plots, s.plot), append(lines, s.line)
		points[[2]string{s.plot, s.line}] = append(points[[2]string{s.plot, s.line}], s)
	}
	lines = distinct(lines)
	for _, plot := range distinct(plots) {
		c := chart.Chart{Title: plot, XLabel: a.name(), YLabel: m.heading()}
		if a.key == attackersKey {
			c.XLabel = "Attackers (% of clients)"
		}
		xs := map[float64]bool{}
		for i, line := range lines {
			s := trendLine(line, points[[2]string{plot, line}], m)
			if s.Style = i + 1; len(s.X) > 1 && s.X[0] < s.X[len(s.X)-1] {
				c.Series = append(c.Series, s)
				for _, x := range s.X {
					xs[x] = true
				}
			}
		}
		placeTicks(&c, slices.Sorted(maps.Keys(xs)))
		g.add(c)
	}
	switch {
	case m == impact:
		g.shareAxis(-100, 100, 0, 1)
	case m.harm > 0:
		g.shareAxis(0, 100, 0, 100)
	default:
		g.shareAxis(0, 100)
	}
	return g
}

func trendLine(name string, points []sample, m *measure) chart.Series {
	s := chart.Series{Dots: true}
	slices.SortStableFunc(points, func(a, b sample) int { return cmp.Compare(a.x, b.x) })
	var doubts []string
	for _, p := range points {
		if p.partial {
			doubts = append(doubts, "incomplete")
		}
		if p.diverged {
			doubts = append(doubts, "diverged")
		}
		if p.n > 0 {
			s.X, s.Y, s.Spread = append(s.X, p.x), append(s.Y, m.scale()*p.mean), append(s.Spread, m.scale()*p.spread)
		}
	}
	s.Name = name + parenthesize(strings.Join(distinct(doubts), ", "))
	return s
}

// placeTicks chooses a logarithmic axis for values of several orders, and labels
// the values themselves if they stand far enough apart.
func placeTicks(c *chart.Chart, xs []float64) {
	if len(xs) < 2 {
		return
	}
	low, high := xs[0], xs[len(xs)-1]
	c.LogX, c.XTicks = low > 0 && high >= 16*low, xs
	for i, x := range xs[1:] {
		share := (x - xs[i]) / (high - low)
		if c.LogX {
			share = math.Log(x/xs[i]) / math.Log(high/low)
		}
		if share < 0.08 {
			c.XTicks = nil
		}
	}
}
