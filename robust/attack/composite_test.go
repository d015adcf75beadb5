package attack_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/gauntlet/gauntlet/internal/fault"
	"github.com/gauntlet/gauntlet/internal/testdevice"
	"github.com/gauntlet/gauntlet/robust"
	"github.com/gauntlet/gauntlet/robust/attack"
	"github.com/gauntlet/gauntlet/robust/internal/fixture"
)

func stdOf(x rows) []float64 {
	return each(x[0], func(j int, _ float64) float64 { return stat.StdDev(x.Column(j), nil) })
}

// offsets returns what each attacker adds to μ, in multiples of ‖σ‖.
func offsets(honest, sent rows) (all rows) {
	spread := floats.Norm(stdOf(honest), 2)
	for _, row := range sent {
		all = append(all, mix(1/spread, row, -1/spread, honest.Mean()))
	}
	return all
}

func nonzero(x []float64) (columns []int) {
	for j, v := range x {
		if math.Abs(v) > 1e-5 {
			columns = append(columns, j)
		}
	}
	return columns
}

func TestCompositeFollowsItsDefinition(t *testing.T) {
	const d = 12
	device := testdevice.Open(t)
	a := build(t, "composite:mean=1,sign=0.5,std=-2,constant=0.3,client=1,rewind=0.7,erase=-1,last=0.4,memory=0.6,inertia=0.25,tilt=-0.5,origin=0.5,size=3")
	var mean, std, direction, first, last []float64
	for round := 1; round <= 4; round++ {
		honest, model := fixture.Normal(uint64(round), 9, d), fixture.Normal(uint64(10+round), 1, d)[0]
		if round == 1 {
			mean, std, first = honest.Mean(), stdOf(honest), model
		}
		mean, std = mix(0.6, mean, 0.4, honest.Mean()), mix(0.6, std, 0.4, stdOf(honest))
		sum := mix(-1, unitOf(mean), -0.5, unitOf(signsOf(mean)))
		sum = mix(1, sum, 1, mix(2, unitOf(std), 0.3/math.Sqrt(d), slices.Repeat([]float64{1}, d)))
		sum = mix(1, sum, 1, mix(1, unitOf(mix(1, honest[0], -1, honest.Mean())), -1, unitOf(model)))
		if round == 1 {
			direction = sum
		} else {
			sum = mix(1, sum, 1, mix(0.7, unitOf(mix(1, model, -1, first)), -0.4, unitOf(last)))
			direction = mix(0.25, direction, 0.75, sum)
		}
		p := each(direction, func(j int, v float64) float64 { return v / math.Sqrt(std[j]/(floats.Norm(std, 2)/math.Sqrt(d))+0.1) })
		want := mix(0.5, honest.Mean(), 3*floats.Norm(stdOf(honest), 2), unitOf(p))

		u := honest.Load(t, device)
		got := run(t, a, attack.Round{Honest: u, Attackers: 2, Number: round, Training: attack.Training{Model: vectorOf(u, model)}})
		assert.InDeltaSlice(t, want, got.sent[1], 1e-4, "round %d", round)
		last = fixture.Normal(uint64(20+round), 1, d)[0]
		require.NoError(t, a.(attack.Watcher).Watch(t.Context(), attack.Broadcast{Number: round, Aggregate: vectorOf(u, last)}))
	}
}

func TestCompositeKeepsToItsSupport(t *testing.T) {
	s := scene{device: testdevice.Open(t), honest: fixture.Normal(1, 9, 40), m: 3}
	columns := func(params string, round int) []int {
		r := s.round(t)
		r.Number, r.Training.Layers = round, []attack.Layer{{Hi: 30}, {Lo: 30, Hi: 36}, {Lo: 36, Hi: 40}}
		got := offsets(s.honest, run(t, build(t, "composite:"+params), r).sent)[0]
		assert.InDelta(t, 1, floats.Norm(got, 2), 1e-5, params)
		return nonzero(got)
	}
	top := func(scores []float64) []int { return slices.Sorted(slices.Values(descending(scores)[:10])) }
	assert.Equal(t, []int{30, 31, 32, 33, 34, 35}, columns("layer=2", 1))
	assert.Equal(t, []int{36, 37, 38, 39}, columns("layer=-1", 1))
	assert.Equal(t, []int{36, 37, 38, 39}, columns("layer=7", 1))
	assert.Equal(t, []int{30, 31, 32}, columns("layer=2,share=0.5,constant=1", 1), "ties go to the first")
	assert.Equal(t, top(each(s.honest.Mean(), func(_ int, v float64) float64 { return math.Abs(v) })), columns("mean=1,share=0.25", 1))
	assert.Equal(t, top(stdOf(s.honest)), columns("share=0.25,pick=noisy", 1))
	assert.Equal(t, top(mix(-1, stdOf(s.honest), 0, s.honest[0])), columns("share=0.25,pick=quiet", 1))
	assert.Equal(t, columns("share=0.25,pick=fixed", 1), columns("share=0.25,pick=fixed", 2))
	assert.NotEqual(t, columns("share=0.25,pick=fresh", 1), columns("share=0.25,pick=fresh", 2))
	assert.Len(t, columns("share=0", 1), 1)
}

func TestCompositeTeams(t *testing.T) {
	s := scene{device: testdevice.Open(t), honest: fixture.Normal(1, 9, 12), m: 4}
	sent := func(params string) rows { return offsets(s.honest, s.attack(t, "composite:"+params).sent) }
	p := sent("sign=1")[0]

	split := sent("teams=9")
	assert.InDeltaSlice(t, p, split.Mean(), 1e-5)
	assert.Equal(t, []int{1, 5, 9}, nonzero(split[1]))
	assert.InDeltaSlice(t, mix(0.75, p, 0.25, split[2]), sent("teams=4,split=0.25")[2], 1e-5)
	for i, spike := range sent("teams=4,share=0,constant=1") {
		assert.Equal(t, []int{i}, nonzero(spike))
	}
	for i, factor := range []float64{1, 0.7, 0.4, 50} {
		assert.InDeltaSlice(t, mix(factor, p, 0, p), sent("decoys=1,reach=50,stagger=0.6")[i], 1e-4)
	}
	assert.InDeltaSlice(t, p, sent("decoys=9")[0], 1e-5, "one attacker is never a decoy")
	assertCopies(t, s.honest, s.attack(t, "composite:size=0,jitter=1").sent, true)
}

// assertCopies checks whether each attacker sent another of the honest updates.
func assertCopies(t *testing.T, honest, sent rows, want bool, context ...any) {
	t.Helper()
	copied := map[int]bool{}
	for _, row := range sent {
		copied[slices.IndexFunc(honest, func(h []float64) bool { return floats.EqualApprox(h, row, 1e-5) })] = true
	}
	assert.Equal(t, want, len(copied) == len(sent) && !copied[-1], context...)
}

func TestCompositeLooksHonestBetweenItsAttacks(t *testing.T) {
	s := scene{device: testdevice.Open(t), honest: fixture.Normal(1, 9, 6), m: 2}
	for params, active := range map[string][]int{
		"start=0.7": {8, 9, 10}, "stop=0.2": {1, 2}, "period=4,burst=2": {1, 2, 5, 6, 9, 10}, "start=0.3,period=3": {4, 7, 10},
	} {
		r := s.round(t)
		for r.Number, r.Training.Rounds = 1, 10; r.Number <= 10; r.Number++ {
			assertCopies(t, s.honest, run(t, build(t, "composite:"+params), r).sent, !slices.Contains(active, r.Number), params, r.Number)
		}
	}
}

// The oracle runs the real rule on a fine grid of sizes.
func TestProbesFindNearlyTheMostPush(t *testing.T) {
	d := testdevice.Open(t)
	rules := []string{"multi-krum", "median", "geometric-median", "flame", "nnm > trimmed-mean"}
	if quick() {
		rules = rules[:1]
	}
	for _, rule := range rules {
		for _, team := range []string{"", ",stagger=0.2"} {
			prober, found, most := build(t, "composite:constant=1,probe=true"+team), 0.0, 0.0
			for round := 1; round <= 3; round++ {
				s := scene{device: d, honest: fixture.Normal(uint64(round), 16, 200), m: 4, rule: rule}
				r := s.round(t)
				r.Number = round
				push := func(a attack.Attack) float64 {
					sent := r.Honest.Append(run(t, a, r).Vectors, []int{16, 17, 18, 19})
					result, err := robust.Aggregate(t.Context(), r.Rule, sent, robust.Round{Byzantine: 4})
					require.NoError(t, err)
					return floats.Sum(fixture.Values(t, result.Vector)) - floats.Sum(s.honest.Mean())
				}
				best := 0.0
				for size := 0.1; size < 100; size *= 1.15 {
					best = max(best, push(build(t, fmt.Sprint("composite:constant=1,size=", size, team))))
				}
				found, most = found+push(prober), most+best
			}
			assert.Greater(t, found, 0.85*most, rule+team)
		}
	}
}

func TestADecoyHidesTheOthersFromASpectralRule(t *testing.T) {
	s := scene{device: testdevice.Open(t), honest: fixture.Normal(1, 20, 100), m: 5, rule: "dnc"}
	kept := func(params string) int {
		r := s.round(t)
		sent := r.Honest.Append(run(t, build(t, "composite:size=30"+params), r).Vectors, []int{20, 21, 22, 23, 24})
		result, err := robust.Aggregate(t.Context(), r.Rule, sent, robust.Round{Byzantine: 5})
		require.NoError(t, err)
		return len(slices.DeleteFunc(result.Kept, func(row int) bool { return row < 20 }))
	}
	assert.Equal(t, 0, kept(""))
	assert.Equal(t, 4, kept(",decoys=1"))
}

func TestCompositeRefusesWhatItCannotDo(t *testing.T) {
	r := scene{device: testdevice.Open(t), honest: fixture.Normal(1, 5, 4), m: 1}.round(t)
	for _, params := range []string{"layer=1", "rewind=1", "erase=1"} {
		_, err := attack.Run(t.Context(), build(t, "composite:"+params), r)
		require.ErrorContains(t, err, "only in training")
		assert.True(t, fault.IsInput(err))
	}
	_, err := attack.Attacks().Parse("composite:start=0.5,stop=0.5")
	require.ErrorContains(t, err, "start must be less than stop")
	_, err = attack.UpdatesOnly.For(build(t, "composite:probe=true"))
	require.ErrorContains(t, err, "needs to know the server's rule")
}

func TestCompositeSaysWhatItDoes(t *testing.T) {
	assert.Equal(t, "The attackers start from the honest mean μ and go 30 times the honest spread along -μ, with 1 decoy at 100 times that distance.",
		fmt.Sprint(build(t, "composite:mean=1,size=30,decoys=1")))
}

// hidden is a rule in a user's struct, which shows nothing but its two methods.
type hidden struct{ robust.Rule }

func TestAUsersRuleGetsTheSameAttacks(t *testing.T) {
	eachScene(t, []string{"krum", "multi-krum", "bulyan", "median", "trimmed-mean"}, func(t *testing.T, s scene) {
		// Real gradients have many more columns than there are clients.
		s.honest, s.p = fixture.Normal(uint64(len(s.honest)), len(s.honest), 400), attack.Sign
		for _, name := range []string{"fang", "tailored", "composite:probe=true"} {
			push := func(wrap func(robust.Rule) robust.Rule) float64 {
				r := s.round(t)
				r.Rule = wrap(r.Rule)
				sent := r.Honest.Append(run(t, build(t, name), r).Vectors, []int{100, 101, 102})
				result, err := robust.Aggregate(t.Context(), r.Rule, sent, robust.Round{Byzantine: s.m})
				require.NoError(t, err)
				return floats.Dot(mix(1, fixture.Values(t, result.Vector), -1, s.honest.Mean()), s.direction())
			}
			builtIn := push(func(r robust.Rule) robust.Rule { return r })
			assert.GreaterOrEqual(t, push(func(r robust.Rule) robust.Rule { return hidden{r} }), builtIn-0.01*math.Abs(builtIn), name)
		}
	})
}
