package cli

import (
	"fmt"
	"strings"

	"github.com/gauntlet/gauntlet/experiment"
)

// defenseText is the lines of a run's summary about its detector, its privacy and
// its secure aggregation.
func defenseText(s experiment.Summary) (text string) {
	share := func(flagged, judged int) string {
		if judged == 0 {
			return "none judged"
		}
		return fmt.Sprintf("%d of %d (%.1f%%)", flagged, judged, 100*float64(flagged)/float64(judged))
	}
	if a := s.Detection; a != nil {
		text += "true alarms     " + share(a.TrueAlarms, a.Attackers) + "\n"
		text += "false alarms    " + share(a.FalseAlarms, a.Honest) + "\n"
	}
	if p := s.Privacy; p != nil {
		text += fmt.Sprintf("privacy         ε = %.4g, δ = %.3g, with the noise multiplier %.4g", p.Epsilon, p.Delta, p.NoiseMultiplier)
		if p.Simulated {
			text += " (simulated: the noise is seeded)"
		}
		text += "\nε covers        " + coverText(s) + "\n"
	}
	if s.Secure != nil {
		text += fmt.Sprintf("secure sums     dropouts: %d, values out of range: %d\n", s.Secure.Dropouts, s.Secure.Overflows)
	}
	return text
}

func coverText(s experiment.Summary) string {
	switch {
	case len(s.EpsilonCovers) > 0:
		return strings.Join(s.EpsilonCovers, ", ") + " alone; the other files and this output can reveal a client"
	case s.Privacy.Simulated:
		return "no file; with defense.privacy.random system it would cover model.safetensors"
	}
	return "no file, since the run began without the checks that an ε needs; train it again"
}
