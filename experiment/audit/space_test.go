package audit

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gauntlet/gauntlet/robust/attack"
)

func TestMovesReachEveryParameterAndOnlyValidPoints(t *testing.T) {
	random, attacks, moved := rand.New(rand.NewPCG(1, 2)), attack.Attacks(), point{}.scanningAll()
	for _, m := range []int{1, 2, 20} {
		starts, p := startingPoints(m), point{}
		for step := range 1500 {
			if step%10 == 0 {
				p = starts[step/10%len(starts)]
			}
			before := flow(p)
			next := p.vary(random, starts[step%len(starts)], m, step%10 < 8)
			require.Equal(t, before, flow(p))
			built, err := attacks.Build(composite, next)
			require.NoError(t, err)
			_, informed := built.(attack.Informed)
			require.False(t, informed && step%10 >= 8)
			require.Equal(t, next, maps.Clone(next).tidy(m))
			maps.Copy(moved, next)
			p = next
		}
	}
	all := slices.Collect(maps.Keys(defaults))
	assert.ElementsMatch(t, all, slices.Collect(maps.Keys(moved)))
	assert.ElementsMatch(t, all, slices.Concat(direction, support, size, team, timing))
}

func TestPointsThatSendTheSameAreEqual(t *testing.T) {
	verbose := point{"mean": 4.0, "sign": 2.0, "probe": true, "size": 7.0, "pick": "fresh", "reach": 3.0, "decoys": 5.0, "teams": 2.0, "period": 2.0, "burst": 2.0}
	assert.Equal(t, point{"mean": 1.0, "sign": 0.5, "probe": true}, verbose.tidy(1))
}
