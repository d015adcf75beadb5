package audit

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gauntlet/gauntlet/experiment"
	"github.com/gauntlet/gauntlet/fl"
)

// Set returns the assignments, as [experiment.Source] takes them, that give a
// configuration the defense and the attack of a confirmed score.
func (s Score) Set(c experiment.Config) (set []string) {
	add := func(key, value, old string) {
		if value != old {
			set = append(set, key+"="+value)
		}
	}
	stages := func(d fl.Defense) string {
		var items []string
		for _, stage := range d.Pre {
			items = append(items, scalar(stageName(stage)))
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	add("defense.rule", s.defense.Rule, c.Defense.Rule)
	add("defense.params", flow(s.defense.Params), flow(c.Defense.Params))
	add("defense.pre", stages(s.defense), stages(c.Defense))
	add("attack.name", s.attack.Name, c.Attack.Name)
	if s.attack.Perturbation != "" {
		add("attack.perturbation", s.attack.Perturbation, c.Attack.Perturbation)
	}
	add("attack.params", flow(s.attack.Params), flow(c.Attack.Params))
	return set
}

// flow writes parameters as a YAML map on one line.
func flow(params map[string]any) string {
	var items []string
	for _, key := range slices.Sorted(maps.Keys(params)) {
		items = append(items, scalar(key)+": "+scalar(fmt.Sprint(params[key])))
	}
	return "{" + strings.Join(items, ", ") + "}"
}

var plainScalar = regexp.MustCompile(`^-?\w[\w.+-]*$`)

func scalar(text string) string {
	if plainScalar.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

// defenseName writes a defense as [Options.Against] takes it.
func defenseName(d fl.Defense) string {
	var parts []string
	for _, stage := range append(slices.Clone(d.Pre), fl.Stage{Name: d.Rule, Params: d.Params}) {
		parts = append(parts, stageName(stage))
	}
	return strings.Join(parts, "+")
}

func stageName(stage fl.Stage) string {
	var params []string
	for _, key := range slices.Sorted(maps.Keys(stage.Params)) {
		params = append(params, fmt.Sprint(key, "=", stage.Params[key]))
	}
	return strings.TrimSuffix(stage.Name+":"+strings.Join(params, ","), ":")
}
