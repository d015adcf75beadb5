package cli

import (
	"fmt"

	"github.com/gauntlet/gauntlet/internal/chart"
)

// drawnStarts is the number of lines whose colors can be told apart.
const drawnStarts = 7

func (p *prediction) errorChart() chart.Chart {
	label, scale := "Changed symbols (%)", 100/float64(p.Symbols)
	if p.Mode == syntheticMode {
		label, scale = "Total variation of directly-follows counts", 1
	}
	line := func(name string, dashed bool, value func(predictionRow) float64) chart.Series {
		s := chart.Series{Name: name, Dashed: dashed}
		for _, r := range p.Rows {
			s.X, s.Y = append(s.X, r.Epsilon), append(s.Y, scale*value(r))
		}
		return s
	}
	return chart.Chart{
		Title: notForRelease, XLabel: "ε", YLabel: label, LogX: true,
		Series: []chart.Series{
			line("mean", false, func(r predictionRow) float64 { return r.Mean }),
			line(p.rangeName()+", top", true, func(r predictionRow) float64 { return r.High }),
			line(p.rangeName()+", bottom", true, func(r predictionRow) float64 { return r.Low }),
		},
	}
}

// startChart has the best start, the worst, and others evenly ranked between.
func (p *prediction) startChart() chart.Chart {
	c := chart.Chart{Title: notForRelease, XLabel: "ε", YLabel: "Mean number of changed symbols", LogX: true}
	var epsilons []float64
	for _, r := range p.Rows {
		epsilons = append(epsilons, r.Epsilon)
	}
	lines := min(len(p.Starts), drawnStarts)
	for i := range lines {
		s := p.Starts[i*(len(p.Starts)-1)/max(lines-1, 1)]
		c.Series = append(c.Series, chart.Series{Name: fmt.Sprintf("after %.64q", s.Start), X: epsilons, Y: s.Means, Dots: true})
	}
	return c
}

func (p *prediction) distanceChart() chart.Chart {
	c := chart.Chart{Title: notForRelease, XLabel: "Changed symbols", YLabel: "Probability"}
	distances := make([]float64, len(p.Counts))
	for l := range distances {
		distances[l] = float64(l)
	}
	for _, r := range p.Rows {
		c.Series = append(c.Series, chart.Series{Name: fmt.Sprintf("ε = %g", r.Epsilon), X: distances, Y: r.Distances, Dots: len(distances) <= 50})
	}
	return c
}
