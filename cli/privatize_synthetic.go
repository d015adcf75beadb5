package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/gauntlet/gauntlet/cli/internal/symbolfile"
	"github.com/gauntlet/gauntlet/dp/symbolic"
	"github.com/gauntlet/gauntlet/dp/synthetic"
	"github.com/gauntlet/gauntlet/internal/atomicfile"
)

// muchNoise is the share of noise in a chain that is worth a notice.
const muchNoise = 0.25

// synthesize releases new cases. Of the secret layout it takes only the format.
func (p *privatizer) synthesize(ctx context.Context, secret []symbolic.Word, layout *symbolfile.Layout) error {
	chain, err := synthetic.Learn(ctx, p.words.space, secret, synthetic.Options{Epsilon: p.epsilon, Source: p.release.source()})
	if err != nil {
		return err
	}
	words, err := chain.Sample(ctx)
	if err != nil {
		return err
	}
	p.describeChain(chain, layout.Unit())
	return p.withChainFiles(chain, func() error { return p.publish(words, layout.Fresh(words), p.epsilon) })
}

func (p *privatizer) describeChain(chain *synthetic.Chain, unit string) {
	p.notef("Mode synthetic, ε = %g for the presence of a whole sequence, which is %s, with %s randomness. Drew %d new sequences.",
		p.epsilon, unit, p.release.randomness(), chain.Cases)
	if chain.Strays > 0 {
		p.notef("By a noisy count, %d sequences have a symbol or step that %s lacks. Those symbols and steps were passed over.",
			chain.Strays, p.words.spacePath())
	}
	if chain.Noise > muchNoise {
		p.notef("Much of this release is noise. It takes more sequences, fewer symbols, a public chain or a larger ε to be useful.")
	}
}

// withChainFiles writes the chain and its drawing, if the release succeeds too.
func (p *privatizer) withChainFiles(chain *synthetic.Chain, release func() error) error {
	var table, drawing bytes.Buffer
	symbols, steps := p.words.space.Symbols(), chain.Steps()
	var err error
	if p.saveChain != "" {
		err = packedIfNamed(p.saveChain, &table, func(w io.Writer) error { return symbolfile.WriteChain(w, symbols, steps) })
	}
	if err == nil && p.plot != "" {
		format := strings.ToLower(filepath.Ext(string(p.plot))[1:])
		err = symbolfile.DrawChain(&drawing, format, fmt.Sprintf("Private chain, epsilon = %g", p.epsilon), symbols, steps)
	}
	if err != nil {
		return err
	}
	var files []*atomicfile.File
	for path, content := range map[string]*bytes.Buffer{p.saveChain: &table, string(p.plot): &drawing} {
		if path == "" {
			continue
		}
		file, err := atomicfile.Create(path)
		if err != nil {
			return err
		}
		defer file.Discard()
		if _, err := content.WriteTo(file); err != nil {
			return err
		}
		files = append(files, file)
	}
	if err := release(); err != nil {
		return err
	}
	return atomicfile.Commit(files...)
}
