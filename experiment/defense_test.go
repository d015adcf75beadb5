package experiment

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gauntlet/gauntlet/internal/testdevice"
)

func TestTheSummaryTotalsTheDefense(t *testing.T) {
	run := func(set string) Summary {
		c, err := Load(Source{Preset: "demo", Set: strings.Fields("rounds=4 model.hidden=4 clients.count=10 attack.clients=2 " + set)})
		require.NoError(t, err)
		s, err := Run(t.Context(), testdevice.Open(t), c, Options{})
		require.NoError(t, err)
		return s
	}
	s := run("defense.rule=krum attack.name=tailored defense.detector.name=norm defense.detector.threshold=1e-9 defense.detector.action=log")
	assert.Equal(t, []int{8, 32}, []int{s.Detection.TrueAlarms, s.Detection.FalseAlarms})
	assert.Positive(t, *s.SelectionRate)
	assert.InDelta(t, float64(*s.AttackersKept)/8, *s.SelectionRate, 0)

	s = run("clients.per_round=7 clients.sampling=poisson defense.privacy.bound=1 defense.privacy.epsilon=2 defense.secure.enabled=true")
	assert.InDelta(t, 2, s.Privacy.Epsilon, 2e-3)
	assert.True(t, s.Privacy.Simulated)
	assert.Zero(t, s.Secure.Overflows)
}
