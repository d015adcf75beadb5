package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gauntlet/gauntlet/experiment"
	"github.com/gauntlet/gauntlet/fl"
	"github.com/gauntlet/gauntlet/internal/chart"
)

// drawn lists a gallery's lines with their points.
func drawn(g gallery) (lines []string) {
	for _, c := range g.charts {
		for _, s := range c.Series {
			lines = append(lines, fmt.Sprintf("%s / %s: %.4g %.4g", c.Title, s.Name, s.X, s.Y))
		}
	}
	return lines
}

func trendsOf(t *testing.T, runs ...fake) map[string][]string {
	all := map[string][]string{}
	for _, g := range contentOf(t, folderOf(t, runs...)).Trends {
		all[g.Heading] = drawn(g)
	}
	return all
}

func TestTrendOverTheShareOfAttackers(t *testing.T) {
	var runs []fake
	for _, m := range []int{10, 2, 5} {
		for attack, loss := range map[string]float64{"none": 0, "lie": 0.01, "min-max": 0.03} {
			runs = append(runs, fake{rule: "krum", attack: attack, best: 0.9 - loss*float64(m), final: 0.9 - 2*loss*float64(m), set: keys{attackersKey: m, byzantineKey: m}})
		}
	}
	assert.Equal(t, []string{"Set-up | krum", "attack.clients=10 | 60.0", "attack.clients=2 | 84.0", "attack.clients=5 | 75.0"},
		lines(t, contentOf(t, folderOf(t, runs...)), "overview-best_accuracy"))
	got := trendsOf(t, runs...)
	require.Len(t, got, 3)
	assert.Equal(t, []string{"Worst tried / krum: [4 10 20] [78 60 30]"}, got["Worst of the attacks tried, by share of attackers"])
	assert.Contains(t, got["Final accuracy by share of attackers"], "krum / lie: [4 10 20] [86 80 70]")
	assert.ElementsMatch(t, []string{"krum / lie: [4 10 20] [2 5 10]", "krum / min-max: [4 10 20] [6 15 30]"}, got["Attack impact by share of attackers"])
}

func TestTrendsKeepSetUpsApart(t *testing.T) {
	var runs []fake
	for i, name := range []string{"mnist", "cifar10"} {
		for _, set := range []keys{{"data.partition": "iid"}, {"data.partition": "dirichlet", "data.alpha": 0.1}, {"data.partition": "dirichlet", "data.alpha": 1}} {
			set["data.name"], set["rounds"] = name, 100*(i+1)
			runs = append(runs, fake{rule: "krum", attack: "none", final: float64(len(runs)) / 10, set: set})
		}
	}
	assert.Equal(t, map[string][]string{"Final accuracy by data.alpha": {
		"krum; data.name=mnist, data.partition=dirichlet / no attack: [0.1 1] [10 20]",
		"krum; data.name=cifar10, data.partition=dirichlet / no attack: [0.1 1] [40 50]",
	}}, trendsOf(t, runs...))
}

func TestPrivacyTradeOff(t *testing.T) {
	noisy := func(set keys, final float64, edit func(*experiment.Summary)) fake {
		set["defense.privacy.bound"] = 1
		return fake{rule: "mean", attack: "naive", final: final, set: set, edit: edit}
	}
	assert.Equal(t, map[string][]string{
		"Privacy trade-off: final accuracy by defense.privacy.sigma":    {"naive / mean (bound=1): [0 0.01] [90 80]"},
		"Privacy trade-off: backdoor accuracy by defense.privacy.sigma": {"naive / mean (bound=1): [0 0.01] [99 20]"},
	}, trendsOf(t,
		noisy(keys{}, 0.9, planted(0.99, 1, true)),
		noisy(keys{"defense.privacy.sigma": 0.01, "defense.privacy.random": "seeded"}, 0.8, planted(0.2, 0, false)),
	))

	spends := func(epsilon float64) func(*experiment.Summary) {
		return func(s *experiment.Summary) { s.Privacy = &fl.Spent{Epsilon: epsilon} }
	}
	assert.Equal(t, map[string][]string{"Privacy trade-off: final accuracy by ε": {"naive / mean (bound=1): [3 8] [70 90]"}}, trendsOf(t,
		noisy(keys{"defense.privacy.noise_multiplier": 1}, 0.9, spends(8)), noisy(keys{"defense.privacy.noise_multiplier": 2}, 0.7, spends(3)),
	))
}

func TestCurvesKeepADivergedSeed(t *testing.T) {
	kept := func(e experiment.Entry, n int) experiment.Entry {
		e.AttackersSent, e.AttackersKept = 5, &n
		return e
	}
	c := contentOf(t, folderOf(t,
		fake{rule: "krum", attack: "lie", seed: 1, log: []experiment.Entry{kept(evaluated(1, 0.5), 1), kept(evaluated(2, 0.7), 2), kept(evaluated(3, 0.9), 3)}},
		fake{rule: "krum", attack: "lie", seed: 2, log: []experiment.Entry{kept(evaluated(1, 0.3), 3), kept(evaluated(2, 0.1), 5)}, edit: diverges},
		fake{rule: "krum", attack: "lie", seed: 3, best: 1, unfinished: true},
		fake{rule: "krum", attack: "inf", seed: 1, best: 0.2, final: 0.3, unfinished: true},
	))
	curves := c.Sections[0].Curves
	require.Len(t, curves, 2)
	assert.Equal(t, []string{"krum / lie (diverged): [1 2 3] [40 40 50]", "krum / inf (running): [10 20] [20 30]"}, drawn(curves[0]))
	assert.InDelta(t, 10*math.Sqrt2, curves[0].charts[0].Series[0].Spread[0], 1e-9)
	// A run that has ended keeps no more attackers.
	assert.Equal(t, []string{"krum / lie (diverged): [1 2] [2 3.5]"}, drawn(curves[1]))
}

func TestThinningKeepsASpikeAndBothEnds(t *testing.T) {
	s := chart.Series{Y: make([]float64, 5000), Spread: make([]float64, 5000)}
	for i := range s.Y {
		s.X = append(s.X, float64(i+1))
	}
	s.Y[1233] = 100
	out := thin(s, false)
	assert.LessOrEqual(t, len(out.X), maxPoints)
	assert.Equal(t, []float64{1, 1234, 5000}, []float64{out.X[0], out.X[slices.Index(out.Y, 100)], out.X[len(out.X)-1]})
}

func TestPageStaysSmall(t *testing.T) {
	c := contentOf(t, workedExample(t))
	plot := []byte("<svg>" + strings.Repeat(" ", plotBudget*2/3) + "</svg>")
	g := c.Sections[0].Curves[0]
	page, err := c.html(map[string][]byte{g.path(0): plot, g.path(1): plot})
	require.NoError(t, err)
	assert.Less(t, len(page), plotBudget)
	assert.Equal(t, 1, strings.Count(string(page), "<svg>"))
	assert.Contains(t, string(page), `<a class="linked" href="`+g.path(1))
}

func TestManyAttacksGoDownAndIntoSeveralPlots(t *testing.T) {
	var runs []fake
	for i := range maxLines + 1 {
		runs = append(runs, fake{rule: "krum", attack: fmt.Sprint("a", i), best: 0.5 + float64(i)/100})
	}
	c := contentOf(t, folderOf(t, runs...))
	table := lines(t, c, "table1-best_accuracy")
	assert.Equal(t, []string{"Attack | krum", "a0 | 50.0"}, table[:2])
	assert.Equal(t, []string{"a16 | 66.0", "Worst tried | 50.0", "Under | a0"}, table[maxLines+1:])
	g := c.Sections[0].Curves[0]
	assert.Len(t, g.charts, 2)
	assert.Len(t, drawn(g), maxLines+1)
}
