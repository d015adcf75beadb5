package chart

import (
	"bytes"
	"image/color"
	"strings"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const margin = 3 * vg.Millimeter

// render returns an image of the given size, plus the room that its title needs.
// Paint fills what lies below the title and inside the margins.
func render(title string, size vg.Point, format string, paint func(draw.Canvas)) ([]byte, error) {
	style := textStyle(11)
	style.YAlign = text.YTop
	title = wrap(style, title, size.X-2*margin)
	head := style.Height(title) + margin
	image, err := draw.NewFormattedCanvas(size.X, size.Y+head, format)
	if err != nil {
		return nil, err
	}
	whole := draw.New(image)
	whole.SetColor(color.White)
	whole.Fill(whole.Path())
	page := draw.Crop(whole, margin, -margin, margin, -margin)
	page.FillText(style, vg.Point{X: page.Min.X, Y: page.Max.Y}, title)
	paint(draw.Crop(page, 0, 0, 0, -head))

	var out bytes.Buffer
	if _, err := image.WriteTo(&out); err != nil || format != "svg" {
		return out.Bytes(), err
	}
	// Few machines have Liberation Sans, and Arial has the same widths.
	const plain = `style="font-family:Liberation Sans;font-variant:normal;font-weight:normal;font-style:normal;`
	return bytes.ReplaceAll(out.Bytes(), []byte(plain), []byte(`style="font-family:Arial,Liberation Sans,sans-serif;`)), nil
}

// roomFor allows for a viewer of SVG that has to use a wider font.
func roomFor(style text.Style, s string) vg.Length { return 1.15 * style.Width(s) }

// wrap breaks s into lines no wider than width.
func wrap(style text.Style, s string, width vg.Length) string {
	var lines []string
	line := ""
	for _, r := range s {
		if line != "" && roomFor(style, line+string(r)) > width {
			full, rest := cut(line)
			lines, line = append(lines, full), rest
		}
		line += string(r)
	}
	return strings.Join(append(lines, line), "\n")
}

// cut ends a full line at a space, or else between a key and its value, or else
// after a part of a name or path.
func cut(line string) (full, rest string) {
	for _, marks := range []string{" ", "=", "-+,/_"} {
		if i := strings.LastIndexAny(line, marks); i > 0 {
			return strings.TrimSuffix(line[:i+1], " "), line[i+1:]
		}
	}
	return line, ""
}

// legend flows below a plot, where it hides no line and has room for any name.
type legend struct {
	entries []legendEntry
	height  vg.Length
}

type legendEntry struct {
	name string
	line draw.LineStyle
	// x and drop are from the legend's top left corner.
	x, drop vg.Length
}

const (
	legendSize vg.Length = 9
	swatch     vg.Length = 16
	gap        vg.Length = 4
)

func newLegend(series []Series, width vg.Length) (l legend) {
	style := textStyle(legendSize)
	x, drop := vg.Length(0), 2*gap
	for i, s := range series {
		if s.Name == "" {
			continue
		}
		name := wrap(style, s.Name, width-swatch-gap)
		room := swatch + gap + roomFor(style, name)
		if x > 0 && x+room > width {
			x, drop = 0, l.height+gap/2
		}
		l.entries = append(l.entries, legendEntry{name, s.style(i), x, drop})
		x, l.height = x+room+2*gap, max(l.height, drop+style.Height(name))
	}
	return l
}

func (l legend) draw(page draw.Canvas) {
	style := textStyle(legendSize)
	style.YAlign = text.YTop
	for _, e := range l.entries {
		x, top := page.Min.X+e.x, page.Min.Y+l.height-e.drop
		page.StrokeLine2(e.line, x, top-legendSize*0.6, x+swatch, top-legendSize*0.6)
		page.FillText(style, vg.Point{X: x + swatch + gap, Y: top}, e.name)
	}
}
