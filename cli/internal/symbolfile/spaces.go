package symbolfile

import (
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/gauntlet/gauntlet/dp/symbolic"
	"github.com/gauntlet/gauntlet/internal/fault"
	"github.com/gauntlet/gauntlet/internal/textfile"
)

// Alphabet is the lines of a file of symbols, without the blank ones.
type Alphabet []string

// ReadAlphabet reads a file of symbols.
func ReadAlphabet(r io.Reader) (Alphabet, error) {
	content, err := io.ReadAll(openText(r))
	if err != nil {
		return nil, err
	}
	var lines Alphabet
	for i, line := range strings.Split(string(content), "\n") {
		if err := textfile.Check(line, i+1); err != nil {
			return nil, err
		}
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines, nil
}

// Words returns the symbols, taking spaces and line ends to separate them.
func (a Alphabet) Words() []string { return strings.Fields(strings.Join(a, " ")) }

// Activities returns the symbols of an event log. They may hold spaces, so each
// has a line to itself, unless there is only one line. The lines may be a table
// with a column of activities, or one column of it without the header.
func (a Alphabet) Activities(f Format) []string {
	if len(a) <= 1 {
		return a.Words()
	}
	column := slices.Concat(or(f.Activity, nil), activityNames)
	h, headed := asHeader(a[0], 1, [2]names{column, column})
	if headed {
		a = a[1:]
	}
	var symbols []string
	for _, line := range a {
		if len(h.Cells) > 1 {
			line = append(textfile.Split(line, h.separator), make([]string, len(h.Cells))...)[h.wanted[0]]
		} else {
			line = onlyCell(line)
		}
		if line != "" {
			symbols = append(symbols, unguard(line))
		}
	}
	return symbols
}

// onlyCell takes off the quotes and empty cells that a spreadsheet puts around a name.
func onlyCell(line string) string {
	for _, separator := range ",;" {
		if cells := textfile.Split(line, separator); len(cells) == 1 {
			line = cells[0]
		} else if strings.Trim(line, ",;") == "" {
			return ""
		}
	}
	return line
}

// weightColumn matches the name of a column in which 0 means no edge.
var weightColumn = regexp.MustCompile(`(?i)^(p|pr|n|w|rate|share|chance|value|counts?|weights?|freq.*)$|prob`)

// ReadEdges returns the chain of a table with the columns from and to. A row
// with a probability or count of 0 is no edge. Nor are the starts and ends that
// [WriteChain] writes.
func ReadEdges(r io.Reader) (*symbolic.Space, error) {
	text := openText(r)
	h, err := findHeader(text, [2]names{{"from"}, {"to"}})
	if err != nil {
		return nil, err
	}
	var edges []symbolic.Edge
	weighted := slices.ContainsFunc(h.Cells, weightColumn.MatchString)
	err = h.eachRow(text, func(r textfile.Row) error {
		e := symbolic.Edge{From: r.Cells[h.wanted[0]], To: r.Cells[h.wanted[1]]}
		possible, err := h.isPossible(r, weighted)
		switch {
		case err != nil:
			return err
		case e.From == "" || e.To == "":
			if !weighted {
				return fault.Inputf("line %d has nothing in the column from or to", r.Line)
			}
		case possible:
			edges = append(edges, e)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(edges) == 0 {
		return nil, fault.Inputf("there are no edges below the header")
	}
	return symbolic.Chain(edges)
}

// isPossible reads an edge's weights. Without any, a 0 in another column might be
// a probability or might be a distance, and is refused.
func (h header) isPossible(r textfile.Row, weighted bool) (bool, error) {
	possible := true
	for at, name := range h.Cells {
		if name == "" || slices.Contains(h.wanted[:], at) {
			continue
		}
		value, err := parseNumber(strings.TrimSuffix(r.Cells[at], "%"))
		switch {
		case weightColumn.MatchString(name):
			if err != nil || !(value >= 0) {
				return false, fault.Inputf("line %d: the column %q has %.64q, but needs a number that is at least 0", r.Line, name, r.Cells[at])
			}
			possible = possible && value > 0
		case !weighted && err == nil && value == 0:
			return false, fault.Inputf("line %d has 0 in the column %q: call the column probability if that means no edge, or else remove it", r.Line, name)
		}
	}
	return possible, nil
}

// ReadTransitions returns the chain of a square [Matrix]. States without names
// are numbered from 0.
func ReadTransitions(r io.Reader) (*symbolic.Space, error) {
	m, err := ReadMatrix(r)
	if err != nil {
		return nil, err
	}
	states, rows := m.ColumnNames(), m.Rows
	if len(rows) != len(states) {
		return nil, fault.Inputf("the matrix has %d rows and %d columns of numbers, but must be square: "+
			"if the states' names are numbers, put them above and beside it, with the corner empty", len(rows), len(states))
	}
	switch {
	case m.Header == nil && m.Labels != nil:
		states = m.Labels
	case m.Labels != nil:
		rows = make([][]float64, len(states))
		for i, state := range states {
			at := slices.Index(m.Labels, state)
			if at < 0 {
				return nil, fault.Inputf("the state %.64q has a column but no row", state)
			}
			rows[i] = m.Rows[at]
		}
	}
	return symbolic.ChainFromMatrix(states, rows)
}
