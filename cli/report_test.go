package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gauntlet/gauntlet/experiment"
	"github.com/gauntlet/gauntlet/experiment/report"
)

func TestReportReadsRealRuns(t *testing.T) {
	t.Chdir(t.TempDir())
	command := func(args ...string) (status int, stdout string) {
		var out strings.Builder
		status = Run(t.Context(), append([]string{"report"}, args...), Options{Stdout: &out, Stderr: new(strings.Builder)})
		return status, out.String()
	}
	status, _ := command(".")
	assert.Equal(t, 2, status)

	trainingJSON[experiment.Summary](t, "run --preset demo --out runs/clean --set defense.rule=krum"+shortRun)
	attacked := trainingJSON[experiment.Summary](t, "run --preset demo --out runs/lie --set defense.rule=krum --set attack.name=lie"+shortRun)
	for dir, runs := range map[string]int{"runs": 2, filepath.Join("runs", "lie"): 1} {
		status, stdout := command(dir, "--json")
		require.Zero(t, status)
		var result report.Result
		require.NoError(t, json.Unmarshal([]byte(stdout), &result))
		assert.Equal(t, runs, result.Runs["finished"])
		assert.Equal(t, []report.WorstCase{{Defense: "krum", Attack: "lie", Measure: "final_accuracy", Mean: &attacked.FinalAccuracy, LowestBest: &attacked.BestAccuracy, Complete: true}}, result.WorstCases)
		assert.Empty(t, result.Warnings)
		assert.FileExists(t, filepath.Join(dir, "report.html"))
	}
	_, stdout := command("runs")
	assert.Regexp(t, fmt.Sprintf(`final accuracy +lowest best accuracy\nkrum +lie +%.1f%% +%.1f%%\n`, 100*attacked.FinalAccuracy, 100*attacked.BestAccuracy), stdout)
	assert.Contains(t, stdout, "gauntlet audit")
}

func TestReportReadsARealSweep(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("s.yaml", []byte(`preset: demo
grid:
  defense: [{rule: median, pre: [nnm]}, {label: "a_b & c", rule: mean}]
  attack.name: [none, inf]
`), 0o600))
	trainingJSON[any](t, "sweep s.yaml --out out"+shortRun)
	result, err := report.Write(t.Context(), "out")
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"finished": 3, "diverged": 1, "failed": 0, "running": 0, "pending": 0}, result.Runs)
	require.Len(t, result.WorstCases, 2)
	assert.Equal(t, "nnm + median", result.WorstCases[0].Defense)
	assert.Equal(t, report.WorstCase{Defense: "a_b & c", Attack: "inf", Measure: "final_accuracy", Mean: new(0.0), LowestBest: new(0.0), Complete: true, Diverged: true}, result.WorstCases[1])

	require.NoError(t, os.RemoveAll(filepath.Join("out", "runs")))
	result, err = report.Write(t.Context(), "out")
	require.NoError(t, err)
	assert.Equal(t, 4, result.Runs["pending"])
	assert.Equal(t, report.WorstCase{Defense: "a_b & c", Measure: "final_accuracy"}, result.WorstCases[1])
}
