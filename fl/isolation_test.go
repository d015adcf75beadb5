package fl

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gauntlet/gauntlet/data"
	"github.com/gauntlet/gauntlet/internal/fault"
	"github.com/gauntlet/gauntlet/internal/testdevice"
)

// confidential makes a set secret, with its samples as floats and in equal runs of clients.
func confidential(set *data.Set, clients int) *data.Set {
	set.Public, set.Owners = false, clients
	for _, part := range []*data.Samples{&set.Train, &set.Test} {
		for _, value := range part.Bytes {
			part.Floats = append(part.Floats, float32(value))
		}
		part.Bytes = nil
	}
	for i := range set.Train.Len() {
		set.Train.Owners = append(set.Train.Owners, int32(i*clients/set.Train.Len()))
	}
	return set
}

// secret is [private] on a program's own data.
func secret(t *testing.T) Options {
	t.Helper()
	o := private(t)
	o.Data, o.Partition.Kind = confidential(o.Data, 12), "natural"
	return o
}

func TestAProgramsOwnDataGetsTheSystemsNoise(t *testing.T) {
	for _, c := range []struct {
		public    bool
		random    string
		simulated bool
	}{{false, "", false}, {false, "seeded", true}, {true, "", true}, {true, "system", false}} {
		o := secret(t)
		o.Data.Public, o.Defense.Privacy.Random = c.public, c.random
		a, b := begin(t, testdevice.Open(t), o), begin(t, testdevice.Open(t), o)
		assert.Equal(t, c.simulated, play(t, a, 1)[0].Privacy.Simulated, c)
		assert.Equal(t, !c.simulated, a.Protects(), c)
		play(t, b, 1)
		assert.Equal(t, c.simulated, sum(t, a) == sum(t, b), c)
	}
}

func TestWhatTiesSecretClientsTogetherIsRefused(t *testing.T) {
	for want, change := range map[string]func(*Options){
		"decide the scale":           func(o *Options) { o.Data.Detected = []string{"the scale"} },
		"data.partition iid spreads": func(o *Options) { o.Partition.Kind = "" },
		"set attack.name to none":    func(o *Options) { o.Attack.Name = "label-flip" },
		"data.withhold":              func(o *Options) { o.Partition.Withhold = []string{"3"} },
	} {
		o := secret(t)
		change(&o)
		_, err := New(t.Context(), testdevice.Open(t), o)
		require.ErrorContains(t, err, want)
		assert.True(t, fault.IsInput(err), want)
		o.Data.Public = true
		begin(t, testdevice.Open(t), o)
	}
}

func TestTheNumberOfSecretClientsChangesNoSetting(t *testing.T) {
	for _, clients := range []int{1, 11, 12, 120} {
		o := private(t)
		o.Data, o.Partition.Kind, o.Defense.Privacy.Random = confidential(o.Data, clients), "natural", "seeded"
		o.Clients.Local.Steps, o.Defense.Privacy.NoiseMultiplier = 1, 0.01
		training, came := begin(t, testdevice.Open(t), o), 0
		assert.InDelta(t, 0.3*2/12, training.ServerStep(), 1e-12)
		for range 30 {
			round, got, sent := stepped(t, training)
			require.InDelta(t, 2./12, round.Privacy.SamplingRate, 0)
			require.Zero(t, round.AttackersSent)
			require.InDeltaSlice(t, clippedSum(sent, len(got), 0.5, 2), got, 6*0.01*0.5/2)
			came += len(sent)
		}
		assert.InDelta(t, 5*clients, came, float64(10+clients))
	}
}

func TestIsolatedClientsResume(t *testing.T) {
	o, d := secret(t), testdevice.Open(t)
	o.Clients.PerRound, o.Clients.Momentum, o.Defense.Privacy.Random = 12, 0.5, "seeded"
	o.Data = confidential(blobs(360), 15)
	unbroken := begin(t, d, o)
	play(t, unbroken, 2)
	var saved bytes.Buffer
	require.NoError(t, unbroken.Save(&saved, ""))
	resumed, _, err := Resume(t.Context(), d, o, saved.Bytes())
	require.NoError(t, err)
	defer resumed.Close()
	assert.Equal(t, play(t, unbroken, 2), play(t, resumed, 2))
	assert.Equal(t, sum(t, unbroken), sum(t, resumed))

	o.Data.Public = true
	_, _, err = Resume(t.Context(), d, o, saved.Bytes())
	assert.ErrorContains(t, err, "dealt in another way")
}
