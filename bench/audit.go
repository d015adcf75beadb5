package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/gauntlet/gauntlet/experiment/audit"
	"github.com/gauntlet/gauntlet/robust"
)

func init() {
	sections["audit"] = auditSection
	sections["audit-mnist"] = auditMNISTSection
}

// auditSection times the demo, and the audit of each rule on its preset. SMEA is
// left out, since one of its rounds takes as long as a training under the others.
func auditSection(s *suite) error {
	var table struct{ Seconds float64 }
	if _, err := s.command(&table, "demo"); err != nil {
		return err
	}
	fmt.Printf("The demo, in seconds: %s\n\n", within(table.Seconds, 10))
	return s.timeAudits(slices.DeleteFunc(robust.Rules().Names(), func(name string) bool { return name == "smea" }), 90)
}

// auditMNISTSection needs the real MNIST.
func auditMNISTSection(s *suite) error {
	if s.mnist == "" {
		fmt.Println("Not run: it needs -mnist.")
		return nil
	}
	return s.timeAudits([]string{"dnc"}, 600, "--preset", "ndss-mnist", "--set", "rounds=100", "--set", "data.dir="+s.mnist)
}

func (s *suite) timeAudits(rules []string, target float64, args ...string) error {
	printHeader("Rule", "No attack", "Worst without running the rule", "Worst case", "Seconds")
	for _, rule := range rules {
		var r audit.Report
		start := time.Now()
		if _, err := s.command(&r, append([]string{"audit", "--rule", rule, "--against", "none"}, args...)...); err != nil {
			return err
		}
		d, percent := r.Defense, func(s audit.Score) string { return fmt.Sprintf("%.1f", 100*s.FinalAccuracy) }
		printRow("`"+rule+"`", percent(d.Baseline), percent(*d.Blind),
			fmt.Sprintf("%s ± %.1f", percent(d.Worst), 100*d.Worst.Spread), within(time.Since(start).Seconds(), target))
	}
	return nil
}

func within(seconds, target float64) string {
	if seconds > target {
		return fmt.Sprintf("%.0f (target %g: MISSED)", seconds, target)
	}
	return fmt.Sprintf("%.0f", seconds)
}
