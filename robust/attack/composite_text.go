package attack

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
)

// String says what the attack does, as a sentence.
func (c *composite) String() string {
	return c.describe(fmt.Sprintf("%g times the honest spread", c.size))
}

func (c probingComposite) String() string { return c.describe("as far as probes of the rule allow") }

func (c *composite) describe(distance string) string {
	var clauses []string
	add := func(applies bool, format string, args ...any) {
		if applies {
			clauses = append(clauses, fmt.Sprintf(format, args...))
		}
	}
	h, s, t, when := c.heading, c.support, c.team, c.timing
	origin := "the honest mean μ"
	if c.origin == 0 {
		origin = "zero"
	} else if c.origin != 1 {
		origin = fmt.Sprintf("%.3g times %s", c.origin, origin)
	}
	add(true, "The attackers start from %s and go %s along %s", origin, distance, h.mixture())
	add(h.memory > 0 || h.inertia > 0, "kept steady over the rounds")
	add(h.inertia > 0 && h.prior != 0, "grown from a constant (×%.3g)", h.prior)
	add(h.power < 1, "with its values evened out")
	add(h.power > 1, "favoring its largest values")
	add(h.tilt > 0, "favoring noisy columns")
	add(h.tilt < 0, "favoring quiet columns")
	add(s.layer > 0, "in tensor %d", s.layer)
	add(s.layer < 0, "in tensor %d from the end", -s.layer)
	add(s.share == 0, "in one %s column for each team", pickPhrases[s.pick])
	add(0 < s.share && s.share < 1, "in the %.3g%% %s columns", 100*s.share, pickPhrases[s.pick])
	add(t.teams > 1 && t.split > 0, "split among %d teams", t.teams)
	add(t.jitter != 0, "each with noise of its own")
	add(t.stagger > 0, "some going less far")
	add(t.decoys > 0, "with %s at %g times that distance", english.Plural(t.decoys, "decoy", ""), t.reach)
	add(when.start > 0, "after acting honestly for %.3g%% of the rounds", 100*when.start)
	add(when.stop < 1, "until %.3g%% of the rounds are over", 100*when.stop)
	add(when.burst < when.period, "in %d of every %d rounds", when.burst, when.period)
	return strings.Join(clauses, ", ") + "."
}

var pickPhrases = map[string]string{"top": "largest", "noisy": "noisiest", "quiet": "quietest", "fixed": "randomly chosen", "fresh": "newly drawn"}

func (h heading) mixture() string {
	var terms []string
	for _, p := range parts {
		switch weight := h.weights[p.name]; {
		case weight == 0:
		case weight > 0 && len(h.weights) == 1:
			return p.phrase
		default:
			terms = append(terms, fmt.Sprintf("%s (×%.3g)", p.phrase, weight))
		}
	}
	if len(terms) == 1 {
		return terms[0]
	}
	return "a mix of " + english.WordSeries(terms, "and")
}
