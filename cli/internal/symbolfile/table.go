package symbolfile

import (
	"bufio"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/gauntlet/gauntlet/internal/fault"
	"github.com/gauntlet/gauntlet/internal/textfile"
)

// openTable reads the header of an event log in CSV.
func (f Format) openTable(text *bufio.Reader) (*Input, error) {
	h, err := findHeader(text, f.columns())
	switch {
	case errors.Is(err, errNoRows):
		return &Input{IsLog: true, Each: func(func(Event) error) error { return nil }}, nil
	case errors.Is(err, errNoHeader):
		return nil, fmt.Errorf("%w: name an event log's columns with --case and --activity", err)
	case err != nil:
		return nil, err
	case h.wanted[0] == h.wanted[1]:
		return nil, fault.Inputf("--case and --activity must name two different columns")
	}
	in, timeAt := &Input{IsLog: true}, h.find(or(f.Time, timeNames))
	switch {
	case timeAt >= 0:
		err = h.checkUnique(timeAt)
	case f.Time != "":
		err = fmt.Errorf("--time: %w", fault.Unknown("column", f.Time, h.Cells))
	default:
		in.Untimed = h.mayHoldTimes()
	}
	clock := newClock(f.DateOrder)
	in.Each = func(visit func(Event) error) error {
		return h.eachRow(text, func(r textfile.Row) error {
			e := Event{Case: r.Cells[h.wanted[0]], Symbol: r.Cells[h.wanted[1]], Line: r.Line}
			if e.Case == "" {
				return fault.Inputf("line %d has nothing in the column %q", r.Line, h.Cells[h.wanted[0]])
			}
			if timeAt >= 0 {
				if err := clock.stamp(&e, r.Cells[timeAt]); err != nil {
					return err
				}
			}
			return visit(e)
		})
	}
	return in, err
}

var timeLike = regexp.MustCompile(`(?i)time|date|stamp|when|day|datum|zeit|fecha|^ts$|_at$`)

// mayHoldTimes returns the other columns that are named like times or, if there
// are none, all the others. A look at the cells would tell of the secret.
func (h header) mayHoldTimes() []string {
	var others []string
	for at, name := range h.Cells {
		if name != "" && !slices.Contains(h.wanted[:], at) {
			others = append(others, name)
		}
	}
	if slices.ContainsFunc(others, timeLike.MatchString) {
		return slices.DeleteFunc(others, func(name string) bool { return !timeLike.MatchString(name) })
	}
	return others
}
