package fl

import (
	"io"

	"github.com/gauntlet/gauntlet/data"
	"github.com/gauntlet/gauntlet/fl/internal/checkpoint"
	"github.com/gauntlet/gauntlet/fl/internal/poison"
	"github.com/gauntlet/gauntlet/internal/backend"
	"github.com/gauntlet/gauntlet/internal/engine"
	"github.com/gauntlet/gauntlet/internal/fault"
	"github.com/gauntlet/gauntlet/internal/setting"
	"github.com/gauntlet/gauntlet/robust"
	"github.com/gauntlet/gauntlet/robust/attack"
)

// plan is a training that has been checked and holds no device memory yet.
type plan struct {
	settings Settings
	registry Registry
	data     *data.Set
	model    *engine.Model
	log      io.Writer
	holdings holdings
	augment  engine.Augment
	// initial is nil if the weights are drawn from the seed.
	initial []float32
	rule    robust.Rule
	// attack is nil if there is none.
	attack attack.Attack
	// trigger is nil without a backdoor.
	trigger *poison.Trigger
	// isolated says that no client's data reaches another's update.
	isolated bool
}

// newPlan takes the state of a training that is resumed, or nil. Such a one goes on
// as it began.
func newPlan(b backend.Backend, o Options, begun *state) (p plan, err error) {
	o.Registry = o.Registry.withDefaults()
	if o.Settings, err = o.Resolve(o.Registry, o.Log); err != nil {
		return p, err
	}
	if o.Data == nil || (*engine.Sealed)(o.Model).Open() == nil {
		return p, fault.Inputf("a training needs data and a model")
	}
	o.Defense.Privacy = o.Defense.Privacy.For(o.Data)
	p = plan{settings: o.Settings, registry: o.Registry, data: o.Data, model: (*engine.Sealed)(o.Model).Open(), log: o.Log}
	if err := checkData(o.Data, p.model); err != nil {
		return p, err
	}
	if err := p.fitData(begun); err != nil {
		return p, err
	}
	if err := p.buildSides(); err != nil {
		return p, err
	}
	if err := p.checkCrafting(); err != nil {
		return p, err
	}
	if begun == nil || begun.Isolated {
		if err := p.checkGuarantee(); err != nil {
			return p, err
		}
	}
	if p.settings.Defense.Secure.Enabled && !p.isolated {
		if err := checkSecureSize(p.settings.Clients.PerRound, p.most()); err != nil {
			return p, err
		}
	}
	if info := b.Info(); p.bytes(info) > float64(info.Available) {
		return p, fault.Inputf("%w; use fewer clients a round or a smaller model", backend.OutOfMemory(info, p.bytes(info)))
	}
	if o.Weights != nil {
		if p.initial, err = checkpoint.ReadModel(o.Weights, p.model.All()); err != nil {
			return p, setting.Wrap("model.weights", err)
		}
	}
	p.announce(notices{o.Log})
	return p, nil
}

// fitData deals the samples, and checks the settings that depend on them.
func (p *plan) fitData(begun *state) (err error) {
	notes := notices{p.log}
	if p.augment, err = p.settings.Augment.on(p.data); err != nil {
		return err
	}
	if err := p.fitBackdoor(notes); err != nil {
		return err
	}
	if p.isolated = p.secret() && p.entanglement() == "" && (begun == nil || begun.Isolated); p.isolated {
		p.holdings, err = isolate(p.data, p.settings.Clients, notes)
	} else if p.holdings, err = divide(p.data, p.settings, notes); err == nil {
		p.settings = p.settings.among(len(p.holdings.clients), notes)
	}
	if err != nil {
		return err
	}
	if p.settings.Attack.Clients == 0 {
		p.settings.Attack.Perturbation = ""
	}
	if steps := p.settings.Clients.steps(p.holdings.largest()); steps > engine.MaxSteps {
		return setting.Errorf("clients.local.epochs", "a client would take %d steps in a round, and the limit is %d", steps, engine.MaxSteps)
	}
	return nil
}

func (p plan) announce(notes notices) {
	if p.model.Notice != "" {
		notes.printf("%s", p.model.Notice)
	}
	p.warnOfLoneRounds(notes)
	if p.model.NewHost != nil && p.settings.precision() != backend.Float32 {
		notes.printf("ignoring precision, since this model does not run on Gauntlet's layers")
	}
	if s := p.settings; s.averages() {
		notes.printf("the server's step is %.4g × the aggregate: server.lr %.4g × %d of %d clients",
			s.rate(), s.Server.Rate, s.Clients.PerRound, s.Clients.Count)
	} else if s.Clients.Local.active() {
		notes.printf("the server steps with adam at the rate %.4g; FedAvg's step needs server.optimizer sgd", s.Server.Rate)
	}
}

// buildSides makes a rule and an attack with nothing in their memory.
func (p *plan) buildSides() (err error) {
	if p.rule, err = p.settings.Defense.build(p.registry); err == nil {
		p.attack, err = p.settings.Attack.build(p.registry)
	}
	return err
}

func checkData(set *data.Set, m *engine.Model) error {
	features := set.Features()
	if set.Steps > 0 && m.Steps == 0 {
		return fault.Inputf("%s holds sequences, and the model classifies single samples", set.Name)
	}
	if set.Steps != m.Steps || set.Train.Steps != m.Steps || set.Test.Steps != m.Steps {
		return fault.Inputf("the model reads sequences of %d tokens, which %s does not hold", m.Steps, set.Name)
	}
	if m.Inputs != features || m.Classes != set.Classes {
		return fault.Inputf("the model takes %d values and scores %d classes, but the data has %d values in a sample and %d classes",
			m.Inputs, m.Classes, features, set.Classes)
	}
	for _, part := range []data.Samples{set.Train, set.Test} {
		if part.Len() == 0 || len(part.Bytes)+len(part.Floats) != part.Len()*features || len(set.Scale) != features || len(set.Shift) != features {
			return fault.Inputf("the data needs training and test samples, each with one label and %d values, and a scale and shift for each value", features)
		}
		for i, label := range part.Labels {
			if label < 0 && (label != data.Padding || set.Steps == 0) || int(label) >= set.Classes {
				return fault.Inputf("sample %d has the label %d, but there are %d classes", i/max(1, set.Steps), label, set.Classes)
			}
		}
	}
	return nil
}
