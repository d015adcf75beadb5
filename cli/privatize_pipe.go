package cli

import (
	"cmp"
	"time"

	"github.com/gauntlet/gauntlet/cli/internal/symbolfile"
	"github.com/gauntlet/gauntlet/dp/symbolic"
	"github.com/gauntlet/gauntlet/internal/fault"
)

// isLive reports whether the input is a stream whose answers are awaited. A file
// is read whole first, so that an error in it leaves no partial release.
func (p *privatizer) isLive(path string) bool {
	if symbolic.Mode(p.words.mode) != symbolic.Online || p.json || p.release.output != "" {
		return false
	}
	info := p.statInput(path)
	if info == nil {
		return path == ""
	}
	return !info.Mode().IsRegular()
}

// openCase is a sequence that is being answered.
type openCase struct {
	stream *symbolic.Stream
	length int
	// latest is the time of its last event that had one.
	latest *time.Time
}

// answer releases each symbol as it arrives.
func (p *privatizer) answer(in *symbolfile.Input) error {
	m, err := p.words.mechanism(p.words.space, p.epsilon, p.release.source())
	if err != nil {
		return err
	}
	p.describeReplacement(true)
	p.notef("For a whole sequence, ε grows by %.10g with each symbol.", p.epsilon/float64(p.words.adjacency))
	out, cases, longest := symbolfile.NewWriter(p.Stdout, in.IsLog), map[string]*openCase{}, 0
	in.BeforeWaiting(out.Flush)
	err = in.Each(func(e symbolfile.Event) (err error) {
		if e.End {
			delete(cases, e.Case)
			out.Write(e)
			return nil
		}
		c := cases[e.Case]
		if c == nil {
			c = &openCase{}
			if c.stream, err = m.Stream(); err != nil {
				return err
			}
			cases[e.Case] = c
		}
		if e.Timed {
			if c.latest != nil && e.Time.Before(*c.latest) {
				return fault.Inputf("line %d goes back in time, and a stream cannot be sorted: name a file or use -o", e.Line)
			}
			c.latest = &e.Time
		}
		c.length++
		longest = max(longest, c.length)
		e.Symbol, err = c.stream.Next(e.Symbol)
		out.Write(e)
		return err
	})
	if err = cmp.Or(err, out.Flush()); err == nil {
		p.describeLongest(m, longest)
	}
	return err
}
