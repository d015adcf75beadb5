package report

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"slices"
	"strings"
)

// plotBudget is the most SVG in a page. Later plots become links to their files.
const plotBudget = 2 << 20

// maxListed is the most runs that a page lists by name.
const maxListed = 50

var (
	//go:embed page.html
	pageText string
	//go:embed page.css
	pageStyle string
)

// plot is a figure on the page. SVG is empty if there was no room for it.
type plot struct {
	Title, Path string
	SVG         template.HTML
}

// bar is a line of the ranking.
type bar struct {
	Defense, Attack string
	Worst           entry
	// Beside is the worst of the second measure, under BesideAttack.
	Beside       entry
	BesideAttack string
	// Width and Clean are percentages. Clean is the value under no attack, if any.
	Width, Clean string
}

// html needs the figures drawn, by their paths.
func (c *content) html(figures map[string][]byte) ([]byte, error) {
	room := plotBudget
	page, err := template.New("page").Funcs(template.FuncMap{
		"style":  func() template.CSS { return template.CSS(pageStyle) },
		"figure": figurePath,
		"shade": func(e entry) template.CSS {
			if !e.shaded {
				return ""
			}
			fill, ink := e.cell().Colors()
			return template.CSS(fmt.Sprintf("background:#%02x%02x%02x;color:#%02x%02x%02x", fill.R, fill.G, fill.B, ink.R, ink.G, ink.B))
		},
		"plots": func(g gallery) (plots []plot) {
			for i, chart := range g.charts {
				p := plot{Title: chart.Title, Path: g.path(i)}
				// The chart has escaped its own text.
				svg := figures[p.Path][bytes.Index(figures[p.Path], []byte("<svg")):]
				if room -= len(svg); room >= 0 {
					p.SVG = template.HTML(svg)
				}
				plots = append(plots, p)
			}
			return plots
		},
	}).Parse(pageText)
	if err != nil {
		return nil, err
	}
	b := bytes.NewBufferString("<!DOCTYPE html>\n<!-- " + signature + " -->\n")
	err = page.Execute(b, c)
	return b.Bytes(), err
}

// Number is the table's, from 1.
func (s section) Number() int { return s.number }

// Headline is what the bars measure.
func (s section) Headline() string { return s.headline().heading() }

// Beside is what the ranking shows next to the bars.
func (s section) Beside() string { return s.beside().heading() }

func (s section) beside() *measure {
	if s.headline() == finalAccuracy {
		return bestAccuracy
	}
	return finalAccuracy
}

// Bars are the defenses' worst cases, the most robust first.
func (s section) Bars() (bars []bar) {
	m, second := s.headline(), s.beside()
	for _, standing := range s.ranking() {
		b := bar{Defense: standing.row.label(), Worst: m.worstEntry(standing.worstCase), Width: m.format(standing.mean)}
		if w := s.worst(standing.row, second); standing.n > 0 && w.n > 0 {
			b.Attack, b.Beside, b.BesideAttack = standing.attack.label(), second.worstEntry(w), w.attack.label()
		}
		if clean := s.estimate(place{standing.row, s.columns[0]}, m); clean.n > 0 && s.columns[0].harmless() {
			b.Clean = m.format(clean.mean)
		}
		bars = append(bars, b)
	}
	return bars
}

// Settings pairs the set-up and each row and column with all its keys.
func (s section) Settings() [][2]string {
	lines := [][2]string{{"Set-up", s.setup.settings.list("")}, {"Seeds", strings.Join(s.seeds, ", ")}}
	for _, p := range slices.Concat(s.rows, s.columns) {
		lines = append(lines, [2]string{p.legend(), p.settings.list("")})
	}
	return lines
}

// Troubled lists the folder, the state and the details of runs that have started
// and not finished, and counts those that there is no room for.
func (c *content) Troubled() (lines [][3]string) {
	for _, s := range []state{failed, diverged, running} {
		for _, r := range c.runs {
			if r.state == s {
				detail := [states]string{
					failed: r.problem, diverged: fmt.Sprint("In round ", r.summary.Rounds), running: count(r.rounds, "round") + " saved",
				}[s]
				lines = append(lines, [3]string{r.path, s.String(), detail})
			}
		}
	}
	if more := len(lines) - maxListed; more > 0 {
		lines = append(lines[:maxListed], [3]string{fmt.Sprintf("%d more are in %s", more, runsFile)})
	}
	return lines
}
