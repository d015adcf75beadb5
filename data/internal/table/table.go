// Package table reads CSV files of labeled numbers, or of authors' texts.
//
// Errors give the line, and leave the file's name to the caller.
package table

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/gauntlet/gauntlet/internal/textfile"
)

// maxCells keeps a table within 2 GiB as float32.
const maxCells = 1 << 29

// Options names columns by their headings or by their numbers from 1.
type Options struct {
	Label, Client string
	Ignore        []string
	// Decimal is '.', ',' or 0 for whichever the file shows.
	Decimal byte
	// AnyLabel takes every label as it is, for a caller that knows the classes.
	AnyLabel bool
	// ByHeader takes the layout from the line that has the labels' and the clients'
	// headings, if there is one, and nothing from the rows. A row is then one line, and
	// one that does not fit is left out.
	ByHeader bool
	// Notice receives the choices that the options left open.
	Notice func(format string, args ...any)
}

// Table is a file's rows.
type Table struct {
	// Values holds the features, row after row.
	Values
	Features int
	// Headings holds those of the features, or nil if there is no header.
	Headings []string
	// Labels and Clients are in the order of first appearance.
	Labels, Clients Categories
	// LabelColumn picks the same column as Options.Label.
	LabelColumn string
	// ByHeader says that no row had a say in how another was read.
	ByHeader bool
}

type role int

const (
	feature role = iota
	// candidate is a column that is or may be the label. It is kept as text.
	candidate
	client
	ignored
	// margin is an empty column beside the table.
	margin
)

type column struct {
	role
	values Values
	text   Categories
	// lines holds where each of text.Names first appears.
	lines []int
}

type reader struct {
	layout
	numbers
	columns []column
	rows    int
	// anyLabel is the option, and byHeader says that the header gave the layout.
	anyLabel, byHeader bool
}

// Read reads a table of numeric features with a column of labels.
func Read(file io.Reader, o Options) (*Table, error) {
	lines, rest, err := head(file, o.ByHeader)
	if err != nil {
		return nil, err
	}
	r := reader{numbers: numbers{mark: o.Decimal, usual: '.'}, anyLabel: o.AnyLabel}
	if err := r.arrange(lines, &o); err != nil {
		return nil, err
	}
	if err := r.assign(o); err != nil {
		return nil, err
	}
	for _, row := range r.sample {
		for j := 0; j < r.width && r.mark == 0; j++ {
			if r.columns[j].role <= candidate {
				r.learn(cellAt(row, j))
			}
		}
	}
	if r.byHeader {
		err = r.rowsAlone(lines, rest, o.Notice, r.fit, r.add)
	} else {
		err = rowsFrom(r.start(lines), lines, rest, r.separator, r.add)
	}
	if err != nil {
		return nil, err
	}
	if r.rows == 0 {
		return nil, fmt.Errorf("has no rows below the header on line %d", r.header.Line)
	}
	label, err := r.chooseLabel()
	if err != nil {
		return nil, err
	}
	t, err := r.table(label, o.Notice)
	if err == nil && o.Label == "" {
		o.Notice("the labels are %s, with %d classes; data.label_column picks another", r.show(label), len(t.Labels.Names))
	}
	return t, err
}

// arrange finds the layout. If the header gives it, o gets the labels' heading.
func (r *reader) arrange(lines []string, o *Options) (err error) {
	if o.ByHeader {
		headings := labelHeadings
		if o.Label != "" {
			headings = []string{o.Label}
		}
		if r.layout, r.byHeader = headedLayout(lines, headings, o.Client); r.byHeader {
			o.Label = r.header.Cells[find(r.header.Cells, headings...)]
			if r.separator != ',' && o.Decimal == 0 {
				return fmt.Errorf("line %d is split by %q, and under an ε the rows cannot settle the decimal mark: set data.decimal to point or comma", r.header.Line, r.separator)
			}
		}
	}
	if !r.byHeader {
		r.layout, err = findLayout(lines, slices.Concat([]string{o.Label, o.Client}, labelHeadings, o.Ignore))
	}
	if r.separator == ';' {
		r.usual = 0
	}
	r.alone = r.byHeader
	return err
}

func (r *reader) having(role role) (columns []int) {
	for j := range r.columns {
		if r.columns[j].role == role {
			columns = append(columns, j)
		}
	}
	return columns
}

// assign gives each column its role.
func (r *reader) assign(o Options) error {
	r.columns = make([]column, r.width)
	for _, named := range []struct {
		key   string
		names []string
		role  role
	}{{"data.label_column", []string{o.Label}, candidate}, {"data.client_column", []string{o.Client}, client}, {"data.ignore_columns", o.Ignore, ignored}} {
		for _, name := range named.names {
			if name == "" {
				continue
			}
			j, err := r.column(named.key, name)
			if err != nil {
				return err
			}
			if r.columns[j].role != feature {
				return fmt.Errorf("%s names %s, which is already named", named.key, r.show(j))
			}
			r.columns[j].role = named.role
		}
	}
	for _, j := range r.having(feature) {
		heading, empty, different := cellAt(r.header, j), true, map[string]bool{}
		for _, row := range r.sample {
			empty, different[cellAt(row, j)] = empty && cellAt(row, j) == "", true
		}
		switch {
		case r.byHeader:
			if heading == "" || heading == "Unnamed: 0" {
				r.columns[j].role = ignored
				o.Notice("column %d has no heading, so it is left out", j+1)
			}
		case heading == "" && empty:
			r.columns[j].role = margin
		case j == 0 && r.header.Cells != nil && (heading == "" || heading == "Unnamed: 0") && len(different) == len(r.sample):
			r.columns[j].role = ignored
			o.Notice("column 1 has no heading and numbers the rows, so it is left out")
		}
	}
	free := r.having(feature)
	if len(free)+len(r.having(candidate)) < 2 {
		return errors.New("needs a column of labels and at least one of features")
	}
	if o.Label != "" {
		return nil
	}
	headed := func(headings ...string) []int {
		return slices.DeleteFunc(slices.Clone(free), func(j int) bool { return find([]string{cellAt(r.header, j)}, headings...) < 0 })
	}
	candidates := headed(labelHeadings...)
	if len(candidates) > 1 {
		return fmt.Errorf("line %d: both %s and %s may hold the labels: set data.label_column", r.header.Line, r.show(candidates[0]), r.show(candidates[1]))
	}
	if len(candidates) == 0 && len(headed("x")) == 0 {
		candidates = headed("y")
	}
	if len(candidates) == 0 {
		// Text in a column between the ends can only be labels too.
		candidates = slices.DeleteFunc(slices.Clone(free), func(j int) bool {
			return j != free[0] && j != free[len(free)-1] &&
				slices.ContainsFunc(r.sample, func(row textfile.Row) bool { return isNumber(cellAt(row, j)) })
		})
	}
	for _, j := range candidates {
		r.columns[j].role = candidate
	}
	return nil
}

// fit says why a row could not be added, without quoting it.
func (r *reader) fit(_ string, row textfile.Row) error {
	for j := range r.columns {
		switch cell := cellAt(row, j); r.columns[j].role {
		case feature:
			if _, err := r.read(cell); err != nil {
				return fmt.Errorf("line %d, which has no number in %s (see data.ignore_columns and data.decimal)", row.Line, r.show(j))
			}
		case client:
			if cell == "" || textfile.Check(cell, row.Line) != nil {
				return fmt.Errorf("line %d, which has no name in %s", row.Line, r.show(j))
			}
		default:
		}
	}
	return nil
}

func (r *reader) add(row textfile.Row) error {
	if len(row.Cells) > r.width {
		return r.tooWide(row)
	}
	if r.rows++; r.rows*r.width > maxCells {
		return fmt.Errorf("line %d: past the limit of %d cells", row.Line, maxCells)
	}
	for j := range r.columns {
		c, cell := &r.columns[j], cellAt(row, j)
		var err error
		switch {
		case c.role == ignored, c.role == margin && cell == "":
		case c.role == margin:
			err = fmt.Errorf("%.40q stands in a column that is otherwise empty", cell)
		case c.role == candidate && r.anyLabel:
			if c.text.Add(cell) {
				c.lines = append(c.lines, row.Line)
			}
		case j >= len(row.Cells):
			return fmt.Errorf("line %d has %d of the table's %d cells, with nothing in %s; it starts with %.40q", row.Line, len(row.Cells), r.width, r.show(j), row.Cells[0])
		case c.role == feature:
			var x float64
			x, err = r.read(cell)
			c.values.Add(float32(x))
		case cell == "":
			err = errors.New("the cell is empty")
		case c.text.Add(cell):
			c.lines = append(c.lines, row.Line)
			if err := textfile.Check(cell, row.Line); err != nil {
				return err
			}
		}
		if err != nil {
			return r.at(row.Line, j, err)
		}
	}
	return nil
}

func (r *reader) at(line, j int, err error) error {
	return fmt.Errorf("line %d, %s: %w", line, r.show(j), err)
}

// table puts the columns together.
func (r *reader) table(label int, notice func(string, ...any)) (t *Table, err error) {
	t = &Table{LabelColumn: strconv.Itoa(label + 1), ByHeader: r.byHeader}
	if heading := cellAt(r.header, label); !isNumber(heading) {
		t.LabelColumn = cmp.Or(heading, t.LabelColumn)
	}
	var features []*Values
	for j := range r.columns {
		c := &r.columns[j]
		switch {
		case j == label:
			continue
		case c.role == client:
			for _, id := range c.text.IDs {
				t.Clients.Add(Canonical(c.text.Names[id]))
			}
		case c.role == candidate:
			if err := r.toNumbers(j); err != nil {
				return nil, err
			}
		}
		if c.role == feature {
			if features = append(features, &c.values); r.header.Cells != nil {
				t.Headings = append(t.Headings, cellAt(r.header, j))
			}
		}
	}
	if t.Labels, err = r.classes(label, notice); err != nil {
		return nil, err
	}
	t.Features, t.Bytes = len(features), make([]uint8, 0, r.rows*len(features))
	for i := range r.rows {
		for _, values := range features {
			t.Add(values.at(i))
		}
	}
	return t, nil
}

// toNumbers makes a feature of a column that was not the label after all.
func (r *reader) toNumbers(j int) error {
	c := &r.columns[j]
	numbers := make([]float32, len(c.text.Names))
	for id, name := range c.text.Names {
		x, err := r.read(name)
		if err != nil {
			return r.at(c.lines[id], j, err)
		}
		numbers[id] = float32(x)
	}
	for _, id := range c.text.IDs {
		c.values.Add(numbers[id])
	}
	c.role = feature
	return nil
}
