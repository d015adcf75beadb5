package audit

import (
	"cmp"
	"context"
	"errors"

	"gonum.org/v1/gonum/stat"

	"github.com/gauntlet/gauntlet/experiment"
	"github.com/gauntlet/gauntlet/experiment/internal/batch"
)

// job is a configuration to train. A trial gets no folder.
type job struct {
	config experiment.Config
	trial  bool
}

// result is how a job ended.
type result struct {
	run *batch.Run
	batch.Outcome
}

// accuracy is the final one, and 0 for a run that failed.
func (r result) accuracy() float64 {
	if r.Err != nil {
		return 0
	}
	return r.Summary.FinalAccuracy
}

func (a *audit) check(ctx context.Context, jobs ...job) ([]*batch.Run, error) {
	runs := make([]*batch.Run, len(jobs))
	for i, j := range jobs {
		r, err := a.batch.Check(ctx, j.config)
		if err != nil {
			return nil, err
		}
		r.Trial, runs[i] = j.trial, &r
	}
	return runs, nil
}

// train takes the jobs side by side. One that fails has that in its result.
func (a *audit) train(ctx context.Context, jobs ...job) ([]result, error) {
	runs, err := a.check(ctx, jobs...)
	if err != nil {
		return nil, err
	}
	outcomes, err := a.batch.Execute(ctx, runs)
	if err != nil {
		return nil, err
	}
	results := make([]result, len(runs))
	for i, r := range runs {
		if results[i] = (result{r, outcomes[r.Name]}); errors.Is(results[i].Err, experiment.ErrBusy) {
			return nil, results[i].Err
		}
	}
	return results, nil
}

// scoreOf averages the runs of one attack.
func scoreOf(c candidate, results []result) Score {
	s := Score{Attack: c.label, Description: c.description, Rounds: results[0].run.Config.Rounds, Runs: []string{}}
	share, finals := 1/float64(len(results)), make([]float64, len(results))
	for i, r := range results {
		if !r.run.Trial {
			s.Runs = append(s.Runs, r.run.Name)
		}
		if r.Err != nil {
			s.Error = r.Err.Error()
			continue
		}
		finals[i] = r.accuracy()
		s.BestAccuracy += share * r.Summary.BestAccuracy
		s.FinalAccuracy += share * r.Summary.FinalAccuracy
		s.Diverged = s.Diverged || r.Summary.Diverged
		if backdoor := r.Summary.BackdoorAccuracy; backdoor != nil {
			s.BackdoorAccuracy = new(*cmp.Or(s.BackdoorAccuracy, new(0.0)) + share**backdoor)
		}
	}
	if len(finals) > 1 {
		s.Spread = stat.StdDev(finals, nil)
	}
	return s
}
