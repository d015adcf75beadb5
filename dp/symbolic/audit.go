package symbolic

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/gauntlet/gauntlet/dp/internal/check"
	"github.com/gauntlet/gauntlet/internal/fault"
)

// maxAuditLength bounds the audit of a space too small for any other limit to.
const maxAuditLength = 64

// AuditOptions says which inputs an audit compares.
type AuditOptions struct {
	// Length is the length of the words.
	Length int
	// Adjacency is the most positions in which two inputs differ. At 0 it is
	// Length.
	Adjacency int
	// PathsOnly leaves out the inputs that are not in the space.
	PathsOnly bool
}

// Finding is the worst case of an audit.
type Finding struct {
	// Loss is the largest log of P(Output | Input) / P(Output | Neighbor). A
	// mechanism is ε-private on the audited words if it is at most ε.
	Loss float64
	// The words are one case that attains Loss, or nil if it is 0.
	Input, Neighbor, Output Word
}

// Audit finds the exact worst-case privacy loss of a mechanism that releases
// words of the space, by trying every pair of adjacent inputs with every output.
// Pass it [Mechanism.Law], or the law of a mechanism of your own.
func Audit(ctx context.Context, space *Space, lawOf func(context.Context, Word) (Law, error), o AuditOptions) (Finding, error) {
	o.Adjacency = cmp.Or(o.Adjacency, o.Length)
	if err := checkAudit(space, o); err != nil {
		return Finding{}, err
	}
	outputs := space.words(o.Length)
	inputs := outputs
	if !o.PathsOnly {
		free, _ := Alphabet(space.symbols) // A space is never empty.
		inputs = free.words(o.Length)
	}
	logs := make([][]float64, len(inputs))
	for i, x := range inputs {
		law, err := lawOf(ctx, x)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return Finding{}, err
		}
		total := 0.0
		logs[i] = make([]float64, len(outputs))
		for j, y := range outputs {
			logs[i][j] = law(y)
			total += math.Exp(logs[i][j])
		}
		if !(math.Abs(total-1) < 1e-6) {
			return Finding{}, fault.Inputf("for the input %q, the probabilities of the space's words sum to %g, not 1", space.Decode(x), total)
		}
	}
	var worst Finding
	for i, x := range inputs {
		if err := ctx.Err(); err != nil {
			return Finding{}, err
		}
		for k, neighbor := range inputs {
			if Distance(x, neighbor) > o.Adjacency {
				continue
			}
			for j, other := range logs[k] {
				// An output that neither can give has a NaN loss, and is passed over.
				if loss := logs[i][j] - other; loss > worst.Loss {
					worst = Finding{Loss: loss, Input: x, Neighbor: neighbor, Output: outputs[j]}
				}
			}
		}
	}
	return worst, nil
}

func checkAudit(space *Space, o AuditOptions) error {
	if err := cmp.Or(check.Count("length", o.Length), check.Count("adjacency", o.Adjacency)); err != nil {
		return err
	}
	if o.Length > maxAuditLength {
		return fault.Inputf("length is %d, but an audit's must be at most %d", o.Length, maxAuditLength)
	}
	n, m := float64(o.Length), float64(len(space.symbols))
	inputs, outputs := math.Pow(m, n), space.size(o.Length)
	if outputs == 0 {
		return fault.Inputf("no feasible output: the chain has no path of %d symbols", o.Length)
	}
	if o.PathsOnly {
		inputs = outputs
	}
	neighbors, shell := 1.0, 1.0
	for d := range min(o.Adjacency, o.Length) {
		shell *= (n - float64(d)) / float64(d+1) * (m - 1)
		neighbors += shell
	}
	return checkEffort("the audit", inputs*(inputs*n+outputs*(20*n+min(neighbors, inputs))), 8*inputs*(outputs+n))
}

// size counts the words of a length.
func (s *Space) size(length int) float64 {
	if s.free {
		return math.Pow(float64(len(s.symbols)), float64(length))
	}
	later := slices.Repeat([]float64{1}, len(s.next))
	for range length {
		now := make([]float64, len(s.next))
		for state, next := range s.next {
			for _, j := range next {
				now[state] += later[j]
			}
		}
		later = now
	}
	return later[s.start()]
}

// words lists the words of a length in order.
func (s *Space) words(length int) []Word {
	var words []Word
	longest := s.longestPaths()
	w := make(Word, length)
	var extend func(t int, state int32)
	extend = func(t int, state int32) {
		if t == length {
			words = append(words, slices.Clone(w))
			return
		}
		for _, j := range s.next[state] {
			if longest[j] >= length-t-1 {
				w[t] = j
				extend(t+1, j)
			}
		}
	}
	extend(0, s.start())
	return words
}
