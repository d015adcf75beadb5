package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gauntlet/gauntlet/dp/symbolic"
	"github.com/gauntlet/gauntlet/internal/fault"
)

// mostStarts bounds the states of a chain that are each tried as its start.
const mostStarts = 1000

// startRow is the mean error at each ε, had the chain another start.
type startRow struct {
	Start string    `json:"start"`
	Means []float64 `json:"means"`
}

// compute predicts the error of the modes that keep lengths, exactly.
func (p *predictor) compute(ctx context.Context, words []symbolic.Word, result *prediction) (err error) {
	if p.distances {
		if result.Counts, err = p.counts(ctx, words); err != nil {
			return err
		}
	}
	for _, epsilon := range p.epsilons {
		m, err := p.words.mechanism(p.words.space, epsilon, nil)
		if err != nil {
			return err
		}
		a, err := m.Accuracy(ctx, words)
		if err != nil {
			return err
		}
		row := predictionRow{
			Epsilon: epsilon, Mean: a.Mean, Variance: a.Variance,
			Low: max(0, a.Mean-a.Radius(p.risk)), High: min(float64(a.Symbols), a.Mean+a.Radius(p.risk)),
		}
		if a.PublishedBound <= math.MaxFloat64 {
			row.PublishedBound = &a.PublishedBound
		}
		if p.distances {
			if row.Distances, err = m.Distances(ctx, words[0]); err != nil {
				return err
			}
		}
		result.Rows = append(result.Rows, row)
	}
	if p.byStart {
		result.Starts, err = p.starts(ctx, words)
	}
	return err
}

func (p *predictor) counts(ctx context.Context, words []symbolic.Word) ([]string, error) {
	if len(words) != 1 {
		return nil, fault.Inputf("the law of the distance takes one sequence, and the input has %d", len(words))
	}
	automaton, err := p.words.space.Automaton(ctx, words[0])
	if err != nil {
		return nil, err
	}
	var counts []string
	for _, count := range automaton.Counts() {
		counts = append(counts, count.String())
	}
	return counts, nil
}

// starts tries each state as the start, and puts the most accurate first. It
// leaves out those from which the words could not be released.
func (p *predictor) starts(ctx context.Context, words []symbolic.Word) ([]startRow, error) {
	states := p.words.space.Symbols()
	if len(states) > mostStarts {
		return nil, fault.Inputf("the error by start takes a chain of at most %d states, and this has %d: try single ones with --start", mostStarts, len(states))
	}
	var rows []startRow
	for _, state := range states {
		means, err := p.meansAfter(ctx, state, words)
		if err == nil {
			rows = append(rows, startRow{state, means})
		} else if !fault.IsInput(err) {
			return nil, err
		}
	}
	if len(rows) == 0 {
		return nil, fault.Inputf("no state of the chain is followed by a path as long as the input")
	}
	slices.SortStableFunc(rows, func(a, b startRow) int { return cmp.Compare(floats.Sum(a.Means), floats.Sum(b.Means)) })
	return rows, nil
}

func (p *predictor) meansAfter(ctx context.Context, start string, words []symbolic.Word) ([]float64, error) {
	space, err := p.words.space.After(start)
	if err != nil {
		return nil, err
	}
	var means []float64
	for _, epsilon := range p.epsilons {
		m, err := p.words.mechanism(space, epsilon, nil)
		if err != nil {
			return nil, err
		}
		a, err := m.Accuracy(ctx, words)
		if err != nil {
			return nil, err
		}
		means = append(means, a.Mean)
	}
	return means, nil
}

func (p *prediction) exactTable(covers string) string {
	text := fmt.Sprintf("Changed symbols, out of %d. Mode %s, ε for %s.\n\n", p.Symbols, p.Mode, covers)
	text += fmt.Sprintf("ε\tmean\tshare\tdeviation\t%s\n", p.rangeName())
	for _, r := range p.Rows {
		text += fmt.Sprintf("%g\t%.2f\t%.1f%%\t%.2f\t%.1f to %.1f\n",
			r.Epsilon, r.Mean, 100*r.Mean/float64(p.Symbols), math.Sqrt(r.Variance), r.Low, r.High)
	}
	return text + p.distanceTable() + p.startTable()
}

func (p *prediction) distanceTable() string {
	if p.Counts == nil {
		return ""
	}
	text := []byte("\ndistance\t")
	for _, r := range p.Rows {
		text = fmt.Appendf(text, "P at ε = %g\t", r.Epsilon)
	}
	text = append(text, "outputs\n"...)
	for l, count := range p.Counts {
		text = fmt.Appendf(text, "%d\t", l)
		for _, r := range p.Rows {
			text = fmt.Appendf(text, "%.4g\t", r.Distances[l])
		}
		text = fmt.Appendln(text, count)
	}
	return string(text)
}

func (p *prediction) startTable() string {
	if p.Starts == nil {
		return ""
	}
	text := []byte("\nstart")
	for _, r := range p.Rows {
		text = fmt.Appendf(text, "\tmean at ε = %g", r.Epsilon)
	}
	for _, s := range p.Starts {
		text = fmt.Appendf(text, "\n%.64q", s.Start)
		for _, mean := range s.Means {
			text = fmt.Appendf(text, "\t%.2f", mean)
		}
	}
	return string(text) + "\n"
}
