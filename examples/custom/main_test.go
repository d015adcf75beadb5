package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gauntlet/gauntlet/cli"
	"github.com/gauntlet/gauntlet/experiment"
	"github.com/gauntlet/gauntlet/experiment/audit"
	"github.com/gauntlet/gauntlet/internal/testdevice"
)

func command(t *testing.T, line string) string {
	t.Helper()
	o, err := options()
	require.NoError(t, err)
	var stdout, stderr strings.Builder
	o.Stdout, o.Stderr = &stdout, &stderr
	require.Zero(t, cli.Run(t.Context(), strings.Fields(line), o), &stderr)
	return stdout.String()
}

func TestTheCommandsOfferBothNames(t *testing.T) {
	for _, line := range []string{"list rules attacks", "demo --help"} {
		assert.Regexp(t, `(?s)near-median.*backward|backward.*near-median`, command(t, line))
	}
}

func TestTheRuleStopsACrudeAttackButNotATailoredOne(t *testing.T) {
	kept := func(attack string) int {
		var s experiment.Summary
		require.NoError(t, json.Unmarshal([]byte(command(t, "run --preset demo --json --set rounds=2 --set model.hidden= "+
			"--set clients.count=9 --set attack.clients=2 --set defense.rule=near-median "+
			"--device "+testdevice.Name()+" --set "+attack)), &s))
		require.Equal(t, 4, s.AttackersSent)
		return *s.AttackersKept
	}
	t.Chdir(t.TempDir())
	assert.Zero(t, kept("attack.name=backward --set attack.params.scale=10"))
	assert.Positive(t, kept("attack.name=tailored"))
}

func TestAnAuditFindsTheAttackThatBreaksTheRule(t *testing.T) {
	if testing.Short() || testdevice.Name() != "cpu" {
		t.Skip("it trains under every attack")
	}
	var r audit.Report
	require.NoError(t, json.Unmarshal([]byte(command(t, "audit --rule near-median --against none --json --set rounds=30 --budget 25 --seeds 1")), &r))
	assert.True(t, slices.ContainsFunc(r.Defense.Attacks, func(s audit.Score) bool { return s.Attack == "backward" }))
	assert.Less(t, r.Defense.Worst.FinalAccuracy, r.Defense.Baseline.FinalAccuracy-0.2)
}
