package symbolfile

import (
	"slices"
	"time"
)

// timed is a symbol that waits to be put in order.
type timed[T any] struct {
	symbol T
	time   time.Time
}

// Read returns the sequences of a file, with each symbol passed through encode.
// The events of a case need not be next to each other. They are sorted by time if
// they all have one, and otherwise, as in a tie, keep the file's order.
func Read[S ~[]T, T any](in *Input, encode func(string) T) ([]S, *Layout, error) {
	var cases [][]timed[T]
	var sortable []bool
	layout, open := &Layout{isLog: in.IsLog}, map[string]int{}
	err := in.Each(func(e Event) error {
		if e.End {
			delete(open, e.Case)
			return nil
		}
		i, known := open[e.Case]
		if !known {
			i, open[e.Case] = len(cases), len(cases)
			cases, sortable = append(cases, nil), append(sortable, true)
		}
		if in.IsLog {
			if layout.rows = append(layout.rows, int32(i)); !known {
				layout.Cases = append(layout.Cases, e.Case)
			}
		}
		cases[i], sortable[i] = append(cases[i], timed[T]{encode(e.Symbol), e.Time}), sortable[i] && e.Timed
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	sequences := make([]S, len(cases))
	for i, events := range cases {
		if sortable[i] {
			slices.SortStableFunc(events, func(a, b timed[T]) int { return a.time.Compare(b.time) })
		}
		sequences[i] = make(S, len(events))
		for t, e := range events {
			sequences[i][t] = e.symbol
		}
	}
	return sequences, layout, nil
}
