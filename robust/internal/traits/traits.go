// Package traits tells the attacks what kind of built-in rule they face.
package traits

import "github.com/gauntlet/gauntlet/internal/passes"

// Traits describes a rule. The zero value is a black box.
type Traits struct {
	// Selects says that an attack does best by being kept.
	Selects bool
	// Krum is the variant of a rule of the Krum family, or of one that ends in
	// such a rule.
	Krum string
	// Ranks gives the sorted values that a rule averages in each column.
	Ranks func(n, f int) passes.Range
	// Undefended says that nothing limits an attacker.
	Undefended bool
	// Base is the rule that a Fang defense wraps.
	Base any
}

// Known reports whether the rule is of a kind that the published attacks name.
func (t Traits) Known() bool {
	return t.Selects || t.Krum != "" || t.Ranks != nil || t.Undefended || t.Base != nil
}

// Of returns the traits of a rule.
func Of(rule any) Traits {
	if r, ok := rule.(interface{ Traits() Traits }); ok {
		return r.Traits()
	}
	return Traits{}
}
