package batch

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"github.com/gauntlet/gauntlet/internal/progress"
)

// notices merges what the runs have to say, and their progress.
type notices struct {
	sync.Mutex
	w    io.Writer
	said map[string]bool
	// bar is nil unless runs are under way.
	bar *progress.Bar
	// The bar counts rounds, and its text counts runs.
	rounds, ended, runs int
}

func newNotices(w io.Writer) *notices { return &notices{w: w, said: map[string]bool{}} }

// say leaves out a line that has been said before, and reports whether it was new.
func (n *notices) say(line string) bool {
	n.Lock()
	defer n.Unlock()
	switch {
	case n.said[line]:
		return false
	case n.bar != nil:
		n.bar.Println(line)
	default:
		_, _ = fmt.Fprintln(n.w, line)
	}
	n.said[line] = true
	return true
}

// startBar and stopBar are called while no run is under way.
// Runs is 0 if their number is not known.
func (n *notices) startBar(label string, runs, rounds int) {
	n.bar, n.rounds, n.ended, n.runs = progress.New(n.w, label, int64(rounds)), 0, 0, runs
}

func (n *notices) stopBar() {
	n.bar.Close()
	n.bar = nil
}

func (n *notices) advance(runs, rounds int) {
	n.Lock()
	defer n.Unlock()
	if n.bar != nil {
		n.ended, n.rounds = n.ended+runs, n.rounds+rounds
		status := fmt.Sprintf("%d runs", n.ended)
		if n.runs > 0 {
			status = fmt.Sprintf("%d of %d runs", n.ended, n.runs)
		}
		n.bar.Set(int64(n.rounds), status)
	}
}

// runLog is one run's log.
type runLog struct {
	notices *notices
	// left counts the rounds that the bar still expects of it.
	left    int
	partial []byte
}

func (l *runLog) Write(p []byte) (int, error) {
	l.partial = append(l.partial, p...)
	for {
		line, rest, whole := bytes.Cut(l.partial, []byte("\n"))
		if !whole {
			return len(p), nil
		}
		l.notices.say(string(line))
		l.partial = rest
	}
}

// Observe implements [progress.Observer].
func (l *runLog) Observe(label string, done, total int64) {
	if label == "training" {
		l.notices.advance(0, l.left-int(total-done))
		l.left = int(total - done)
	}
}
