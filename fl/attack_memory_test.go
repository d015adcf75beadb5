package fl

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gauntlet/gauntlet/internal/testdevice"
	"github.com/gauntlet/gauntlet/robust"
)

func TestAnAttackResumesWithItsMemory(t *testing.T) {
	const rounds = 12
	d := testdevice.Open(t)
	finish := func(training *Training) string {
		play(t, training, rounds-training.rounds)
		sum, err := training.SHA256()
		require.NoError(t, err)
		return sum
	}
	for name, params := range map[string]map[string]any{
		"poisonedfl": {"period": 3, "c": 2}, "mpaf": {"lambda": 0.5}, "rop": {"z": 1}, "sparse-hybrid": {"share": 0.2}, "mimic-warmup": {"warmup": 4},
		"composite": {"probe": true, "mean": 1, "last": 1, "rewind": 1, "random": 1, "memory": 0.5, "inertia": 0.5},
	} {
		// With 4 clients in a round, some rounds have no attacker.
		for _, perRound := range []int{12, 4} {
			o := small(t)
			o.Attack.Name, o.Attack.Params, o.Clients.PerRound = name, params, perRound
			whole := begin(t, d, o)
			blank, err := whole.attack.(robust.Stateful).Save()
			require.NoError(t, err)
			want := finish(whole)
			for _, stop := range []int{2, 7} {
				var saved bytes.Buffer
				stopped := begin(t, d, o)
				play(t, stopped, stop)
				require.NoError(t, stopped.Save(&saved, ""))
				resume := func() *Training {
					resumed, _, err := Resume(t.Context(), d, o, saved.Bytes())
					require.NoError(t, err)
					t.Cleanup(resumed.Close)
					return resumed
				}
				assert.Equal(t, want, finish(resume()), "%s among %d, from round %d", name, perRound, stop)
				if perRound == o.Clients.Count {
					forgetful := resume()
					require.NoError(t, forgetful.attack.(robust.Stateful).Restore(blank))
					assert.NotEqual(t, want, finish(forgetful), "%s needs its memory of round %d", name, stop)
				}
			}
		}
	}
}
