package batch

import (
	"slices"

	"github.com/gauntlet/gauntlet/data"
	"github.com/gauntlet/gauntlet/experiment"
	"github.com/gauntlet/gauntlet/fl"
	"github.com/gauntlet/gauntlet/nn"
)

// privacy returns a run's privacy with the defaults that depend on its data and its
// model, and its [identity.Methods].
func (n namer) privacy(c experiment.Config, dataSum string) (p fl.Privacy, methods []string) {
	p = c.Defense.Privacy
	accounted := p.Accounted()
	public := (accounted || p.Sigma > 0) && (c.Data.Public || n.public[dataSum])
	p = p.For(&data.Set{Public: public})
	if p.Bound > 0 && p.Statistics == "" && n.mayKeepStatistics(c.Model) {
		p.Statistics = "clipped"
	}
	if p.Epsilon > 0 {
		methods = append(methods, "noise from the privacy loss distribution")
	}
	if accounted && !public && c.Data.Kind == "natural" {
		methods = append(methods, "isolated clients")
	}
	if !accounted && c.Defense.Secure.Enabled && c.Clients.Sampling == "poisson" {
		methods = append(methods, "no sum of one client")
	}
	return p, methods
}

// mayKeepStatistics reports whether a model has BatchNorm or is the program's own.
func (n namer) mayKeepStatistics(m experiment.Model) bool {
	for _, a := range nn.Architectures() {
		if a.Name == m.Name {
			m.Layers = a.Layers
		}
	}
	return hasBatchNorm(m.Layers) || slices.ContainsFunc(n.models, func(own experiment.ModelSpec) bool { return own.Name == m.Name })
}

func hasBatchNorm(layers []nn.Layer) bool {
	return slices.ContainsFunc(layers, func(l nn.Layer) bool {
		return l.Type == "batch-norm" || hasBatchNorm(l.Layers) || hasBatchNorm(l.Shortcut)
	})
}
