package symbolic

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gauntlet/gauntlet/internal/testdevice"
)

func realData(t *testing.T, name string) string {
	t.Helper()
	root := os.Getenv("GAUNTLET_TEST_DATA")
	content, err := os.ReadFile(filepath.Join(root, name))
	if root == "" || os.IsNotExist(err) {
		t.Skipf("GAUNTLET_TEST_DATA does not name a folder with %s", name)
	}
	require.NoError(t, err)
	return string(content)
}

func checkRealData(t *testing.T, space *Space, words []Word) {
	t.Helper()
	device, random := testdevice.Open(t), seeded(1)
	for _, mode := range []Mode{Offline, Online} {
		for _, epsilon := range []float64{0.1, 1, 10} {
			t.Run(fmt.Sprint(mode, " ", epsilon), func(t *testing.T) {
				m := must(New(space, Options{Mode: mode, Epsilon: epsilon, Adjacency: 1, Source: random}))
				requireErrorAsPredicted(t, m, words, must(m.Privatize(t.Context(), device, words)))
			})
		}
	}
}

// The log is public, so it may serve as its own corpus.
func TestSepsis(t *testing.T) {
	table := csv.NewReader(strings.NewReader(realData(t, "sepsis/sepsis.csv")))
	table.Comma = ';'
	var cases [][]string
	index := map[string]int{}
	for _, event := range must(table.ReadAll())[1:] {
		if _, known := index[event[0]]; !known {
			index[event[0]], cases = len(cases), append(cases, nil)
		}
		cases[index[event[0]]] = append(cases[index[event[0]]], event[1])
	}
	require.Len(t, cases, 1050)
	space, words := must(ChainFromCorpus(cases)), make([]Word, len(cases))
	for i, activities := range cases {
		words[i] = must(space.Encode(activities))
	}
	checkRealData(t, space, words)
}

func TestAnaheim(t *testing.T) {
	var edges []Edge
	for line := range strings.Lines(realData(t, "anaheim/Anaheim_net.tntp")) {
		if fields := strings.Fields(line); len(fields) > 2 && !strings.ContainsAny(fields[0], "<~") {
			edges = append(edges, Edge{fields[0], fields[1]})
		}
	}
	require.Len(t, edges, 914)
	space, random, walks := must(Chain(edges)), seeded(2), make([]Word, 1000)
	for i := range walks {
		walks[i] = randomWalk(random, space, 20)
	}
	checkRealData(t, space, walks)
}
