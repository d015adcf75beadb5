package experiment

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gauntlet/gauntlet/experiment/internal/folder"
	"github.com/gauntlet/gauntlet/internal/fault"
	"github.com/gauntlet/gauntlet/internal/testdevice"
)

const (
	privateRun = `
rounds: 3
eval_every: 1
data: {partition: natural}
clients: {count: 40, batch: 2}
server: {optimizer: sgd, lr: 2}
attack: {name: none, clients: 0}
defense: {privacy: {bound: 0.01, epsilon: 1}}
`
	declared = "data.classes=[no,yes] data.normalize=none "
	// oneClient is the most that a client's presence can move the model in a round.
	oneClient = 2 * 0.01 / 40
)

func written(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func private(t *testing.T, path, set string) Config {
	t.Helper()
	c, err := Load(Source{File: written(t, "run.yaml", privateRun), Set: append(strings.Fields(set), "data.dir="+path)})
	require.NoError(t, err)
	return c
}

// patients is a run on some rows, and then on those of 39 patients.
func patients(t *testing.T, first, set string) Config {
	t.Helper()
	rows := "patient,lab,sepsis\n" + first
	for i := range 39 * 6 {
		rows += fmt.Sprintf("p%d,%.2f,%s\n", 1+i/6, math.Sin(float64(i)), []string{"no", "yes"}[i*i%7%2])
	}
	return private(t, written(t, "rows.csv", rows), "data.name=csv data.label_column=sepsis data.client_column=patient model.hidden= "+set)
}

// authors is a run on one text, and then on those of 39 authors.
func authors(t *testing.T, first, set string) Config {
	t.Helper()
	rows := "author,text\n" + first
	for i := range 39 {
		rows += fmt.Sprintf("u%d,%s\n", 1+i, strings.Repeat("the cat sat on the mat ", 3+i%3))
	}
	const model = `model.layers=[{"type":embedding,"size":3},{"type":lstm,"size":3},{"type":linear}] `
	return private(t, written(t, "rows.csv", rows), "data.name=text data.window=4 "+model+set)
}

// afterOneRound returns the model's values under noise that is always the same.
func afterOneRound(t *testing.T, c Config) map[string][]float32 {
	t.Helper()
	c.Defense.Privacy.Random = "seeded"
	training, err := Start(t.Context(), testdevice.Open(t), c, Options{})
	require.NoError(t, err)
	defer training.Close()
	_, err = training.Step(t.Context())
	require.NoError(t, err)
	params, err := training.Parameters()
	require.NoError(t, err)
	values := map[string][]float32{}
	for name, p := range params {
		values[name] = p.Float32s()
	}
	return values
}

// apart requires the same shapes.
func apart(t *testing.T, a, b map[string][]float32) (distance float64) {
	t.Helper()
	require.Len(t, b, len(a))
	for name, values := range a {
		require.Len(t, b[name], len(values))
		for i, v := range values {
			distance = math.Hypot(distance, float64(v-b[name][i]))
		}
	}
	return distance
}

// Under the same noise, models that are within one client's bound of each other are
// the Gaussian mechanism that the accountant assumes.
func TestAPatientMovesTheModelByNoMoreThanTheBound(t *testing.T) {
	const dropout = `model.layers=[{"type":linear,"size":8},{"type":dropout,"rate":0.5},{"type":linear}] `
	for _, set := range []string{"", "clients.reshuffle=true", dropout + "clients.local.epochs=1 clients.local.lr=0.5"} {
		without, largest := afterOneRound(t, patients(t, "", declared+set)), 0.0
		for name, rows := range map[string]string{
			"usual":             strings.Repeat("p0,1.02,yes\n", 5),
			"an outlier":        strings.Repeat("p0,99999,no\n", 5),
			"an overflow":       strings.Repeat("p0,3e38,no\np0,-3e38,no\n", 5),
			"a rare label":      strings.Repeat("p0,1.02,HIV\n", 5),
			"a missing value":   "p0,NA,yes\np0,1,\np0,1,no\n",
			"one row":           "p0,1,no\n",
			"many rows":         strings.Repeat("p0,1,no\n", 333),
			"last in the order": strings.Repeat("zz,1,no\n", 7),
		} {
			moved := apart(t, without, afterOneRound(t, patients(t, rows, declared+set)))
			assert.LessOrEqual(t, moved, oneClient*1.002, "%s, %s", name, set)
			largest = max(largest, moved)
		}
		assert.InEpsilon(t, oneClient, largest, 0.002, set)
	}
}

func TestAPatientBeyondTheCountDisplacesNobody(t *testing.T) {
	const fortieth = "p0,1,no\np0,1,no\np0,1,no\n"
	full := afterOneRound(t, patients(t, fortieth, declared))
	assert.InEpsilon(t, oneClient, apart(t, full, afterOneRound(t, patients(t, fortieth+"a,2,yes\na,2,yes\n", declared))), 0.002)
}

func TestAnAuthorMovesTheModelByNoMoreThanTheBound(t *testing.T) {
	set := "data.vocabulary_file=" + written(t, "words.txt", "the\ncat\nsat\non\nmat\n")
	without := afterOneRound(t, authors(t, "", set))
	assert.Zero(t, apart(t, without, afterOneRound(t, authors(t, "u0,hello, world\nu0,\"hi\n", set))))
	assert.InEpsilon(t, oneClient, apart(t, without, afterOneRound(t, authors(t, "u0,hiv hiv the cat hiv hiv\n", set))), 0.002)
}

func TestWhatTheDataWouldDecideIsRefusedWithItsKey(t *testing.T) {
	for _, c := range []struct {
		config Config
		keys   []string
	}{
		{patients(t, "", ""), []string{"data.classes", "data.normalize"}},
		{patients(t, "", "defense.privacy.random=seeded data.normalize=none"), []string{"data.classes"}},
		{patients(t, "", "data.classes=no,yes"), []string{"data.normalize"}},
		{patients(t, "", declared+"data.label_column=3"), []string{"data.label_column"}},
		{patients(t, "", declared+"data.partition=iid"), []string{"data.partition"}},
		{authors(t, "", ""), []string{"data.vocabulary_file"}},
		{tiny(t, "defense.privacy.bound=1", "defense.privacy.noise_multiplier=1"), []string{"data.partition", "data.public"}},
	} {
		dir := filepath.Join(t.TempDir(), "run")
		_, err := Run(t.Context(), testdevice.Open(t), c.config, Options{Dir: dir})
		for _, key := range c.keys {
			assert.ErrorContains(t, err, key)
		}
		assert.True(t, fault.IsInput(err), c.keys)
		assert.NoDirExists(t, dir)
	}
}

func TestOnlyPublicDataGetsSeededNoiseUnasked(t *testing.T) {
	demo, err := Load(Source{Preset: "demo", Set: strings.Fields("rounds=1 model.hidden= defense.privacy.bound=1 defense.privacy.epsilon=1")})
	require.NoError(t, err)
	for i, c := range []struct {
		config Config
		random string
	}{
		{patients(t, "", declared), "system"},
		{patients(t, "", "clients.count=39 defense.privacy.epsilon=0 defense.privacy.sigma=0.1"), "system"},
		{tiny(t, "rounds=1", "defense.privacy.sigma=0.1"), "system"},
		{patients(t, "", declared+"defense.privacy.random=seeded"), "seeded"},
		{patients(t, "", "data.public=true clients.count=39"), "seeded"},
		{demo, "seeded"},
	} {
		var runs [2]Summary
		for j := range runs {
			runs[j], err = Run(t.Context(), testdevice.Open(t), c.config, Options{Dir: t.TempDir()})
			require.NoError(t, err, i)
		}
		s := runs[0]
		assert.Equal(t, c.random == "seeded", s.ModelSHA256 == runs[1].ModelSHA256, i)
		assert.Contains(t, string(contents(t, s.Dir, folder.Config)), "random: "+c.random, i)
		if s.Privacy != nil {
			assert.Equal(t, c.random == "seeded", s.Privacy.Simulated, i)
		}
		assert.Equal(t, s.Privacy != nil && c.random == "system", len(s.EpsilonCovers) > 0, i)
	}
}

func TestTheCoveredFileHoldsNothingButTheModel(t *testing.T) {
	var headers []string
	// The last patient's held-out rows make the test loss infinite.
	for _, rows := range []string{"", "p0,1,HIV\n", strings.Repeat("p0,3e38,no\np0,3e38,yes\n", 20)} {
		c, o := patients(t, rows, declared+"server.lr=2000"), Options{Dir: t.TempDir(), Resume: true}
		s, err := Run(t.Context(), testdevice.Open(t), c, o)
		require.NoError(t, err)
		assert.Equal(t, []string{folder.Model}, s.EpsilonCovers)
		assert.Equal(t, 3, s.Rounds)
		model := contents(t, s.Dir, folder.Model)
		headers = append(headers, string(model[:len(model)-4*s.Parameters]))

		edit(t, o.Dir, folder.Summary, damages["missing"])
		again, err := Run(t.Context(), testdevice.Open(t), c, o)
		require.NoError(t, err)
		assert.Equal(t, s, again)
	}
	assert.Len(t, slices.Compact(headers), 1)
	assert.Contains(t, headers[0], `"__metadata__":{"format":"pt"}`)
}
