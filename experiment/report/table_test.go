package report

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gauntlet/gauntlet/experiment"
	"github.com/gauntlet/gauntlet/experiment/internal/manifest"
)

func threeSeeds(rule, attack string, best, final [3]float64) (runs []fake) {
	for i := range 3 {
		runs = append(runs, fake{rule: rule, attack: attack, seed: i + 1, best: best[i] / 100, final: final[i] / 100})
	}
	return runs
}

func workedExample(t *testing.T) string {
	return folderOf(t, slices.Concat(
		threeSeeds("krum", "lie", [3]float64{80, 82, 84}, [3]float64{20, 30, 40}),
		threeSeeds("krum", "none", [3]float64{90, 92, 94}, [3]float64{90, 90, 90}),
		// The lowest single run is under lie, and the lowest mean under tailored.
		threeSeeds("median", "lie", [3]float64{40, 85, 85}, [3]float64{40, 85, 85}),
		threeSeeds("krum", "tailored", [3]float64{56, 53, 50}, [3]float64{50, 50, 50}),
		threeSeeds("median", "none", [3]float64{80, 80, 80}, [3]float64{80, 80, 80}),
		threeSeeds("median", "tailored", [3]float64{59, 60, 61}, [3]float64{59, 60, 61}),
	)...)
}

func TestFiguresWorkedByHand(t *testing.T) {
	c := contentOf(t, workedExample(t))
	// 40, 85, 85 have the mean 70 and the variance (900 + 225 + 225) / 2 = 25.98².
	assert.Equal(t, []string{
		"Defense | No attack | lie | tailored | Worst tried | Under",
		"krum | 92.0 ± 2.0 | 82.0 ± 2.0 | 53.0 ± 3.0 | 53.0 ± 3.0 | tailored",
		"median | 80.0 ± 0.0 | 70.0 ± 26.0 | 60.0 ± 1.0 | 60.0 ± 1.0 | tailored",
	}, lines(t, c, "table1-best_accuracy"))
	// Krum's differences are 10, 10, 10 and 34, 39, 44.
	assert.Equal(t, []string{
		"Defense | No attack (best %) | lie | tailored | Worst tried | Under",
		"krum | 92.0 ± 2.0 | 10.0 ± 0.0 | 39.0 ± 5.0 | 39.0 ± 5.0 | tailored",
		"median | 80.0 ± 0.0 | 10.0 ± 26.0 | 20.0 ± 1.0 | 20.0 ± 1.0 | tailored",
	}, lines(t, c, "table1-impact"))
	assert.Equal(t, "krum | 90.0 ± 0.0 | 30.0 ± 10.0 | 50.0 ± 0.0 | 30.0 ± 10.0 | lie", lines(t, c, "table1-final_accuracy")[1])
	assert.Empty(t, c.Warnings)

	worst := c.result("").WorstCases
	require.Len(t, worst, 2)
	assert.InDelta(t, 0.6, *worst[0].Mean, 1e-12)
	assert.Equal(t, WorstCase{Defense: "median", Attack: "tailored", Measure: "final_accuracy", Mean: worst[0].Mean, LowestBest: worst[0].Mean, Complete: true}, worst[0])
}

// By best accuracy dnc would come first, and tailored would be its worst attack.
func TestFinalAccuracyRanksWhereBestAccuracyDisagrees(t *testing.T) {
	runs := []fake{
		{rule: "dnc", attack: "tailored", best: 0.7, final: 0.65}, {rule: "dnc", attack: "lie", best: 0.8, final: 0.19},
		{rule: "median", attack: "tailored", best: 0.55, final: 0.5}, {rule: "median", attack: "lie", best: 0.6, final: 0.6},
	}
	dir := folderOf(t, runs...)
	result, err := Write(t.Context(), dir)
	require.NoError(t, err)
	assert.Equal(t, []WorstCase{
		{Defense: "median", Attack: "tailored", Measure: "final_accuracy", Mean: new(0.5), LowestBest: new(0.55), Complete: true},
		{Defense: "dnc", Attack: "lie", Measure: "final_accuracy", Mean: new(0.19), LowestBest: new(0.7), Complete: true},
	}, result.WorstCases)
	assert.Subset(t, records(t, dir, cellsFile)[1], map[string]string{"defense": "dnc", "attack": "lie", "best_accuracy": "0.8", "worst_case": "true"})
	assert.Contains(t, svgTexts(t, dir, heatMapFile), "19.0")
	assert.Regexp(t, `(?s)Final accuracy.*Best accuracy.*>median<.*>dnc<[^\n]*>19.0<[^\n]*under lie[^\n]*>70.0<[^\n]*under tailored`, readFile(t, dir, pageFile))
	for _, file := range []string{pageFile, markdownFile} {
		text := readFile(t, dir, file)
		assert.Less(t, strings.Index(text, "Final accuracy"), strings.Index(text, "Best accuracy"), file)
		assert.NotContains(t, strings.ToLower(text), "worst case", file)
		assert.Equal(t, 1, strings.Count(text, "gauntlet audit"), file)
	}

	for _, f := range runs {
		f.set = keys{"server.lr": 1}
		runs = append(runs, f)
	}
	c := contentOf(t, folderOf(t, runs...))
	assert.Equal(t, "overview-final_accuracy", c.grids()[0].Name)
	assert.Equal(t, "server.lr=1 | 19.0 | 50.0", lines(t, c, "overview-final_accuracy")[2])
	assert.Equal(t, "server.lr=1 | 70.0 | 55.0", lines(t, c, "overview-best_accuracy")[2])
}

func TestImpactUsesOnlyPairedSeeds(t *testing.T) {
	c := contentOf(t, folderOf(t,
		fake{rule: "krum", attack: "none", seed: 1, best: 0.9, edit: diverges}, fake{rule: "krum", attack: "none", seed: 2, best: 0.5},
		fake{rule: "krum", attack: "lie", seed: 1, best: 0.7}, fake{rule: "krum", attack: "lie", seed: 3, best: 0.1},
		fake{rule: "dnc", attack: "lie", seed: 1, best: 0.7},
	))
	assert.Equal(t, []string{"Defense | No attack (best %) | lie", "krum | 70.0 ± 28.3*† | 20.0*†", "dnc | – | no baseline"}, lines(t, c, "table1-impact"))
}

func TestBaselineNeedsTheSameF(t *testing.T) {
	c := contentOf(t, folderOf(t,
		fake{rule: "krum", attack: "lie", best: 0.7}, fake{rule: "dnc", attack: "lie", best: 0.7},
		fake{rule: "krum", attack: "lie", best: 0.9, set: keys{attackersKey: 0}},
		fake{rule: "dnc", attack: "none", best: 0.9, set: keys{attackersKey: 0, byzantineKey: 0}},
	))
	assert.Equal(t, []string{"Defense | lie", "krum | 20.0", "dnc | no baseline"}, lines(t, c, "table1-impact"))
}

func TestKeysMakeRowsColumnsAndTables(t *testing.T) {
	clip := []any{keys{"name": "clip", "params": keys{"norm": 2}}, keys{"name": "nnm", "params": keys{}}}
	c := contentOf(t, folderOf(t,
		fake{rule: "krum", attack: "none", set: keys{"defense.params.variant": "default", "backdoor.training.lr": 0.1}},
		fake{rule: "krum", attack: "none", set: keys{"defense.params.variant": "default", preKey: clip, "backdoor.training.lr": 0.2}},
		fake{rule: "krum", attack: "min-max", set: keys{"defense.params.variant": "ndss", "attack.perturbation": "std"}},
		fake{rule: "fang", attack: "min-max", set: keys{"server.validation": 100, "attack.perturbation": "sign"}},
		fake{rule: "dnc", attack: "tailored", set: keys{"defense.params.b": 10, "defense.params.c": 1, "attack.params.cap": 1000}},
		fake{rule: "dnc", attack: "none", set: keys{"defense.params.b": 20, "defense.params.c": 1}},
		fake{rule: "median", attack: "none", set: keys{"defense.detector.name": "norm", "defense.detector.window": 5}},
		fake{rule: "mda", attack: "none"}, fake{rule: "mda", attack: "none", set: keys{byzantineKey: 3}},
		fake{rule: "fang", attack: "none", set: keys{"server.validation": 100, attackersKey: 5, byzantineKey: 5}},
		fake{rule: "krum", attack: "none", set: keys{"clients.momentum": 0.9, "defense.params.variant": "default"}},
	))
	assert.Equal(t, []string{"attack.clients=10", "attack.clients=5", "attack.clients=10, clients.momentum=0.9"}, titles(c))
	labels := func(parts []*part) (labels []string) {
		for _, p := range parts {
			labels = append(labels, p.label())
		}
		return labels
	}
	assert.Equal(t, []string{
		"krum", "clip (norm=2) + nnm + krum", "krum (variant=ndss)", "fang", "dnc (b=10)", "dnc (b=20)", "median (detector=norm)", "mda (f=10)", "mda (f=3)",
	}, labels(c.Sections[0].rows))
	assert.Equal(t, []string{"none", "min-max (perturbation=std)", "min-max (perturbation=sign)", "tailored"}, labels(c.Sections[0].columns))
	assert.Equal(t, []string{"fang"}, labels(c.Sections[1].rows))
	assert.Contains(t, lines(t, c, "table1-best_accuracy")[3], "0.0‡")
}

func TestOnlySeedsShareACell(t *testing.T) {
	varied := []string{
		"server.lr", "clients.per_round", attackersKey, "a.later.key", byzantineKey, "defense.params.b", "defense.privacy.sigma",
		"server.root", "attack.params.z", "attack.knowledge", "backdoor.training.lr", "backdoor.rounds",
	}
	rapid.Check(t, func(t *rapid.T) {
		var runs []*run
		configs := map[string]bool{}
		for range rapid.IntRange(1, 30).Draw(t, "runs") {
			config := settings{ruleKey: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "rule"), attackKey: rapid.SampledFrom([]string{"x", "y"}).Draw(t, "attack")}
			maps.Copy(config, rapid.MapOfN(rapid.SampledFrom(varied), rapid.SampledFrom([]string{"1", "2"}), 0, 2).Draw(t, "keys"))
			configs[config.id()] = true
			runs = append(runs, &run{seed: fmt.Sprint(len(runs)), config: config, parts: config.split()})
		}
		tables, _ := arrange(runs)
		names := map[[3]string]bool{}
		for _, table := range tables {
			table.each(func(at place, c *cell) {
				names[[3]string{table.title(tables), at.row.label(), at.column.label()}] = true
				for _, r := range c.runs {
					require.Equal(t, c.runs[0].config, r.config)
				}
			})
		}
		require.Len(t, names, len(configs))
	})
}

func TestUnfinishedSweep(t *testing.T) {
	dir := t.TempDir()
	index := manifest.Index{Axes: []manifest.Axis{
		{Name: attackersKey, Keys: []string{attackersKey}, Labels: []string{"10", "5"}},
		{Name: "defense", Keys: []string{ruleKey, preKey}, Labels: []string{"krum", "dnc", "Ours"}},
		{Name: attackKey, Keys: []string{attackKey}, Labels: []string{"none", "lie", "inf"}},
		{Name: "seed", Keys: []string{"seed"}, Labels: []string{"1", "2"}},
	}}
	for _, m := range index.Axes[0].Labels {
		for _, d := range index.Axes[1].Labels {
			for _, a := range index.Axes[2].Labels {
				for seed := range uint64(2) {
					index.Cells = append(index.Cells, manifest.Cell{
						Labels: []string{m, d, a, fmt.Sprint(seed + 1)}, Run: fmt.Sprint(m, d, a, seed+1), Rule: strings.Replace(d, "Ours", "krum", 1), Attack: a, Seed: seed + 1,
					})
				}
			}
		}
	}
	require.NoError(t, manifest.Write(dir, index))
	assert.Equal(t, "36 runs: 36 pending", contentOf(t, dir).Status)

	for _, f := range []fake{
		{rule: "krum", attack: "none", seed: 1, best: 0.9}, {rule: "krum", attack: "none", seed: 2, best: 0.9},
		{rule: "krum", attack: "lie", seed: 1, best: 0.8}, {rule: "krum", attack: "lie", seed: 2, best: 0.6, edit: diverges},
		{rule: "krum", attack: "inf", seed: 1, best: 0.1, unfinished: true},
		{rule: "dnc", attack: "none", seed: 1, best: 0.95},
	} {
		f.write(t, manifest.RunDir(dir, fmt.Sprint("10", f.rule, f.attack, f.seed)))
	}
	// A summary overrides a failure.
	for _, name := range []string{"10dnclie1", "10dncnone1"} {
		require.NoError(t, manifest.WriteFailure(manifest.RunDir(dir, name), errors.New("out of memory")))
	}
	fake{rule: "krum", attack: "lie", seed: 9}.write(t, manifest.RunDir(dir, "earlier"))

	c := contentOf(t, dir)
	assert.Equal(t, "36 runs: 4 finished, 1 diverged, 1 failed, 1 running, 29 pending; left out 1 run outside the current grid", c.Status)
	assert.Equal(t, []string{"attack.clients=10", "attack.clients=5"}, titles(c))
	assert.Equal(t, []string{
		"Defense | No attack | lie | inf | Worst tried | Under",
		"krum | 90.0 ± 0.0 | 70.0 ± 14.1† | running | 70.0 ± 14.1*† | lie",
		"dnc | 95.0* | failed | pending | incomplete | –",
		"Ours | pending | pending | pending | incomplete | –",
	}, lines(t, c, "table1-best_accuracy"))
	assert.Len(t, lines(t, c, "table2-final_accuracy"), 4)
	worst := c.result("").WorstCases[0]
	assert.True(t, worst.Diverged && !worst.Complete)
	assert.Contains(t, c.Troubled(), [3]string{"runs/10dnclie1", "failed", "out of memory"})
	assert.Equal(t, []string{"Incomplete: 1 failed, 1 running, 29 pending. The tables count only runs that have ended."}, c.Warnings)
}

func TestMixedProvenance(t *testing.T) {
	with := func(seed int, set keys, edit func(*experiment.Summary)) fake {
		return fake{rule: "krum", attack: "lie", seed: seed, set: set, edit: edit}
	}
	same := contentOf(t, folderOf(t, with(1, nil, nil),
		with(2, keys{dirKey: "moved"}, func(s *experiment.Summary) { s.Hardware = "cpu (avx2, 1 thread)" }),
		with(1, keys{dirKey: "other"}, func(s *experiment.Summary) { s.DataSHA256 = "def" }),
	))
	assert.Empty(t, same.Warnings)
	assert.Equal(t, []string{"no data.dir", "data.dir=other"}, titles(same))
	assert.Len(t, same.Sections[0].seeds, 2)

	mixed := contentOf(t, folderOf(t, with(1, keys{"defense.params.variant": "default"}, nil),
		with(2, keys{"defense.params.base": "krum:variant=ndss"}, func(s *experiment.Summary) {
			s.Variant, s.Earlier = "krum=ndss", []string{"cpu until round 5"}
			s.Release, s.Hardware, s.DataSHA256 = "v2.0.0", "cuda:0", "def"
		}),
	))
	assert.Equal(t, []string{
		"The runs differ in version: v1.0.0 (1 run), v2.0.0 (1 run).",
		"The runs differ in device: cpu (avx2) (1 run), cuda:0 (1 run).",
		"The runs differ in variant: default (1 run), ndss (1 run).",
		"1 run resumed on another device or version, such as run001, which ran on cpu until round 5.",
		"The runs of table 1 read different data under the same settings: abc (1 run), def (1 run).",
	}, mixed.Warnings)
}

func TestDamagedAndRepeatedRuns(t *testing.T) {
	var runs []fake
	for seed := range 5 {
		runs = append(runs, fake{rule: "krum", attack: "lie", seed: seed, best: 0.5})
	}
	runs[0].unfinished = true
	dir := folderOf(t, append(runs, fake{rule: "krum", attack: "lie", best: 0.8})...)
	writeFile(t, filepath.Join(dir, "run001", "summary.json"), []byte("{"))
	writeFile(t, filepath.Join(dir, "run002", "config.yaml"), []byte("["))
	writeFile(t, filepath.Join(dir, "run003", "rounds.jsonl"), []byte("{"))
	writeFile(t, filepath.Join(dir, "config.yaml"), []byte("rounds: 5"))
	// Windows may refuse a link.
	_ = os.Symlink(dir, filepath.Join(dir, "circle"))

	c := contentOf(t, dir)
	assert.Equal(t, "4 runs: 3 finished, 1 failed", c.Status)
	assert.Equal(t, "krum | 60.0 ± 17.3*", lines(t, c, "table1-best_accuracy")[1])
	require.Len(t, c.Warnings, 4)
	for i, want := range []string{"1 failed", "Left out run002", "such as run000", "No curves for run003"} {
		assert.Contains(t, c.Warnings[i], want)
	}
}

func planted(accuracy float64, lifetime int, alive bool) func(*experiment.Summary) {
	return func(s *experiment.Summary) {
		s.BackdoorAccuracy, s.Backdoor = &accuracy, &experiment.Backdoor{LastAttack: 5, Lifetime: lifetime, Alive: alive}
	}
}

func TestBackdoorsAreRankedByTheirOwnAccuracy(t *testing.T) {
	c := contentOf(t, folderOf(t,
		fake{rule: "mean", attack: "naive", best: 0.9, edit: planted(0.2, 3, false)},
		fake{rule: "mean", attack: "dba", best: 0.95, edit: planted(0.9, 16, true)},
		fake{rule: "median", attack: "naive", best: 0.5, edit: planted(0.1, 0, false)},
		fake{rule: "median", attack: "dba", best: 0.5, edit: planted(0.05, 0, false)},
	))
	assert.Equal(t, "mean | 3.0 | ≥16.0 | ≥16.0 | dba", lines(t, c, "table1-backdoor_lifetime")[1])
	assert.Equal(t, []WorstCase{
		{Defense: "median", Attack: "naive", Measure: "backdoor_accuracy", Mean: new(0.1), LowestBest: new(0.5), Complete: true},
		{Defense: "mean", Attack: "dba", Measure: "backdoor_accuracy", Mean: new(0.9), LowestBest: new(0.9), Complete: true},
	}, c.result("").WorstCases)
}

func TestPendingRunsFollowTheirRule(t *testing.T) {
	dir := t.TempDir()
	index := manifest.Index{Axes: []manifest.Axis{
		{Name: ruleKey, Keys: []string{ruleKey}, Labels: []string{"krum", "caf"}}, {Name: "seed", Keys: []string{"seed"}, Labels: []string{"1", "2"}},
	}}
	for rule, set := range map[string]keys{"krum": nil, "caf": {"clients.momentum": 0.9}} {
		for seed := range uint64(2) {
			index.Cells = append(index.Cells, manifest.Cell{Labels: []string{rule, fmt.Sprint(seed + 1)}, Run: fmt.Sprint(rule, seed+1), Rule: rule, Attack: "lie", Seed: seed + 1})
		}
		fake{rule: rule, attack: "lie", seed: 1, set: set}.write(t, manifest.RunDir(dir, rule+"1"))
	}
	require.NoError(t, manifest.Write(dir, index))
	c := contentOf(t, dir)
	assert.ElementsMatch(t, []string{"no clients.momentum", "clients.momentum=0.9"}, titles(c))
	for _, s := range c.Sections {
		assert.Len(t, s.rows, 1)
		assert.Len(t, s.runs(), 2)
	}
}

func TestDefaultPrecisionIsNamed(t *testing.T) {
	dir := t.TempDir()
	fake{rule: "krum", attack: "lie", seed: 1}.write(t, filepath.Join(dir, "a"))
	fake{rule: "krum", attack: "lie", seed: 1, set: keys{"precision": "bf16"}}.write(t, filepath.Join(dir, "b"))
	assert.ElementsMatch(t, []string{"precision=float32", "precision=bf16"}, titles(contentOf(t, dir)))
}
