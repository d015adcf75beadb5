package cli_test

import (
	"bytes"
	"compress/gzip"
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// visitLog has so many cases under the standard header, a third of them with a lab test.
func visitLog(cases int) string {
	log := []byte("case:concept:name,concept:name,time:timestamp\n")
	for i := range cases {
		log = fmt.Appendf(log, "p%d,=release,2024-01-09\np%[1]d,register,2024-01-02\n", i)
		if i%3 == 0 {
			log = fmt.Appendf(log, "p%d,<lab & test>,2024-01-03\n", i)
		}
	}
	return string(log)
}

func visitFolder(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, visitLog(900))
	require.NoError(t, w.Close())
	writeInputs(t, map[string]string{
		"log.csv": visitLog(900), "log.csv.gz": packed.String(), "steps.txt": "activity\nregister\n<lab & test>\n=release\n",
	})
}

func readOutput(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(content)
}

func TestTheDefaultReleaseNeedsOnlyAnAlphabet(t *testing.T) {
	visitFolder(t)
	const line = "privatize --alphabet steps.txt --epsilon 2 --seed 1 "
	want := privacyRun(t, "", line+"log.csv")
	require.Regexp(t, `^case:concept:name,concept:name,time:timestamp\ncase-1,register,2000-01-01T00:00:00Z\ncase-1,.*:01Z\n`, want.stdout, want.stderr)
	require.InDelta(t, 900, strings.Count(want.stdout, ",'=release,"), 60)
	require.InDelta(t, 300, strings.Count(want.stdout, ",<lab & test>,"), 60)
	require.NotContains(t, want.stderr, "noise.")
	require.Equal(t, want, privacyRun(t, "", line+"log.csv.gz"))
	require.Equal(t, want, privacyRun(t, visitLog(900), line))

	var report struct {
		Mode               string
		Sequences, Symbols int
		Cases              []string
		Released           [][]string
	}
	privacyRun(t, "", line+"log.csv --json").decode(t, &report)
	require.Equal(t, "synthetic", report.Mode)
	require.Equal(t, strings.Count(want.stdout, "\n")-1, report.Symbols)
	require.Equal(t, []int{report.Sequences, report.Sequences}, []int{len(report.Cases), len(report.Released)})

	require.Zero(t, privacyRun(t, "", line+"log.csv -o out.csv.gz").status)
	unpacked, err := gzip.NewReader(strings.NewReader(readOutput(t, "out.csv.gz")))
	require.NoError(t, err)
	content, err := io.ReadAll(unpacked)
	require.NoError(t, err)
	require.Equal(t, want.stdout, string(content))
}

func TestNoisyCountsPointOutAWrongAlphabet(t *testing.T) {
	visitFolder(t)
	writeInputs(t, map[string]string{"capitals.txt": "Register\nRelease\n"})
	r := privacyRun(t, "", "privatize log.csv --alphabet capitals.txt --epsilon 2 --seed 1")
	require.Regexp(t, `(?s)\d{3} sequences have a symbol or step that capitals.txt lacks.*is noise`, r.stderr)
}

func TestThePrivateChainIsWrittenAndDrawn(t *testing.T) {
	visitFolder(t)
	const line = "privatize log.csv --alphabet steps.txt --epsilon 1e6 --seed 1 "
	require.Zero(t, privacyRun(t, "", line+"--save-chain chain.csv --plot chain.svg").status)
	require.Equal(t, "from,to,probability,count\n,register,1,900\n<lab & test>,'=release,1,300\n'=release,,1,900\n"+
		"register,<lab & test>,0.333333,300\nregister,'=release,0.666667,600\n", readOutput(t, "chain.csv"))
	require.Zero(t, privacyRun(t, "", "privatize log.csv --chain chain.csv --epsilon 1 --mode offline").status)

	var drawing struct {
		Texts []string `xml:"g>text"`
	}
	require.NoError(t, xml.Unmarshal([]byte(readOutput(t, "chain.svg")), &drawing))
	require.Subset(t, drawing.Texts, []string{"start", "<lab & test>", "=release", "0.33", "end"})

	for name, start := range map[string]string{"empty.PNG": "\x89PNG", "empty.pdf": "%PDF"} {
		require.Zero(t, privacyRun(t, "", "privatize --alphabet steps.txt --epsilon 1e6 --case c --plot "+name).status)
		require.True(t, strings.HasPrefix(readOutput(t, name), start))
	}
}

func TestAFailedReleaseLeavesNoChain(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("there is no device on which every write fails")
	}
	visitFolder(t)
	require.Equal(t, 1, privacyRun(t, "", "privatize log.csv --alphabet steps.txt --epsilon 1 --save-chain c.csv --plot c.svg -o /dev/full").status)
	left, err := filepath.Glob("*")
	require.NoError(t, err)
	require.Equal(t, []string{"log.csv", "log.csv.gz", "steps.txt"}, left)
}

func TestDPAccuracyPredictsASyntheticRelease(t *testing.T) {
	visitFolder(t)
	const line = "dp accuracy log.csv --alphabet steps.txt --epsilon 10,0.1"
	var report struct {
		Trials int
		Rows   []struct{ Low, Median, High float64 }
	}
	privacyRun(t, "", line+" --json").decode(t, &report)
	require.Equal(t, 39, report.Trials)
	noisy, clean := report.Rows[0], report.Rows[1]
	require.IsIncreasing(t, []float64{clean.Low, clean.Median, clean.High, noisy.Median, noisy.High})
	require.Regexp(t, `(?s)^NOT FOR RELEASE.*median.*\n10 +0\.0[0-2]`, privacyRun(t, "", line+" --plot error.svg").stdout)
	require.Contains(t, readOutput(t, "error.svg"), "Total variation")
}

func TestSepsisIsReleasedUsefully(t *testing.T) {
	path := filepath.Join(os.Getenv("GAUNTLET_TEST_DATA"), "sepsis", "sepsis.csv")
	if _, err := os.Stat(path); err != nil {
		t.Skip("GAUNTLET_TEST_DATA does not name a folder with sepsis/sepsis.csv")
	}
	alphabet := filepath.Join(t.TempDir(), "activities.txt")
	writeInputs(t, map[string]string{alphabet: "ER Registration\nER Triage\nER Sepsis Triage\nLeucocytes\nCRP\nLacticAcid\nIV Liquid\nIV Antibiotics\n" +
		"Admission NC\nAdmission IC\nRelease A\nRelease B\nRelease C\nRelease D\nRelease E\nReturn ER\n"})
	var report struct {
		Sequences, Unknown int
		Rows               []struct{ Median float64 }
	}
	privacyRun(t, "", "dp accuracy --epsilon 1,5 --json", path, "--alphabet", alphabet).decode(t, &report)
	require.Equal(t, []int{1050, 0}, []int{report.Sequences, report.Unknown})
	require.LessOrEqual(t, report.Rows[0].Median, 0.16)
	require.LessOrEqual(t, report.Rows[1].Median, 0.09)
}
