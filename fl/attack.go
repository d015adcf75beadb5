package fl

import (
	"cmp"
	"slices"

	"github.com/gauntlet/gauntlet/internal/backdoors"
	"github.com/gauntlet/gauntlet/internal/setting"
	"github.com/gauntlet/gauntlet/robust"
	"github.com/gauntlet/gauntlet/robust/attack"
)

const (
	noAttack         = "none"
	autoPerturbation = "auto"
	defaultEmulation = 30
)

// Attack says who attacks, and how.
type Attack struct {
	// Name is that of an attack, or "none".
	Name string `yaml:"name"`
	// Clients is how many of all clients attack. They have the highest numbers.
	Clients int `yaml:"clients"`
	// Perturbation is "unit", "std", "sign" (the default) or "auto", which tries
	// each on the attackers' own data before training starts.
	Perturbation string `yaml:"perturbation,omitempty"`
	// EmulationRounds is the length of each try. The default is 30.
	EmulationRounds int `yaml:"emulation_rounds,omitempty"`
	// Knowledge is an [attack.Knowledge]. The default is all that the attack can
	// use.
	Knowledge string `yaml:"knowledge,omitempty"`
	// Params holds the attack's parameters as numbers, booleans or text.
	Params map[string]any `yaml:"params"`
}

// active returns how many clients really attack.
func (a Attack) active() int {
	if a.Name == noAttack {
		return 0
	}
	return a.Clients
}

func (a Attack) check(r Registry) error {
	perturbations := []string{string(attack.Unit), string(attack.Std), string(attack.Sign), autoPerturbation}
	_, knowledgeErr := attack.Knowledge(a.Knowledge).For(nil)
	return cmp.Or(
		setting.OneOf("attack.name", "attack", a.Name, slices.Concat([]string{noAttack}, r.Attacks.Names(), backdoors.Attackers().Names())),
		setting.Between("attack.clients", a.Clients, 0, maxCount),
		setting.OneOf("attack.perturbation", "perturbation", a.Perturbation, perturbations),
		setting.Between("attack.emulation_rounds", a.EmulationRounds, 0, maxCount),
		setting.Wrap("attack.knowledge", knowledgeErr),
	)
}

func (a Attack) resolve(r Registry, c Clients, notes notices) (_ Attack, err error) {
	a.Name, a.Perturbation = cmp.Or(a.Name, noAttack), cmp.Or(a.Perturbation, string(attack.Sign))
	if err := a.check(r); err != nil {
		return a, err
	}
	if a.Name == noAttack {
		if len(a.Params) > 0 {
			notes.printf("ignoring attack.params, because attack.name is none")
		}
		return Attack{Name: noAttack, Clients: a.Clients}, nil
	}
	if a.Clients >= c.Count {
		return a, setting.Errorf("attack.clients", "%d attackers leave none of the %d clients honest", a.Clients, c.Count)
	}
	if a.Clients == 0 {
		notes.printf("attack.clients is 0, so nobody attacks")
	}
	if a.plants(r) {
		optional(notes, "attack.knowledge", a.Knowledge, "", false, "to attacks without a backdoor")
		params, err := resolveParams(backdoors.Attackers(), "attack.name", a.Name, a.Params)
		return Attack{Name: a.Name, Clients: a.Clients, Params: params}, err
	}
	if a.Params, err = resolveParams(r.Attacks, "attack.name", a.Name, a.Params); err != nil {
		return a, err
	}
	built, err := a.build(r)
	if err != nil {
		return a, err
	}
	knowledge, err := attack.Knowledge(a.Knowledge).For(built)
	a.Knowledge = string(knowledge)
	if !attack.UsesPerturbation(built) || a.Clients == 0 {
		a.Perturbation = ""
	}
	a.EmulationRounds = optional(notes, "attack.emulation_rounds", a.EmulationRounds, defaultEmulation,
		a.Perturbation == autoPerturbation, "when the perturbation is auto")
	return a, setting.Wrap("attack.knowledge", err)
}

// build returns nil for no attack, and for one that plants a backdoor.
func (a Attack) build(r Registry) (attack.Attack, error) {
	if a.Name == noAttack || a.plants(r) {
		return nil, nil
	}
	return r.Attacks.Build(a.Name, a.Params)
}

// globalModel returns the parameters as they are when the vector is first read.
func (t *Training) globalModel() *robust.Vector {
	return (*robust.Vector)(t.space.FromDevice(t.global.params))
}

func (p plan) layers() []attack.Layer {
	layers := make([]attack.Layer, len(p.model.Tensors))
	for i, part := range p.model.Tensors {
		layers[i] = attack.Layer{Name: part.Name, Shape: slices.Clone(part.Shape), Lo: part.Offset, Hi: part.Offset + part.Len()}
	}
	return layers
}
