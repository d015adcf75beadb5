package chart

import (
	"encoding/xml"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/plot/plotter"

	"github.com/gauntlet/gauntlet/internal/fault"
)

func TestFormatFollowsExtension(t *testing.T) {
	c := Chart{Title: "ε <b>&", Series: []Series{{Name: "</text>", X: []float64{1, 2}, Y: []float64{3, 4}}}}
	for name, magic := range map[string]string{"a.png": "\x89PNG", "a.SVG": "<?xml", "a.pdf": "%PDF"} {
		path := filepath.Join(t.TempDir(), name)
		require.NoError(t, c.Save(path))
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, magic, string(content[:len(magic)]))
		if magic == "<?xml" {
			var svg struct {
				Text []string `xml:"g>text"`
			}
			require.NoError(t, xml.Unmarshal(content, &svg))
			require.Subset(t, svg.Text, []string{"ε <b>&", "</text>"})
		}
	}
	path := filepath.Join(t.TempDir(), "a.doc")
	require.True(t, fault.IsInput(c.Save(path)))
	require.NoFileExists(t, path)
}

func TestBadPointsSplitASeries(t *testing.T) {
	s := Series{X: []float64{1, 2, 3, 4, 5, 6, 7}, Y: []float64{1, 2, math.NaN(), 4, 0, math.Inf(1), 7}}
	require.Equal(t, []plotter.XYs{{{X: 1, Y: 1}, {X: 2, Y: 2}}, {{X: 4, Y: 4}}, {{X: 7, Y: 7}}}, Chart{LogY: true}.runs(s))
	require.Len(t, Chart{}.runs(s)[1], 2)
}

func TestDegenerateRanges(t *testing.T) {
	for _, values := range [][]float64{nil, {math.NaN()}, {0}, {0.5}, {3, 3}, {2, 3}, {1e30, 1e30}, {1e-320, 0}, {1e-90, 1e90}, {-1e308, 1e308}} {
		for _, log := range []bool{false, true} {
			c := Chart{LogX: log, LogY: log, Series: []Series{{X: values, Y: values}}}
			require.NoError(t, c.Save(filepath.Join(t.TempDir(), "a.svg")), "%v, log %v", values, log)
		}
	}
}

func TestLogAxesLabelEveryPowerOfTen(t *testing.T) {
	for low, want := range map[float64][]string{0.1: {"0.1", "1", "10"}, 0.002: {"0.01", "0.1", "1", "10"}} {
		var labels []string
		for _, tick := range logTicks(low, 20) {
			if tick.Label != "" {
				labels = append(labels, tick.Label)
			}
		}
		require.Equal(t, want, labels)
	}
}

func TestLinearAxesHaveRoundTicks(t *testing.T) {
	for span, want := range map[[2]float64][]string{
		{0, 100}: {"0", "20", "40", "60", "80", "100"}, {-0.05, 0.3}: {"0", "0.1", "0.2", "0.3"}, {10, 500}: {"100", "200", "300", "400", "500"},
	} {
		var labels []string
		for _, tick := range roundTicks(span[0], span[1]) {
			labels = append(labels, tick.Label)
		}
		require.Equal(t, want, labels)
	}
}

func TestBandSurroundsTheLine(t *testing.T) {
	s := Series{X: []float64{1, 2, 3}, Y: []float64{5, math.NaN(), 7}, Spread: []float64{1, 1, 2}}
	require.Equal(t, plotter.XYs{{X: 1, Y: 6}, {X: 3, Y: 9}, {X: 3, Y: 5}, {X: 1, Y: 4}}, Chart{}.band(s))
}

func TestLegendKeepsLongNamesInside(t *testing.T) {
	const width = 200
	names := []string{"a", "b", strings.Repeat("long name ", 9), strings.Repeat("w", 90)}
	var series []Series
	for _, name := range names {
		series = append(series, Series{Name: name})
	}
	for i, e := range newLegend(series, width).entries {
		require.LessOrEqual(t, float64(e.x+swatch+gap+textStyle(legendSize).Width(e.name)), float64(width))
		require.Equal(t, strings.Join(strings.Fields(names[i]), ""), strings.Join(strings.Fields(e.name), ""))
	}
}

func TestHeatMapShadesItsCells(t *testing.T) {
	image, err := HeatMap{Title: "t", Note: "n", Cells: [][]Cell{
		{{}, {Text: "<b>"}, {Text: "&"}},
		{{Text: "row"}, {Text: "1", Shaded: true}, {Text: "2", Heat: 1, Shaded: true}},
	}}.SVG()
	require.NoError(t, err)
	var svg struct {
		Text []string `xml:"g>text"`
	}
	require.NoError(t, xml.Unmarshal(image, &svg))
	require.Equal(t, []string{"t", "<b>", "&", "row", "1", "2", "n"}, svg.Text)
	for _, want := range []string{"fill:#F7F6F0", "fill:#7A1430", "font-family:Arial"} {
		require.Contains(t, string(image), want)
	}
}

func TestWrapKeepsWordsWhole(t *testing.T) {
	style := textStyle(10)
	for _, c := range []struct{ text, widest, want string }{
		{"fang (knowledge=agr-updates)", "(knowledge=agr-upd", "fang\n(knowledge=\nagr-updates)"},
		{"nnm+trimmed-mean", "nnm+trimmed-me", "nnm+trimmed-\nmean"},
		{"data/clients/train", "data/clients/tr", "data/clients/\ntrain"},
		{"0123456789", "0123", "0123\n4567\n89"},
	} {
		require.Equal(t, c.want, wrap(style, c.text, roomFor(style, c.widest)+1))
	}
}
