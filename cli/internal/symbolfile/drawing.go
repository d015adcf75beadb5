package symbolfile

import (
	"cmp"
	"fmt"
	"image/color"
	"io"
	"math"
	"slices"
	"strings"
	"unicode"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/gauntlet/gauntlet/dp/synthetic"
)

const (
	// A drawing has the most frequent steps, up to these limits.
	drawnSteps, drawnStates = 60, 30
	drawnName               = 40

	rowHeight, boxHeight, arcRoom, headRoom vg.Length = 34, 22, 250, 56
)

var arcColor = color.NRGBA{0, 114, 178, 170}

// diagram is a chain with its states in a column, from the start to the end.
// Steps down the column curve to the right, and steps up it to the left.
type diagram struct {
	draw.Canvas
	steps []synthetic.Step
	// states are in the order of their rows, between the start's and the end's.
	states   []int32
	boxWidth vg.Length
}

// DrawChain draws a private chain in the format png, svg or pdf.
func DrawChain(w io.Writer, format, title string, symbols []string, steps []synthetic.Step) error {
	d := &diagram{}
	d.choose(steps)
	names := []string{"start"}
	for _, state := range d.states {
		names = append(names, printable(symbols[state]))
	}
	names = append(names, "end")
	for _, name := range names {
		d.boxWidth = max(d.boxWidth, 1.15*lettering(10).Width(name)+16)
	}
	image, err := draw.NewFormattedCanvas(d.boxWidth+2*arcRoom, headRoom+rowHeight*vg.Length(len(names)), format)
	if err != nil {
		return err
	}
	d.Canvas = draw.New(image)
	d.SetColor(color.White)
	d.Fill(d.Path())
	d.FillText(lettering(11), vg.Point{X: d.Center().X, Y: d.Max.Y - 16}, title)
	d.FillText(lettering(8), vg.Point{X: d.Center().X, Y: d.Max.Y - 32},
		fmt.Sprintf("The %d most frequent of %d steps. Widths follow counts, and labels are probabilities.", len(d.steps), len(steps)))
	for _, s := range d.steps {
		d.arc(s)
	}
	for row, name := range names {
		d.box(row, name, row == 0 || row == len(names)-1)
	}
	_, err = image.WriteTo(w)
	return err
}

// choose takes the most frequent steps, and orders their states by always going
// on along the most frequent step to a state that has no row yet.
func (d *diagram) choose(steps []synthetic.Step) {
	steps = slices.SortedStableFunc(slices.Values(steps), func(a, b synthetic.Step) int { return cmp.Compare(b.Count, a.Count) })
	waiting := []int32{synthetic.Rim}
	for _, s := range steps {
		with := slices.Compact(slices.Sorted(slices.Values(append([]int32{s.From, s.To}, waiting...))))
		if len(with) <= drawnStates+1 {
			waiting, d.steps = with, append(d.steps, s)
		}
		if len(d.steps) == drawnSteps {
			break
		}
	}
	for waiting = waiting[1:]; len(waiting) > 0; {
		next := waiting[0]
		if i := slices.IndexFunc(d.steps, func(s synthetic.Step) bool {
			return !slices.Contains(waiting, s.From) && slices.Contains(waiting, s.To)
		}); i >= 0 {
			next = d.steps[i].To
		}
		d.states, waiting = append(d.states, next), slices.DeleteFunc(waiting, func(state int32) bool { return state == next })
	}
}

func (d *diagram) middle(row int) vg.Point {
	return vg.Point{X: d.Center().X, Y: d.Max.Y - headRoom - rowHeight*vg.Length(row) - boxHeight/2}
}

func (d *diagram) box(row int, name string, shaded bool) {
	half := vg.Point{X: d.boxWidth / 2, Y: boxHeight / 2}
	outline := vg.Rectangle{Min: d.middle(row).Sub(half), Max: d.middle(row).Add(half)}.Path()
	if d.SetColor(color.Gray{Y: 246}); shaded {
		d.SetColor(color.Gray{Y: 205})
	}
	d.Fill(outline)
	d.SetLineStyle(draw.LineStyle{Color: color.Gray{Y: 120}, Width: 0.75})
	d.Stroke(outline)
	d.FillText(lettering(10), d.middle(row), name)
}

func (d *diagram) arc(s synthetic.Step) {
	from, to := slices.Index(d.states, s.From)+1, slices.Index(d.states, s.To)+1
	if s.To == synthetic.Rim {
		to = len(d.states) + 1
	}
	// A step leaves from the near half of its box, and arrives in the near half of the other.
	side := vg.Length(1)
	if to <= from {
		side = -1
	}
	tail := d.middle(from).Add(vg.Point{X: side * d.boxWidth / 2, Y: -side * 6})
	tip := d.middle(to).Add(vg.Point{X: side * d.boxWidth / 2, Y: side * 6})
	span := math.Abs(float64(to-from)) / float64(max(len(d.states)+1, 8))
	bend, neck := vg.Point{X: side * (20 + (arcRoom+20)*vg.Length(math.Pow(span, 0.7)))}, tip.Add(vg.Point{X: side * 7})
	var curve vg.Path
	curve.Move(tail)
	curve.CubeTo(tail.Add(bend), neck.Add(bend), neck)
	d.SetLineStyle(draw.LineStyle{Color: arcColor, Width: vg.Length(0.3 + 4*s.Count/d.steps[0].Count)})
	d.Stroke(curve)
	d.FillPolygon(arcColor, []vg.Point{tip, neck.Add(vg.Point{Y: 3.5}), neck.Sub(vg.Point{Y: 3.5})})
	label := tail.Add(neck).Scale(0.5).Add(bend.Scale(0.75)).Add(vg.Point{X: side * 10})
	d.FillText(lettering(7), label, fmt.Sprintf("%.2f", s.Probability))
}

// lettering draws text as it is, centered, and never as markup.
func lettering(size vg.Length) text.Style {
	return text.Style{
		Color: color.Black, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size},
		Handler: plot.DefaultTextHandler, XAlign: text.XCenter, YAlign: text.YCenter,
	}
}

// printable makes a name one short line of characters that every format can hold.
func printable(name string) string {
	runes := []rune(strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) && r <= 0xffff {
			return r
		}
		return '?'
	}, name))
	if len(runes) > drawnName {
		return string(runes[:drawnName-1]) + "…"
	}
	return string(runes)
}
