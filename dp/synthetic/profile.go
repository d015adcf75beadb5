package synthetic

import (
	"math"

	"github.com/gauntlet/gauntlet/dp/symbolic"
)

// Profile is a log's directly-follows counts, with its starts and ends. That of a
// secret log is as secret as the log.
type Profile struct {
	counts map[[2]int32]int
	total  int
}

// NewProfile counts the steps of the words. Like [Learn], it passes over
// [symbolic.Unknown].
func NewProfile(words []symbolic.Word) Profile {
	p := Profile{counts: map[[2]int32]int{}}
	for _, w := range words {
		last := Rim
		for _, symbol := range w {
			if symbol != symbolic.Unknown {
				p.counts[[2]int32{last, symbol}]++
				p.total, last = p.total+1, symbol
			}
		}
		if last != Rim {
			p.counts[[2]int32{last, Rim}]++
			p.total++
		}
	}
	return p
}

// Distance is the total variation between the shares of the two logs' steps: 0
// if they are the same, and 1 if they have none in common.
func (p Profile) Distance(q Profile) float64 {
	if p.total == 0 || q.total == 0 {
		return math.Min(1, float64(p.total+q.total))
	}
	common := 0 // In integers, so that the map's order cannot change the sum.
	for step, count := range p.counts {
		common += min(count*q.total, q.counts[step]*p.total)
	}
	return 1 - float64(common)/float64(p.total*q.total)
}
