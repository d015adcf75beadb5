package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gauntlet/gauntlet/cli"
	"github.com/gauntlet/gauntlet/internal/testdevice"
)

// privacyFolder moves the test into a new folder of small inputs.
func privacyFolder(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"edges.csv":  "from,to\na,b\na,c\nb,b\nc,a\nc,b\nc,c\n",
		"matrix.csv": ",a,b,c\na,0,0.5,0.5\nb,0,1,0\nc,0.2,0.3,0.5\n",
		"public.txt": "a b b\na c c a\nc b\n",
		"ends.csv":   "from,to\na,b\nb,c\n",
		"spaced.csv": "from,to\nER Triage,=Exit\n=Exit,ER Triage\n",
		"twice.csv":  "a,a,b\n0.2,0.3,0.5\n",
		"abc.txt":    "a b c\n",
		"secret.txt": "c a b b\nc c a c a c c a b\n",
		"log.csv":    "id;step;ward\nNA;ER Triage;3\n@7;=Exit;3\nNA;=Exit;4\n",
	} {
		require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	}
}

const releaseHeader = "case:concept:name,concept:name,time:timestamp\n"

type privacyResult struct {
	status         int
	stdout, stderr string
}

func privacyRun(t *testing.T, stdin, line string, more ...string) privacyResult {
	t.Helper()
	args := append(strings.Fields(line), more...)
	if args[0] == "privatize" {
		args = append(args, "--device", testdevice.Name())
	}
	var stdout, stderr bytes.Buffer
	status := cli.Run(t.Context(), args, cli.Options{Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: &stderr})
	return privacyResult{status, stdout.String(), stderr.String()}
}

func (r privacyResult) decode(t *testing.T, into any) {
	t.Helper()
	require.Zero(t, r.status, r.stderr)
	require.NoError(t, json.Unmarshal([]byte(r.stdout), into))
}

func TestPrivatizeGivesOneResultHoweverItIsFed(t *testing.T) {
	privacyFolder(t)
	for _, mode := range []string{"offline", "online"} {
		flags := " --epsilon 0.5 --adjacency 1 --keep-ids --seed 4 --start a --mode " + mode
		want := privacyRun(t, "", "privatize secret.txt --chain edges.csv"+flags)
		require.Regexp(t, `^[bc]( [abc]){3}\n[bc]( [abc]){8}\n$`, want.stdout)
		require.NotRegexp(t, `a a|b [ac]`, want.stdout)
		require.Contains(t, want.stderr, "--seed voids the privacy guarantee")
		require.Contains(t, want.stderr, "seeded randomness. This publishes the number of sequences, their lengths")
		require.Equal(t, want, privacyRun(t, "", "privatize secret.txt --matrix matrix.csv"+flags))
		require.Equal(t, want, privacyRun(t, "", "privatize secret.txt --public-corpus public.txt"+flags))
		require.Equal(t, want.stdout, privacyRun(t, "\ufeff c\ta  b b \r\n\r\nc c a c a c c a b", "privatize --chain edges.csv"+flags).stdout)

		require.Empty(t, privacyRun(t, "", "privatize secret.txt --chain edges.csv -o out.txt"+flags).stdout)
		written, err := os.ReadFile("out.txt")
		require.NoError(t, err)
		require.Equal(t, want.stdout, string(written))
	}
}

func TestPrivatizeIsCryptographicByDefault(t *testing.T) {
	privacyFolder(t)
	var reports [2]struct {
		Randomness string
		Symbols    int
		Released   [][]string
	}
	for i := range reports {
		r := privacyRun(t, strings.Repeat("a ", 100), "privatize --alphabet abc.txt --epsilon 0.1 --mode offline --json")
		r.decode(t, &reports[i])
		require.Equal(t, "cryptographic", reports[i].Randomness)
		require.Len(t, reports[i].Released[0], reports[i].Symbols)
		require.NotContains(t, r.stderr, "warning")
	}
	require.NotEqual(t, reports[0].Released, reports[1].Released)
}

func TestPrivatizeAnEventLog(t *testing.T) {
	privacyFolder(t)
	content, err := os.ReadFile("log.csv")
	require.NoError(t, err)
	for _, input := range []string{"log.csv --mode offline", "log.csv --mode online", "- --mode online"} {
		r := privacyRun(t, string(content), "privatize --case id --activity step --epsilon 200 --adjacency 1 --keep-ids --chain spaced.csv "+input)
		require.Equal(t, releaseHeader+"NA,ER Triage,2000-01-01T00:00:00Z\n'@7,'=Exit,2000-01-01T00:00:01Z\nNA,'=Exit,2000-01-01T00:00:02Z\n", r.stdout, r.stderr)
		require.Contains(t, r.stderr, "their order and any case ids")
	}
}

func TestPrivatizeKeepsARedirectedInput(t *testing.T) {
	privacyFolder(t)
	secret, err := os.Open("secret.txt")
	require.NoError(t, err)
	defer func() { require.NoError(t, secret.Close()) }()
	var stderr bytes.Buffer
	args := strings.Fields("privatize --mode online --epsilon 1 --alphabet abc.txt -o secret.txt")
	require.Equal(t, 2, cli.Run(t.Context(), args, cli.Options{Stdin: secret, Stdout: io.Discard, Stderr: &stderr}))
	require.Contains(t, stderr.String(), "would overwrite the input")
}

func TestAnInterruptionEndsTheWaitAndReleasesNothing(t *testing.T) {
	privacyFolder(t)
	for line, typed := range map[string]string{
		"privatize --mode offline --epsilon 1 --alphabet abc.txt -o out.txt": "a b\n",
		"dp dirichlet --kappa 50 --eta 0.1 --h 0.02 --delta 1e-6 -o out.txt": "0.5,0.5\n",
		"dp accuracy --mode online --alphabet abc.txt":                       "a b\n",
		"sketch replay --sketch hll":                                         "1\n",
	} {
		ctx, interrupt := context.WithCancel(t.Context())
		stdin, keyboard := io.Pipe()
		go func() {
			_, _ = io.WriteString(keyboard, typed)
			interrupt()
		}()
		var output bytes.Buffer
		require.Equal(t, 1, cli.Run(ctx, strings.Fields(line), cli.Options{Stdin: stdin, Stdout: &output, Stderr: &output}), line)
		require.Equal(t, "gauntlet: interrupted\n", output.String())
		require.NoFileExists(t, "out.txt")
		require.NoError(t, keyboard.Close())
	}
}

func TestPrivatizeAnswersBeforeTheNextSymbol(t *testing.T) {
	privacyFolder(t)
	for flags, dialog := range map[string][]string{
		"":           {"c ", "c", "a\t", " a", "b\r", " b\n", "\nb\n", "b\n"},
		"--keep-ids": {"case,activity\n1,c\n", releaseHeader + "1,c,2000-01-01T00:00:00Z\n", "2,b\r\n", "2,b,2000-01-01T00:00:01Z\n"},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		stdin, typed := io.Pipe()
		answers, stdout := io.Pipe()
		status := make(chan int, 1)
		go func() {
			args := strings.Fields("privatize --chain edges.csv --epsilon 200 --adjacency 1 --mode online " + flags)
			status <- cli.Run(ctx, args, cli.Options{Stdin: stdin, Stdout: stdout, Stderr: io.Discard})
			_, _ = stdout.Close(), stdin.Close()
		}()
		for ; len(dialog) > 0; dialog = dialog[2:] {
			_, err := io.WriteString(typed, dialog[0])
			require.NoError(t, err)
			answer := make([]byte, len(dialog[1]))
			_, err = io.ReadFull(answers, answer)
			require.NoError(t, err)
			require.Equal(t, dialog[1], string(answer))
		}
		cancel()
		require.Equal(t, 1, <-status, "an interruption ends the wait for input")
	}
}

func TestPrivacyCommandsRefuse(t *testing.T) {
	privacyFolder(t)
	const run, dirichlet = "privatize --mode offline --epsilon 1 ", "dp dirichlet matrix.csv --kappa 9 --h 0.1 --delta 0.01 "
	for line, want := range map[string]string{
		"privatize --epsilon 1 --alphabet abc.txt --adjacency 2":                        "--adjacency needs --mode offline or online",
		"privatize --epsilon 1 --alphabet abc.txt --keep-ids":                           "--keep-ids does not apply",
		"privatize --epsilon 1 --alphabet abc.txt --mode synth":                         `did you mean "synthetic"`,
		"privatize --epsilon 1e-9 --alphabet abc.txt":                                   "at least 0.001",
		"privatize --epsilon 1 --alphabet abc.txt -o a.xes":                             "released as CSV",
		"privatize --epsilon 1 --alphabet abc.txt -o a --save-chain ./a":                "two outputs",
		"privatize --epsilon 1 --alphabet abc.txt --save-chain abc.txt":                 "would overwrite the input",
		"privatize --epsilon 1 --alphabet abc.txt --date-order ymd":                     "unknown date order",
		"dp accuracy --alphabet abc.txt --distances":                                    "add --mode offline or online",
		"dp accuracy --alphabet abc.txt --risk 1e-5":                                    "at least 0.001",
		"dp accuracy --alphabet abc.txt --mode online --by-start":                       "needs a chain",
		"dp audit --alphabet abc.txt --mode synthetic --epsilon 1 --length 1":           "cannot be listed",
		run + "--alphabet abc.txt --save-chain c.csv":                                   "learns no chain",
		run + "log.csv --alphabet abc.txt --case id --activity step --time word":        `did you mean "ward"`,
		run + "secret.txt --chain edges.csv --epsilon 0":                                "epsilon is 0",
		run + "secret.txt --chain edges.csv --epsilon -1":                               "epsilon is -1",
		run + "secret.txt --chain edges.csv --epsilon NaN":                              "epsilon is NaN",
		run + "secret.txt --chain edges.csv --adjacency 0":                              "adjacency is 0",
		run + "secret.txt --chain edges.csv --start A":                                  `--start: unknown symbol "A"`,
		run + "secret.txt --chain edges.csv -o secret.txt":                              "would overwrite the input",
		run + "secret.txt --chain edges.csv --alphabet abc.txt":                         "alphabet chain",
		run + "secret.txt --chain ends.csv":                                             "no feasible output",
		run + "secret.txt --chain ends.csv --mode online":                               "--avoid-dead-ends",
		run + "secret.txt --chain ends.csv --avoid-dead-ends":                           "every path",
		run + "secret.txt --chain spaced.csv":                                           "holds a space",
		run + "secret.txt --alphabet abc.txt --start a":                                 "--start needs a chain",
		run + "secret.txt --alphabet .":                                                 "read .",
		run + "missing.txt --alphabet abc.txt":                                          "missing.txt",
		run + "log.csv --alphabet abc.txt":                                              "--case and --activity",
		run + "log.csv --public-corpus log.csv":                                         "--case and --activity",
		run + "log.csv --alphabet abc.txt --case id --activity ID":                      "two different columns",
		"dp accuracy --mode online --alphabet abc.txt --risk 1":                         "risk is 1",
		"dp accuracy --mode online --alphabet abc.txt --plot a.doc":                     "must end in .png",
		"dp audit --mode online --alphabet abc.txt --epsilon 1 --length 30":             "past the limit",
		dirichlet + "--eta 0.25":                                                        "row 3: entry 1 is protected but below eta",
		dirichlet + "--eta 0.1 --protect a,d":                                           `unknown column "d"`,
		run + "secret.txt --chain edges.csv --start=":                                   "--start is empty",
		run + "secret.txt --chain edges.csv -o missing/out.txt":                         "no folder",
		run + "secret.txt --chain missing.csv":                                          "open missing.csv",
		run + "secret.txt --matrix missing.csv":                                         "open missing.csv",
		"dp accuracy --mode online --alphabet abc.txt --plot missing/a.png":             "no folder",
		"dp dirichlet matrix.csv --kappa 9 --h 0.1 --eta 0.1 --gamma 0.3":               "guarantees nothing",
		"dp dirichlet twice.csv --kappa 9 --h 0.1 --eta 0.1 --delta 0.01 --protect a,b": `two columns are called "a"`,
		"dp nonsense": "unknown command",
	} {
		r := privacyRun(t, "a b\n\nc z\n", line)
		require.Equal(t, privacyResult{2, "", r.stderr}, r, line)
		require.Contains(t, r.stderr, want)
	}
}

func TestDPAccuracy(t *testing.T) {
	privacyFolder(t)
	const line = "dp accuracy --chain edges.csv --start a --mode offline --adjacency 1 --epsilon 5,1.3862943611198906 --distances"
	var report struct {
		Secret bool `json:"not_for_release"`
		Counts []string
		Rows   []struct {
			Mean, Variance float64
			Bound          float64 `json:"published_bound"`
			Distances      []float64
		}
	}
	privacyRun(t, "c a b b", line+" --json").decode(t, &report)
	require.True(t, report.Secret)
	require.Equal(t, []string{"1", "3", "5", "3", "0"}, report.Counts)
	r := report.Rows[0]
	require.InDeltaSlice(t, []float64{41.0 / 33, 926.0 / 1089, 250.0 / 11, 8.0 / 33}, []float64{r.Mean, r.Variance, r.Bound, r.Distances[0]}, 1e-12)

	require.Regexp(t, `(?s)^NOT FOR RELEASE.* 1\.24 +31\.1% +0\.92 `, privacyRun(t, "c a b b", line+" --plot error.svg").stdout)
	plot, err := os.ReadFile("error.svg")
	require.NoError(t, err)
	require.Contains(t, string(plot), "NOT FOR RELEASE")

	require.NotContains(t, privacyRun(t, "c a b b", line).stdout, "bound")

	overflow := privacyRun(t, strings.Repeat("b ", 5000), "dp accuracy --chain edges.csv --mode offline --adjacency 1 --epsilon 0.1 --json")
	require.Contains(t, overflow.stdout, `"published_bound": null`)
	certain := privacyRun(t, "b", "dp accuracy --chain edges.csv --mode online --epsilon 2000 --risk 1e-320 --json")
	require.Contains(t, certain.stdout, `"high": 0,`, certain.stderr)
}

func TestDPAccuracyByStartAndDistance(t *testing.T) {
	privacyFolder(t)
	const line = "dp accuracy --chain edges.csv --mode offline --epsilon 1,9 --json "
	var all struct {
		Starts []struct {
			Start string
			Means []float64
		}
	}
	privacyRun(t, "c a b b", line+"--plot-starts starts.svg --plot-distances law.svg").decode(t, &all)
	require.Len(t, all.Starts, 3)
	require.Equal(t, "b", all.Starts[2].Start, "nothing but b follows it")
	for _, s := range all.Starts {
		var one struct{ Rows []struct{ Mean float64 } }
		privacyRun(t, "c a b b", line+"--start "+s.Start).decode(t, &one)
		require.Equal(t, []float64{one.Rows[0].Mean, one.Rows[1].Mean}, s.Means)
	}
	require.Regexp(t, `(?s)NOT FOR RELEASE.*after &#34;b&#34;`, readOutput(t, "starts.svg"))
	require.Regexp(t, `(?s)NOT FOR RELEASE.*Probability.*ε = 9`, readOutput(t, "law.svg"))
}

func TestDPAudit(t *testing.T) {
	privacyFolder(t)
	var report struct{ Loss float64 }
	privacyRun(t, "", "dp audit --chain edges.csv --start a --mode offline --adjacency 1 --epsilon 1.3862943611198906 --length 4 --json").decode(t, &report)
	require.InDelta(t, math.Log(23.0/6), report.Loss, 1e-12)
	attained := privacyRun(t, "", "dp audit --alphabet abc.txt --mode online --epsilon 0.3 --adjacency 3 --length 4")
	require.Zero(t, attained.status)
	require.Contains(t, attained.stdout, "Worst-case loss: 0.3, which is 100.0%")
}

func TestDPDirichlet(t *testing.T) {
	const input, line = "x;y;z\n0,2;0,5;0,3\n", "dp dirichlet --kappa 24 --eta 0.15 --eta-bar 0.15 --h 0.1 --gamma 0.002 --protect x,y"
	var report struct {
		Epsilon, Delta float64
		Released       [][3]float64
	}
	privacyRun(t, input, line+" --json").decode(t, &report)
	require.InDelta(t, 9.191031, report.Epsilon, 1e-6)
	require.InDelta(t, 1.8e-6, report.Delta, 1e-7)
	p := report.Released[0]
	require.InDelta(t, 1, p[0]+p[1]+p[2], 1e-12)
	require.NotEqual(t, [3]float64{0.2, 0.5, 0.3}, p)
	require.Regexp(t, `^x,y,z\n0\.\d+,0\.\d+,0\.\d+\n$`, privacyRun(t, input, line+" --seed 1").stdout)
}

// The means are those of the table in docs/sequences.md.
func TestTheSentenceExperiment(t *testing.T) {
	const sentence = "this is the dog that ate the cat that lay in the house that jack built"
	for mode, want := range map[string][]float64{"offline": {9.87, 8.94, 1.61, 0.18}, "online": {11.04, 10.44, 1.62, 0.01}} {
		var report struct{ Rows []struct{ Mean float64 } }
		privacyRun(t, sentence, "dp accuracy --adjacency 1 --start built --epsilon 0.1,1,5,10 --json --mode "+mode,
			"--public-corpus", "../dp/symbolic/testdata/jack.txt").decode(t, &report)
		for i, mean := range want {
			require.InDelta(t, mean, report.Rows[i].Mean, 0.005)
		}
	}
}
