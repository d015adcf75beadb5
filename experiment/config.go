// Package experiment runs federated training from a configuration, and records
// it in a run folder. docs/configuration.md describes the keys and the files.
package experiment

import (
	"cmp"
	"fmt"

	"go.yaml.in/yaml/v4"

	"github.com/gauntlet/gauntlet/data"
	"github.com/gauntlet/gauntlet/experiment/internal/strict"
	"github.com/gauntlet/gauntlet/fl"
	"github.com/gauntlet/gauntlet/fl/backdoor"
	"github.com/gauntlet/gauntlet/internal/setting"
)

const (
	// formatVersion is that of the configuration and of the run's text files.
	formatVersion = 1
	maxRounds     = 1_000_000
	attackersKey  = "attack.clients"
)

// Config describes one run. Start from the one that [Load] returns.
type Config struct {
	Version   int    `yaml:"version"`
	Seed      uint64 `yaml:"seed"`
	Rounds    int    `yaml:"rounds"`
	EvalEvery int    `yaml:"eval_every"`
	// Precision is that of [fl.Settings]. Once resolved, it is empty for float32.
	Precision string     `yaml:"precision,omitempty"`
	Data      Data       `yaml:"data"`
	Model     Model      `yaml:"model"`
	Clients   fl.Clients `yaml:"clients"`
	Server    fl.Server  `yaml:"server"`
	Defense   fl.Defense `yaml:"defense"`
	Attack    fl.Attack  `yaml:"attack"`
	// Backdoor is measured under any attack, and planted by some.
	Backdoor backdoor.Settings `yaml:"backdoor,omitempty"`

	origins strict.Origins
	// presetAttackers is the preset's attack.clients, or 0 if a layer set that key.
	presetAttackers int
}

// Data names a data set and says how it is dealt to the clients.
type Data struct {
	Name string `yaml:"name"`
	// The run sets the options' Log and Private itself.
	data.Options `yaml:",inline"`
	fl.Partition `yaml:",inline"`
	fl.Augment   `yaml:",inline"`
}

// Source lists the layers of a configuration. Each overrides those before it.
type Source struct {
	// Preset defaults to the one that the file names, or else to ndss-mnist.
	Preset string
	// File is the path of a YAML file. It is optional.
	File string
	// Set holds assignments such as "defense.rule=krum".
	Set []string
}

// document is what a file may hold.
type document struct {
	Preset string `yaml:"preset"`
	Config `yaml:",inline"`
	// A sweep takes these out before it loads a cell.
	Grid    *yaml.Node `yaml:"grid"`
	Exclude *yaml.Node `yaml:"exclude"`
	When    *yaml.Node `yaml:"when"`
}

// Load reads a configuration. It refuses unknown keys and values of the wrong
// type. Names and ranges are checked when it is run.
func Load(s Source) (Config, error) { return load(s, nil) }

func init() { strict.Loader = load }

// load puts more layers between the file and the assignments.
func load(s Source, layers []strict.Layer) (Config, error) {
	if s.File != "" {
		file, err := strict.ReadFile(s.File)
		if err != nil {
			return Config{}, err
		}
		layers = append([]strict.Layer{file}, layers...)
	}
	overlay := func(d *document, origins strict.Origins) error {
		for _, layer := range layers {
			if err := origins.Apply(d, layer); err != nil {
				return checkVersion(layer, err)
			}
		}
		for _, assignment := range s.Set {
			if err := origins.Set(d, "--set", assignment); err != nil {
				return err
			}
		}
		return nil
	}

	// A first reading finds the preset, and the second goes on top of it.
	var d document
	origins := strict.Origins{}
	if err := overlay(&d, origins); err != nil {
		return Config{}, err
	}
	for _, key := range []string{"grid", "exclude", "when"} {
		if _, set := origins[key]; set {
			return Config{}, origins.Locate(setting.Errorf(key, "belongs at the top of a file for 'gauntlet sweep'"))
		}
	}
	if _, set := origins["preset"]; set && d.Preset == "" {
		return Config{}, origins.Locate(setting.Errorf("preset", "cannot be empty; leave it out for %s", defaultPreset))
	}
	if s.Preset != "" && d.Preset != "" && s.Preset != d.Preset {
		return Config{}, origins.Locate(setting.Errorf("preset", "is %.64q, but --preset says %.64q", d.Preset, s.Preset))
	}
	name := cmp.Or(s.Preset, d.Preset, defaultPreset)
	base, err := presetText(name)
	if err != nil {
		return Config{}, origins.Locate(err)
	}
	d = document{Config: Config{Version: formatVersion, origins: strict.Origins{}}}
	if err := d.origins.Decode(&d, "preset "+name, base); err != nil {
		return Config{}, err
	}
	// Lines of a preset mean nothing to someone who cannot open it.
	clear(d.origins)
	if err := overlay(&d, d.origins); err != nil {
		return Config{}, err
	}
	// A list of layers takes the place of the preset's model.
	if _, named := d.origins["model.name"]; !named && len(d.Model.Layers) > 0 {
		d.Model.Name = layersModel
	}
	if _, set := d.origins[attackersKey]; !set {
		d.presetAttackers = d.Attack.Clients
	}
	return d.Config, d.origins.Locate(d.refuseZeros())
}

// refuseZeros guards the keys whose zero stands for their default in Go. In a
// file the way to ask for a default is to leave the key out.
func (c Config) refuseZeros() error {
	for _, k := range []struct {
		key  string
		zero bool
	}{
		{"precision", c.Precision == ""}, {"data.partition", c.Data.Kind == ""}, {"data.alpha", c.Data.Alpha == 0}, {"data.shards", c.Data.Shards == 0},
		{"clients.per_round", c.Clients.PerRound == 0}, {"clients.local.lr", c.Clients.Local.Rate == 0},
		{"server.decay", c.Server.Decay == 0}, {"server.validation", c.Server.Validation == 0}, {"server.root", c.Server.Root == 0},
		{"attack.name", c.Attack.Name == ""}, {"attack.emulation_rounds", c.Attack.EmulationRounds == 0},
		{"backdoor.draws", c.Backdoor.Draws == 0}, {"backdoor.training.epochs", c.Backdoor.Training.Epochs == 0},
		{"backdoor.training.lr", c.Backdoor.Training.Rate == 0}, {"backdoor.training.poison", c.Backdoor.Training.Poison == 0},
		{"backdoor.training.step_rate", c.Backdoor.Training.StepRate == 0},
	} {
		if _, set := c.origins[k.key]; set && k.zero {
			return setting.Errorf(k.key, "cannot be 0 or empty; leave it out for the default")
		}
	}
	return nil
}

// checkVersion replaces the error from reading a file if the file comes from a
// later release, which explains keys that this one does not know.
func checkVersion(file strict.Layer, err error) error {
	var head struct {
		Version int `yaml:"version"`
	}
	if file.Node.Decode(&head) == nil && head.Version > formatVersion {
		return fmt.Errorf("%s: %w", file.Name, versionError(head.Version))
	}
	return err
}

func versionError(version int) error {
	return setting.Require(version == formatVersion, "version", version, fmt.Sprint(formatVersion, " in this release"))
}

func (c Config) settings() fl.Settings {
	return fl.Settings{
		Seed: c.Seed, Rounds: c.Rounds, Precision: c.Precision, Partition: c.Data.Partition, Augment: c.Data.Augment,
		Clients: c.Clients, Server: c.Server, Defense: c.Defense, Attack: c.Attack, Backdoor: c.Backdoor,
	}
}

// Resolve checks all that needs no data, and returns the configuration with its
// defaults filled in and the keys that have no effect removed. The default of
// defense.privacy.random depends on the data, and stays empty.
func (c Config) Resolve(o Options) (Config, error) {
	resolved, err := c.resolve(o)
	return resolved, c.origins.Locate(err)
}

func (c Config) resolve(o Options) (Config, error) {
	err := cmp.Or(
		versionError(c.Version),
		setting.Between("rounds", c.Rounds, 1, maxRounds),
		setting.Require(c.EvalEvery > 0, "eval_every", c.EvalEvery, "at least 1"),
	)
	if err != nil {
		return c, err
	}
	if c.Data.Options, err = c.Data.Resolve(c.Data.Name); err != nil {
		return c, err
	}
	// An ε needs the classes or the vocabulary declared, and then each client's data read on its own.
	c.Data.Private = c.Defense.Privacy.Accounted() && (len(c.Data.Classes) > 0 || c.Data.VocabularyFile != "" && !c.Data.Public)
	if c.Model, err = c.Model.resolve(o.Models); err != nil {
		return c, err
	}
	if err := c.refuseUnchosenAttackers(o.Registry); err != nil {
		return c, err
	}
	s, err := c.settings().Resolve(o.Registry, nil)
	c.Data.Partition, c.Clients, c.Server, c.Defense, c.Attack = s.Partition, s.Clients, s.Server, s.Defense, s.Attack
	if c.Backdoor, c.Precision = s.Backdoor, s.Precision; c.Precision == "float32" {
		c.Precision = ""
	}
	return c, err
}

// refuseUnchosenAttackers refuses the preset's number of attackers where it is half
// of the clients or more, and either attacks or sets the defense's f.
func (c Config) refuseUnchosenAttackers(r fl.Registry) error {
	attackers, count := c.Attack.Clients, c.Clients.Count
	if attackers != c.presetAttackers || count < 1 || 2*attackers < count {
		return nil
	}
	const problem = "is the preset's %d, which is half or more of the %d clients"
	if c.Attack.Name != "" && c.Attack.Name != "none" {
		return setting.Errorf(attackersKey, problem+"; set it to the number that should attack", attackers, count)
	}
	s := c.settings()
	if _, err := s.Resolve(r, nil); err == nil && s.Defense.Byzantine == (fl.Byzantine{}) {
		// A defense that uses f cannot assume that every client is bad.
		s.Defense.Byzantine = fl.Assume(count)
		if _, err := s.Resolve(r, nil); err != nil {
			return setting.Errorf(attackersKey, problem+", and the defense takes its f from it; set it or defense.byzantine", attackers, count)
		}
	}
	return nil
}

// YAML returns the text of a file that [Load] reads back.
func (c Config) YAML() ([]byte, error) { return yaml.Dump(c, yaml.WithIndent(2)) }
