package synthetic

import (
	"slices"

	"github.com/gauntlet/gauntlet/dp/symbolic"
	"github.com/gauntlet/gauntlet/internal/fault"
)

// maxSteps is the most steps that a space may allow. Each gets noise of its own.
const maxSteps = 4096 * 4096

// grid numbers all that is counted, from the space alone. The cells are the steps
// between states, then the starts, then an end for each state.
type grid struct {
	// next has the sorted successors of each state, and last those of the start.
	next [][]int32
	// offsets has the first cell of each row of next, and last that of the ends.
	offsets []int
}

func newGrid(space *symbolic.Space) (*grid, error) {
	g := &grid{offsets: []int{0}}
	add := func(next []int32) {
		g.offsets = append(g.offsets, g.offsets[len(g.next)]+len(next))
		g.next = append(g.next, next)
	}
	for state := range space.Symbols() {
		if add(space.Successors(int32(state))); g.offsets[state+1] > maxSteps {
			return nil, fault.Inputf("over %d steps are possible, as with more than 4096 symbols: use fewer symbols, or a public chain with fewer edges", maxSteps)
		}
	}
	add(space.Firsts())
	return g, nil
}

// rim is the state that comes before and after every case.
func (g *grid) rim() int32 { return int32(len(g.next) - 1) }

func (g *grid) firstStart() int { return g.offsets[g.rim()] }
func (g *grid) firstEnd() int   { return g.offsets[g.rim()+1] }
func (g *grid) cells() int      { return g.firstEnd() + int(g.rim()) }

// cell finds a step, if the space allows it.
func (g *grid) cell(from, to int32) (cell int, allowed bool) {
	if to == g.rim() {
		return g.firstEnd() + int(from), true
	}
	at, allowed := slices.BinarySearch(g.next[from], to)
	return g.offsets[from] + at, allowed
}

// step is the inverse of cell.
func (g *grid) step(cell int) (from, to int32) {
	if cell >= g.firstEnd() {
		return int32(cell - g.firstEnd()), g.rim()
	}
	after, _ := slices.BinarySearch(g.offsets, cell+1)
	return int32(after - 1), g.next[after-1][cell-g.offsets[after-1]]
}

// project drops the symbols that are not states, and the cases with none left.
// Strays counts the cases that had such a symbol, or a step that is not allowed.
func (g *grid) project(words []symbolic.Word) (cases []symbolic.Word, strays int64) {
	unknown := func(symbol int32) bool { return symbol < 0 || symbol >= g.rim() }
	for _, w := range words {
		strayed := slices.ContainsFunc(w, unknown)
		if strayed {
			w = slices.DeleteFunc(slices.Clone(w), unknown)
		}
		for t, from := 0, g.rim(); t < len(w) && !strayed; t, from = t+1, w[t] {
			_, allowed := g.cell(from, w[t])
			strayed = !allowed
		}
		if strayed {
			strays++
		}
		if len(w) > 0 {
			cases = append(cases, w)
		}
	}
	return cases, strays
}
