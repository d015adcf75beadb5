package table

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/gauntlet/gauntlet/internal/textfile"
)

const (
	// sampleLines is how many lines show the layout of a file.
	sampleLines = 200
	// maxLine bounds a line, and roughly the sample.
	maxLine    = 16 << 20
	maxColumns = 1 << 20
)

// labelHeadings mark the column of labels.
var labelHeadings = []string{"label", "labels", "class", "target"}

// head returns the first lines of a file, and a reader of the rest. A NUL is an
// error unless it is allowed.
func head(file io.Reader, allowNUL bool) (lines []string, rest io.Reader, err error) {
	r := bufio.NewReaderSize(&lineGuard{r: textfile.Reader(file), allowNUL: allowNUL}, 1<<16)
	for filled, size := 0, 0; filled < sampleLines && size < maxLine && len(lines) < 1<<14 && err == nil; {
		var line string
		line, err = r.ReadString('\n')
		lines, size = append(lines, line), size+len(line)
		if strings.Trim(line, textfile.Separators+" \n") != "" {
			filled++
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	return lines, r, nil
}

// rowsFrom visits the rows from a line of the head on, and then the rest.
func rowsFrom(line int, head []string, rest io.Reader, separator rune, visit func(textfile.Row) error) error {
	return textfile.EachRow(io.MultiReader(strings.NewReader(strings.Join(head[line-1:], "")), rest), separator, line-1, visit)
}

// rowsAlone visits the lines below the header that fit, and tells of the others.
// Each is split alone, so that no quote reaches into another client's row. It fails
// if lines that fit stand between two quotes, since they may be one client's text.
func (l layout) rowsAlone(head []string, rest io.Reader, notice func(string, ...any),
	fit func(line string, row textfile.Row) error, visit func(textfile.Row) error,
) error {
	lines := bufio.NewScanner(io.MultiReader(strings.NewReader(strings.Join(head[l.header.Line:], "")), rest))
	lines.Buffer(nil, 2*maxLine)
	var first error
	rows, misfits := 0, 0
	// A quoted cell has been open since the line opened, when rows was rowsBefore.
	opened, rowsBefore := 0, 0
	wellQuoted := func(line string) bool { return textfile.Split(line, l.separator) != nil }
	for number := l.header.Line + 1; lines.Scan(); number++ {
		line := lines.Text()
		row := textfile.Row{Cells: textfile.Split(line, l.separator), Line: number}
		var err error
		switch {
		case row.Cells == nil && strings.Contains(line, `"`):
			closes := opened > 0 && (wellQuoted(`"x`+line) || wellQuoted(`"x`+line+`"`))
			if closes && rows > rowsBefore {
				return fmt.Errorf("lines %d to %d may be one quoted cell or several clients' rows, and under an ε that must be certain: "+
					"replace the line breaks in the cell with spaces, or remove the quotes", opened, number)
			}
			if closes && wellQuoted(`"x`+line) {
				opened = 0
			} else if opened == 0 && wellQuoted(line+`x"`) {
				opened, rowsBefore = number, rows
			}
			err = fmt.Errorf("line %d, which has a stray quote or is part of a cell of several lines (under an ε a row must be one line)", number)
		case row.Cells == nil:
			continue
		case strings.Contains(line, "\x00"):
			err = fmt.Errorf("line %d, which holds a NUL", number)
		case len(row.Cells) > l.width:
			err = fmt.Errorf("line %d, which has more cells than the header", number)
		default:
			err = fit(line, row)
		}
		if err != nil {
			misfits, first = misfits+1, cmp.Or(first, err)
			continue
		}
		if err := visit(row); err != nil {
			return err
		}
		rows++
	}
	switch {
	case lines.Err() != nil || misfits == 0:
		return lines.Err()
	case rows == 0:
		return fmt.Errorf("no row can be read, starting with %w", first)
	}
	notice("leaving out %d rows that cannot be read, starting with %v", misfits, first)
	return nil
}

// Lines reads a text file, and fails on a NUL or on a line past the limit.
func Lines(file io.Reader) io.Reader { return &lineGuard{r: textfile.Reader(file)} }

type lineGuard struct {
	r            io.Reader
	above, width int
	allowNUL     bool
	err          error
}

func (g *lineGuard) Read(p []byte) (int, error) {
	if g.err != nil {
		return 0, g.err
	}
	n, err := g.r.Read(p)
	read, _, binary := bytes.Cut(p[:n], []byte{0})
	if g.allowNUL {
		read, binary = p[:n], false
	}
	g.above += bytes.Count(read, []byte{'\n'})
	if g.width += len(read); bytes.Contains(read, []byte{'\n'}) {
		g.width = len(read) - bytes.LastIndexByte(read, '\n')
	}
	switch {
	case binary:
		g.err = fmt.Errorf("line %d holds a NUL, so this is not UTF-8 text", g.above+1)
	case g.width > maxLine:
		g.err = fmt.Errorf("line %d is longer than the limit of %d MiB", g.above+1, maxLine>>20)
	default:
		return n, err
	}
	return 0, g.err
}

// layout is what the first lines of a table show.
type layout struct {
	separator rune
	width     int
	// header has no cells if the file has none.
	header textfile.Row
	// sample holds the first rows of data.
	sample []textfile.Row
	// malformed holds the lines that could not be split.
	malformed []int
}

// start returns the line where the data starts. A malformed line that is as wide
// as the data is taken for data, so that it is reported and not dropped.
func (l layout) start(lines []string) int {
	for _, line := range l.malformed {
		if line > l.header.Line && strings.Count(lines[line-1], string(l.separator)) >= l.width-1 {
			return min(line, l.sample[0].Line)
		}
	}
	return l.sample[0].Line
}

// split returns the rows that the lines make. It goes on past malformed lines,
// since a title may hold any quotes, and returns their numbers.
func split(lines []string, separator rune) (rows []textfile.Row, malformed []int) {
	for i := 0; i < len(lines); i++ {
		end := i + 1
		for quotes := strings.Count(lines[i], `"`); quotes%2 == 1 && end < len(lines); end++ {
			quotes += strings.Count(lines[end], `"`)
		}
		if cells := textfile.Split(strings.Join(lines[i:end], ""), separator); cells != nil {
			rows, i = append(rows, textfile.Row{Cells: cells, Line: i + 1}), end-1
		} else if strings.Contains(lines[i], `"`) {
			malformed = append(malformed, i+1)
		}
	}
	return rows, malformed
}

func countNumbers(cells []string) (n int) {
	// A few cells tell as much as all those of a wide row.
	for _, cell := range cells[:min(len(cells), 64)] {
		if isNumber(cell) {
			n++
		}
	}
	return n
}

// findSeparator takes the separator that yields the most numbers, and the width
// that most rows have under it. The width is 0 if there are no numbers.
func findSeparator(lines []string) (l layout, rows []textfile.Row) {
	most := 0
	for _, separator := range textfile.Separators + " " {
		candidate, malformed := split(lines, separator)
		score, widths := 0, map[int]int{}
		for _, row := range candidate {
			if n := countNumbers(row.Cells); n > 0 && len(row.Cells) > 1 {
				score += n
				widths[len(row.Cells)]++
			}
		}
		// Spaces also occur in titles and dates, so they are the last resort.
		if score > most && (separator != ' ' || 2*most < len(candidate)) {
			most, rows, l = score, candidate, layout{separator: separator, malformed: malformed}
			for width, n := range widths {
				if cmp.Or(n-widths[l.width], width-l.width) > 0 {
					l.width = width
				}
			}
		}
	}
	return l, rows
}

// findLayout tells titles and the header from the data. A row that holds one of
// the headings is a header.
func findLayout(lines []string, headings []string) (layout, error) {
	l, rows := findSeparator(lines)
	if l.width > maxColumns {
		return l, fmt.Errorf("has %d columns, which is past the limit of %d", l.width, maxColumns)
	}
	if l.width == 0 {
		first := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) != "" })
		if first < 0 {
			return l, errors.New("is empty")
		}
		return l, fmt.Errorf("found no rows of numbers and a label, split by commas, semicolons, tabs, bars or spaces; line %d is %.80q",
			first+1, strings.TrimSpace(lines[first]))
	}
	named := func(row textfile.Row) bool { return find(row.Cells, headings...) >= 0 }
	for i, row := range rows {
		full, numbers, data := len(row.Cells) >= l.width, countNumbers(row.Cells), looksLikeData(row, rows[i+1:])
		switch {
		case !data && full && (numbers == 0 || l.header.Cells == nil && (named(row) || numbered(row, rows[i+1:]))):
			// Of several rows, as when units follow names, the names win.
			if !named(l.header) {
				l.header = row
			}
		case !data && numbers == 0, !full && l.isAboveHeader(rows[i+1:]):
			if named(row) && len(row.Cells) > 1 && len(row.Cells) == l.width-1 && !l.isAboveHeader(rows[i+1:]) {
				return l, fmt.Errorf("line %d: the header has %d cells, but the rows have %d: give every column a heading", row.Line, len(row.Cells), l.width)
			}
		default:
			l.sample, l.width = rows[i:], max(l.width, len(l.header.Cells))
			if l.header.Cells != nil {
				// NumPy writes the header as a comment.
				l.header.Cells[0] = strings.TrimLeft(l.header.Cells[0], "# ")
				if l.header.Cells[0] == "" && l.separator == ' ' {
					l.header.Cells, l.width = l.header.Cells[1:], l.width-1
				}
			}
			return l, nil
		}
	}
	return l, fmt.Errorf("has no rows below the header on line %d", l.header.Line)
}

// headedLayout takes the first line that has one of the labels' headings, and the
// clients' if that is one, for the header. All below it is data.
func headedLayout(lines []string, labels []string, client string) (_ layout, found bool) {
	for i, line := range lines {
		for _, separator := range textfile.Separators + " " {
			cells := textfile.Split(strings.TrimLeft(line, "# "), separator)
			if len(cells) > 1 && len(cells) <= maxColumns && find(cells, labels...) >= 0 && (client == "" || isNumber(client) || find(cells, client) >= 0) {
				return layout{separator: separator, width: len(cells), header: textfile.Row{Cells: cells, Line: i + 1}}, true
			}
		}
	}
	return layout{}, false
}

// looksLikeData reports whether a row has a label of the rows below, or mostly
// missing values. Such a row must not be dropped as a title.
func looksLikeData(row textfile.Row, below []textfile.Row) bool {
	missing := 0
	for j, cell := range row.Cells {
		if cell != "" && isMissing(cell) {
			missing++
		}
		// Labels are at an end of most tables.
		if cell != "" && !isNumber(cell) && (j == 0 || j == len(row.Cells)-1) &&
			slices.ContainsFunc(below, func(r textfile.Row) bool { return cellAt(r, j) == cell && countNumbers(r.Cells) > 0 }) {
			return true
		}
	}
	return 2*missing >= len(row.Cells)
}

// isAboveHeader reports whether the first full row of these is all text.
func (l layout) isAboveHeader(rows []textfile.Row) bool {
	i := slices.IndexFunc(rows, func(row textfile.Row) bool { return len(row.Cells) >= l.width })
	return i >= 0 && countNumbers(rows[i].Cells) == 0
}

// numbered reports whether a row is the header that pandas gives an array: its
// numbers count up from 0 or 1. A short one must also stand over fractions.
func numbered(row textfile.Row, below []textfile.Row) bool {
	next, count, fractions := -1, 0, false
	for j, cell := range row.Cells {
		if !isNumber(cell) {
			continue
		}
		n, err := strconv.Atoi(cell)
		if err != nil || n != next && (count > 0 || uint(n) > 1) {
			return false
		}
		next, count = n+1, count+1
		whole := func(row textfile.Row) bool { return !strings.ContainsAny(cellAt(row, j), ".,") }
		fractions = fractions || !slices.ContainsFunc(below, whole)
	}
	return count >= 8 || count >= 2 && fractions
}

func cellAt(row textfile.Row, j int) string {
	if j < len(row.Cells) {
		return row.Cells[j]
	}
	return ""
}

// find returns the position of the first of the headings that the cells hold,
// in any letter case, or -1.
func find(cells []string, headings ...string) int {
	for _, heading := range headings {
		if heading = strings.TrimSpace(heading); heading == "" || isNumber(heading) {
			continue
		}
		if j := slices.IndexFunc(cells, func(cell string) bool { return strings.EqualFold(cell, heading) }); j >= 0 {
			return j
		}
	}
	return -1
}

// column returns the position of the column that a key names.
func (l layout) column(key, name string) (int, error) {
	if number, err := strconv.Atoi(name); err == nil {
		if 1 <= number && number <= l.width {
			return number - 1, nil
		}
		if j := slices.Index(l.header.Cells, name); j > 0 {
			return j, nil
		}
		return 0, fmt.Errorf("%s is %d, but the columns count from 1 to %d", key, number, l.width)
	}
	j := find(l.header.Cells, name)
	switch {
	case l.header.Cells == nil:
		return 0, fmt.Errorf("%s is %.64q, but there is no header above line %d: give the column's number, from 1", key, name, l.sample[0].Line)
	case j < 0:
		return 0, fmt.Errorf("%s is %.64q, but line %d has the headings %.300q", key, name, l.header.Line, strings.Join(l.header.Cells, ", "))
	case find(l.header.Cells[j+1:], name) >= 0:
		return 0, fmt.Errorf("line %d: two columns are called %q", l.header.Line, name)
	}
	return j, nil
}

// show returns how messages refer to a column.
func (l layout) show(j int) string {
	if heading := cellAt(l.header, j); heading != "" {
		return fmt.Sprintf("column %d (%.40q)", j+1, heading)
	}
	return fmt.Sprintf("column %d", j+1)
}

func (l layout) tooWide(row textfile.Row) error {
	return fmt.Errorf("line %d has %d cells, but the table has %d columns: put quotes around a cell that holds %q", row.Line, len(row.Cells), l.width, l.separator)
}
