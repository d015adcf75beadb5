package symbolfile

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/gauntlet/gauntlet/internal/fault"
	"github.com/gauntlet/gauntlet/internal/textfile"
)

const (
	// maxLine bounds what is read at once: a symbol, or a line above a table.
	maxLine = 1 << 20
	// maxTitleLines is how far down a table's header may be.
	maxTitleLines = 20
)

func unguarded(r textfile.Row) textfile.Row {
	for i, cell := range r.Cells {
		r.Cells[i] = unguard(cell)
	}
	return r
}

// header is the line that names a table's columns.
type header struct {
	textfile.Row
	separator rune
	// wanted holds the positions of the two columns that were asked for.
	wanted [2]int
}

// names lists what a column may be called, the best first.
type names []string

func (n names) has(cell string) bool {
	return slices.ContainsFunc(n, func(name string) bool { return strings.EqualFold(cell, strings.TrimSpace(name)) })
}

var (
	errNoRows   = fault.Inputf("the file is empty")
	errNoHeader = errors.New("no header")
)

// findHeader reads up to the first line that has both columns. The lines may be
// secret, so it never quotes them.
func findHeader(r *bufio.Reader, columns [2]names) (header, error) {
	filled := 0
	for line := 1; filled < maxTitleLines; line++ {
		content, err := r.ReadSlice('\n')
		if h, found := asHeader(string(content), line, columns); found {
			return h, cmp.Or(h.checkUnique(h.wanted[0]), h.checkUnique(h.wanted[1]))
		}
		if strings.TrimSpace(string(content)) != "" {
			filled++
		}
		if errors.Is(err, io.EOF) || errors.Is(err, bufio.ErrBufferFull) {
			break
		}
		if err != nil {
			return header{}, err
		}
	}
	if filled == 0 {
		return header{}, errNoRows
	}
	return header{}, fault.Inputf("%w names both the columns %q and %q", errNoHeader, columns[0][0], columns[1][0])
}

// asHeader looks for both columns in a line, under any separator.
func asHeader(content string, line int, columns [2]names) (header, bool) {
	for _, separator := range textfile.Separators {
		h := header{Row: unguarded(textfile.Row{Cells: textfile.Split(content, separator), Line: line}), separator: separator}
		if h.wanted = [2]int{h.find(columns[0]), h.find(columns[1])}; min(h.wanted[0], h.wanted[1]) >= 0 {
			return h, true
		}
	}
	return header{}, false
}

// find returns the position of a column, or -1.
func (h header) find(column names) int {
	for _, name := range column {
		if at := slices.IndexFunc(h.Cells, names{name}.has); at >= 0 {
			return at
		}
	}
	return -1
}

func (h header) checkUnique(at int) error {
	if slices.ContainsFunc(h.Cells[at+1:], names{h.Cells[at]}.has) {
		return fault.Inputf("line %d: two columns are called %q", h.Line, h.Cells[at])
	}
	return nil
}

// eachRow visits the rows below the header, each with a cell for every column.
func (h header) eachRow(r io.Reader, visit func(textfile.Row) error) error {
	return textfile.EachRow(r, h.separator, h.Line, func(r textfile.Row) error {
		if len(r.Cells) > len(h.Cells) {
			return fault.Inputf("line %d has %d cells and the header has %d: put quotes around a cell that holds %q",
				r.Line, len(r.Cells), len(h.Cells), h.separator)
		}
		r.Cells = append(unguarded(r).Cells, make([]string, len(h.Cells)-len(r.Cells))...)
		if !slices.ContainsFunc(h.wanted[:], func(at int) bool { return !strings.EqualFold(r.Cells[at], h.Cells[at]) }) {
			return nil // The header again, where two tables were joined.
		}
		if err := checkText(r.Line, r.Cells[h.wanted[0]], r.Cells[h.wanted[1]]); err != nil {
			return err
		}
		return visit(r)
	})
}

var signedNumber = regexp.MustCompile(`^[+-][0-9]+(\.[0-9]+)?$`)

// IsFormula reports whether a spreadsheet would run a cell.
func IsFormula(cell string) bool {
	return cell != "" && strings.IndexByte("=+-@", cell[0]) >= 0 && !signedNumber.MatchString(cell)
}

// guard puts an apostrophe before what a spreadsheet would run as a formula.
func guard(cell string) string {
	if IsFormula(cell) {
		return "'" + cell
	}
	return cell
}

// unguard undoes guard, so that a release can be read back.
func unguard(cell string) string {
	if rest, ok := strings.CutPrefix(cell, "'"); ok && IsFormula(rest) {
		return rest
	}
	return cell
}
