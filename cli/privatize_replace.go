package cli

import (
	"context"

	"github.com/gauntlet/gauntlet/cli/internal/symbolfile"
	"github.com/gauntlet/gauntlet/dp/symbolic"
	"github.com/gauntlet/gauntlet/tensor"
)

// replace releases a sequence of the same length for each secret one.
func (p *privatizer) replace(ctx context.Context, words []symbolic.Word, layout *symbolfile.Layout) error {
	m, err := p.words.mechanism(p.words.space, p.epsilon, p.release.source())
	if err != nil {
		return err
	}
	longest := symbolic.Word{}
	for _, w := range words {
		if len(w) > len(longest) {
			longest = w
		}
	}
	if err := m.Check(longest); err != nil {
		return err
	}
	if !p.keepIDs {
		m.Shuffle(words)
		layout = layout.Fresh(words)
	}
	err = p.withDevice(func(device *tensor.Device) (err error) {
		words, err = m.Privatize(ctx, device, words)
		return err
	})
	if err != nil {
		return err
	}
	p.describeReplacement(p.keepIDs)
	p.describeLongest(m, len(longest))
	return p.publish(words, layout, m.WordEpsilon(len(longest)))
}

func (p *privatizer) describeReplacement(inOrder bool) {
	published := "the number of sequences and their lengths"
	if inOrder {
		published = "the number of sequences, their lengths, their order and any case ids"
	}
	p.notef("Mode %s, ε = %g for %s, %s randomness. This publishes %s.",
		p.words.mode, p.epsilon, p.words.covers(), p.release.randomness(), published)
}

// describeLongest says what --adjacency leaves of ε for a whole sequence.
func (p *privatizer) describeLongest(m *symbolic.Mechanism, length int) {
	if p.words.adjacency > 0 {
		p.notef("For a whole sequence, ε = %.10g: the longest has %d symbols.", m.WordEpsilon(length), length)
	}
}
