package cli

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/gauntlet/gauntlet/dp/symbolic"
	"github.com/gauntlet/gauntlet/dp/synthetic"
	"github.com/gauntlet/gauntlet/internal/rng"
)

// The trials are at least enough for a median, and at most what leastRisk needs.
const fewestTrials, leastRisk = 19, 0.001

// simulate makes trial releases, which are thrown away, and measures their error.
// One more release falls outside the range of n others with probability 2/(n + 1).
func (p *predictor) simulate(ctx context.Context, words []symbolic.Word, result *prediction) error {
	result.Trials = max(fewestTrials, int(math.Ceil(2/p.risk))-1)
	truth, source := synthetic.NewProfile(words), rng.New(1, "dp accuracy").Rand()
	for _, epsilon := range p.epsilons {
		distances := make([]float64, result.Trials)
		for i := range distances {
			chain, err := synthetic.Learn(ctx, p.words.space, words, synthetic.Options{Epsilon: epsilon, Source: source})
			if err != nil {
				return err
			}
			released, err := chain.Sample(ctx)
			if err != nil {
				return err
			}
			distances[i] = truth.Distance(synthetic.NewProfile(released))
		}
		slices.Sort(distances)
		row := predictionRow{Epsilon: epsilon, Median: &distances[len(distances)/2], Low: distances[0], High: distances[len(distances)-1]}
		row.Mean, row.Variance = stat.MeanVariance(distances, nil)
		result.Rows = append(result.Rows, row)
	}
	return nil
}

func (p *prediction) syntheticTable() string {
	text := fmt.Sprintf("Total variation from the true directly-follows counts, over %d trial releases. Mode synthetic.\n\n", p.Trials)
	text += fmt.Sprintf("ε\tmedian\tmean\tdeviation\t%s\n", p.rangeName())
	for _, r := range p.Rows {
		text += fmt.Sprintf("%g\t%.3f\t%.3f\t%.3f\t%.3f to %.3f\n", r.Epsilon, *r.Median, r.Mean, math.Sqrt(r.Variance), r.Low, r.High)
	}
	return text
}
